package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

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

// QuotaSpec says what is counted, and how much of it there may be.
type QuotaSpec struct {
	// Limit is the most that may be in use. It may be 0, or below today's usage.
	//
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 : !self.startsWith('-')",message="must not be negative"
	// +kubebuilder:validation:XValidation:rule="type(self) == int || (size(self) <= 64 && !self.matches('[eE][-+]?[0-9]*([.]|[0-9]{3})'))",message="is out of range"
	Limit resource.Quantity `json:"limit"`

	// Overrides replace the limit for a group, or for a time. Of those that have not ended, the one that ends first applies.
	//
	// +kubebuilder:validation:MaxItems=1000
	Overrides []Override `json:"overrides,omitempty"`

	// Enforcement is what happens to a request that would exceed the limit.
	//
	// +kubebuilder:default=Deny
	Enforcement Enforcement `json:"enforcement,omitempty"`

	// ScopeSelectors narrows the quota to objects whose labels match any of them.
	//
	// +kubebuilder:validation:MaxItems=32
	ScopeSelectors []metav1.LabelSelector `json:"scopeSelectors,omitempty"`

	// Sources are the terms of an object's usage. Their total is never below 0.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Sources []Source `json:"sources"`

	Options Options `json:"options,omitzero"`
}

// GlobalQuotaSpec is a QuotaSpec that spans namespaces.
type GlobalQuotaSpec struct {
	QuotaSpec `json:",inline"`

	// NamespaceSelectors picks the namespaces whose labels match any of them. None means all.
	//
	// +kubebuilder:validation:MaxItems=32
	NamespaceSelectors []metav1.LabelSelector `json:"namespaceSelectors,omitempty"`

	// Per divides the namespaces into groups, each of which gets the whole limit.
	Per *Per `json:"per,omitempty"`

	// Workspaces holds globs of kcp workspace paths. Each matching workspace gets the whole
	// limit to itself. It is required on kcp, and refused elsewhere.
	//
	// +kubebuilder:validation:MinItems=1
	// +kubebuilder:validation:MaxItems=32
	Workspaces []string `json:"workspaces,omitempty"`
}

// Per says how namespaces are grouped.
type Per struct {
	// NamespaceLabel is the label whose value is a namespace's group. A namespace without one is
	// not covered. With kubernetes.io/metadata.name, each namespace is a group.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=317
	NamespaceLabel string `json:"namespaceLabel"`
}

// Override is another limit.
type Override struct {
	// Group is a value of the label in per. It is required with per, and refused without.
	//
	// +kubebuilder:validation:MaxLength=63
	Group string `json:"group,omitempty"`

	// Limit takes the place of the quota's. A negative one makes the quota invalid.
	Limit resource.Quantity `json:"limit"`

	// Until is when the override ends by itself. Without it, it never does.
	Until *metav1.Time `json:"until,omitempty"`
}

// Enforcement is what happens to a request that would exceed the limit.
//
// +kubebuilder:validation:Enum=Deny;Warn;Audit
type Enforcement string

const (
	// Deny refuses the request.
	Deny Enforcement = "Deny"
	// Warn allows the request, with a warning to the client.
	Warn Enforcement = "Warn"
	// Audit allows the request, with an annotation in the API server's audit log.
	Audit Enforcement = "Audit"
)

// Op is how a source enters an object's usage.
//
// +kubebuilder:validation:Enum=add;sub;count;size
type Op string

const (
	// OpAdd adds the source's value.
	OpAdd Op = "add"
	// OpSub subtracts the source's value, within the same object.
	OpSub Op = "sub"
	// OpCount adds 1.
	OpCount Op = "count"
	// OpSize adds the object's size in bytes.
	OpSize Op = "size"
)

// Source is one term of the usage of objects of one kind.
//
// +kubebuilder:validation:XValidation:rule="self.op in ['count', 'size'] || has(self.resource) || (has(self.path) && size(self.path) > 0) != (has(self.cel) && size(self.cel) > 0)",message="add and sub need either path or cel, or a resource"
// +kubebuilder:validation:XValidation:rule="!has(self.resource) || !(self.op == 'count' || (has(self.path) && size(self.path) > 0) || (has(self.cel) && size(self.cel) > 0))",message="resource goes with neither path, cel nor count"
// +kubebuilder:validation:XValidation:rule="self.op != 'count' || !((has(self.path) && size(self.path) > 0) || (has(self.cel) && size(self.cel) > 0))",message="count takes neither path nor cel"
// +kubebuilder:validation:XValidation:rule="self.op != 'size' || !(has(self.resource) || (has(self.path) && size(self.path) > 0) || (has(self.cel) && size(self.cel) > 0))",message="size takes no path, cel or resource"
type Source struct {
	// APIVersion is the group and version in which objects are read.
	//
	// +kubebuilder:default=v1
	// +kubebuilder:validation:MaxLength=317
	APIVersion string `json:"apiVersion,omitempty"`

	// Kind is a namespaced kind other than Lease and Event.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Kind string `json:"kind"`

	// +kubebuilder:default=add
	Op Op `json:"op,omitempty"`

	// Path is a JSONPath. Its matches are summed; none is 0.
	//
	// +kubebuilder:validation:MaxLength=1024
	Path string `json:"path,omitempty"`

	// CEL is an expression over `object` that gives a number, a quantity, or a list of them to sum.
	//
	// +kubebuilder:validation:MaxLength=4096
	CEL string `json:"cel,omitempty"`

	// Resource is one of ResourceQuota's names, and is charged as ResourceQuota charges it. For a Pod: pods,
	// requests.X or limits.X. For a PersistentVolumeClaim: requests.storage or persistentvolumeclaims, alone
	// or after CLASS.storageclass.storage.k8s.io/.
	//
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=512
	Resource string `json:"resource,omitempty"`

	// Selectors narrows this source to objects that match any of them.
	//
	// +kubebuilder:validation:MaxItems=32
	Selectors []Selector `json:"selectors,omitempty"`
}

// Selector matches an object that meets all of its parts.
type Selector struct {
	metav1.LabelSelector `json:",inline"`

	// FieldSelectors are PATH=VALUE, PATH!=VALUE, or a bare PATH, which is false when the
	// field is missing, empty, false or 0.
	//
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=1024
	FieldSelectors []string `json:"fieldSelectors,omitempty"`

	// CELExpressions are conditions over `object`.
	//
	// +kubebuilder:validation:MaxItems=32
	// +kubebuilder:validation:items:MaxLength=4096
	CELExpressions []string `json:"celExpressions,omitempty"`
}

// Options holds settings that do not change what is admitted.
type Options struct {
	// EmitMetricPerClaimUsage exports a series for each of the 1,000 largest claims.
	EmitMetricPerClaimUsage bool `json:"emitMetricPerClaimUsage,omitempty"`
}
