package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// ExpiryRule sets the TTL of some objects of its own namespace. It applies only to objects that one of
// the administrator's rules has matched and delegates, and within that rule's bounds.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:shortName=er,categories=tidemark
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Kind",type=string,JSONPath=`.spec.kind`
// +kubebuilder:printcolumn:name="After",type=string,JSONPath=`.spec.after`
// +kubebuilder:printcolumn:name="Tracked",type=integer,JSONPath=`.status.tracked`
// +kubebuilder:printcolumn:name="Overdue",type=integer,JSONPath=`.status.overdue`
// +kubebuilder:printcolumn:name="Ready",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].status`
// +kubebuilder:printcolumn:name="Reason",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Halted",type=string,JSONPath=`.status.conditions[?(@.type=="Halted")].status`
// +kubebuilder:printcolumn:name="Selector",type=string,JSONPath=`.spec.selector`,priority=1
// +kubebuilder:printcolumn:name="Next",type=string,JSONPath=`.status.next[0].time`,priority=1
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type ExpiryRule struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ExpiryRuleSpec   `json:"spec"`
	Status ExpiryRuleStatus `json:"status,omitzero"`
}

// ExpiryRuleList is a list of ExpiryRules.
//
// +kubebuilder:object:root=true
type ExpiryRuleList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []ExpiryRule `json:"items"`
}

// ExpiryRuleSpec says which objects expire, and when.
type ExpiryRuleSpec struct {
	// Kind is written as Job, or with its group as Job.batch. It cannot be changed.
	//
	// +kubebuilder:validation:MaxLength=317
	// +kubebuilder:validation:Pattern=`^[A-Za-z][A-Za-z0-9-]*(\.[a-z0-9][a-z0-9.-]*)?$`
	// +kubebuilder:validation:XValidation:rule="self == oldSelf",message="kind cannot be changed; create another ExpiryRule"
	Kind string `json:"kind"`

	// Selector is a label selector in kubectl's syntax, such as "app=ci,tier in (a,b)". Empty selects every object.
	//
	// +kubebuilder:validation:MaxLength=1024
	Selector string `json:"selector,omitempty"`

	// Outcome narrows the rule to the objects that ended this way.
	//
	// +kubebuilder:validation:Enum=succeeded;failed;any
	Outcome string `json:"outcome,omitempty"`

	// After is the TTL, such as 90m, 1d12h or forever. It counts from when the administrator's rule starts the clock.
	//
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule=`self.matches('^(?i) *(forever|0|([0-9.]+ *[a-zµμ]+ *)+) *$')`,message="write a duration such as 90m, 1d12h or forever"
	After string `json:"after"`

	// KeepLast spares the newest objects of each group from `after`, up to the administrator's maxAfter.
	KeepLast *KeepLast `json:"keepLast,omitempty"`

	// NotifyBefore is how long before a deletion its warning comes. The default is the administrator's.
	//
	// +kubebuilder:validation:MaxLength=64
	// +kubebuilder:validation:XValidation:rule=`self.matches('^(?i) *(0|([0-9.]+ *[a-zµμ]+ *)+) *$')`,message="write a duration such as 30m or 1d"
	NotifyBefore string `json:"notifyBefore,omitempty"`

	// Priority settles which rule decides when several match: the highest, and among equals the latest deadline.
	Priority int32 `json:"priority,omitempty"`

	// MaxNewlyOverdue is the most objects that creating, editing or deleting this rule may make overdue
	// at once. More halt the rule. Without it the limits are 100 objects, 10 if that is more than half of
	// the rule's, and 3 that hold data; and a rule for data waits for the approval of its first deletion.
	//
	// +kubebuilder:validation:Minimum=0
	MaxNewlyOverdue *int32 `json:"maxNewlyOverdue,omitempty"`

	// DryRun shows in the status what the rule would delete, and keeps those objects up to the administrator's maxAfter.
	DryRun bool `json:"dryRun,omitempty"`
}

// KeepLast spares the newest objects of each group.
type KeepLast struct {
	// +kubebuilder:validation:Minimum=1
	Count int32 `json:"count"`

	// GroupBy is "owner", which is the default, or {label: KEY}.
	//
	// +kubebuilder:validation:Schemaless
	// +kubebuilder:pruning:PreserveUnknownFields
	GroupBy *runtime.RawExtension `json:"groupBy,omitempty"`
}

// ExpiryRuleStatus reports on an ExpiryRule. Its size does not grow with the number of objects.
type ExpiryRuleStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// Tracked counts the objects that have their deadline from this rule.
	//
	// +optional
	Tracked int32 `json:"tracked"`

	// Overdue counts those of them whose deadline has passed.
	//
	// +optional
	Overdue int32 `json:"overdue"`

	// Next lists the ten objects that go first.
	Next []Deletion `json:"next,omitempty"`

	// Recent lists the ten objects that went last, the latest first.
	Recent []Deletion `json:"recent,omitempty"`

	// Conditions are Ready and Halted.
	//
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Deletion names an object, and when it goes or went.
type Deletion struct {
	Name string      `json:"name"`
	Time metav1.Time `json:"time"`
}

// ConditionHalted is true while an ExpiryRule deletes nothing, because a change of it made too many objects overdue.
const ConditionHalted = "Halted"
