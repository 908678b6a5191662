package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// CustomQuota caps a sum or a count over the objects of its own namespace.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=cq,categories=tidemark
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Limit",type=string,JSONPath=`.spec.limit`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.usage.used`
// +kubebuilder:printcolumn:name="Reserved",type=string,JSONPath=`.status.usage.reserved`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.usage.available`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Confirmed",type=date,JSONPath=`.status.confirmedAt`
// +kubebuilder:printcolumn:name="Enforcement",type=string,JSONPath=`.spec.enforcement`,priority=1
// +kubebuilder:printcolumn:name="Expiring",type=string,JSONPath=`.status.forecast.total`,priority=1
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type CustomQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   QuotaSpec   `json:"spec"`
	Status QuotaStatus `json:"status,omitzero"`
}

// CustomQuotaList is a list of CustomQuotas.
//
// +kubebuilder:object:root=true
type CustomQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []CustomQuota `json:"items"`
}

// GlobalCustomQuota caps a sum or a count over the objects of many namespaces.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:scope=Cluster,shortName=gcq,categories=tidemark
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Limit",type=string,JSONPath=`.spec.limit`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.usage.used`
// +kubebuilder:printcolumn:name="Reserved",type=string,JSONPath=`.status.usage.reserved`
// +kubebuilder:printcolumn:name="Available",type=string,JSONPath=`.status.usage.available`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Confirmed",type=date,JSONPath=`.status.confirmedAt`
// +kubebuilder:printcolumn:name="Enforcement",type=string,JSONPath=`.spec.enforcement`,priority=1
// +kubebuilder:printcolumn:name="Expiring",type=string,JSONPath=`.status.forecast.total`,priority=1
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`,priority=1
// +kubebuilder:printcolumn:name="Group",type=string,JSONPath=`.status.group`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type GlobalCustomQuota struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   GlobalQuotaSpec `json:"spec"`
	Status QuotaStatus     `json:"status,omitzero"`
}

// GlobalCustomQuotaList is a list of GlobalCustomQuotas.
//
// +kubebuilder:object:root=true
type GlobalCustomQuotaList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []GlobalCustomQuota `json:"items"`
}
