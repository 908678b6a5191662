package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// QuotaStatus reports on a quota. Its size does not grow with the number of objects.
type QuotaStatus struct {
	// ObservedGeneration is the generation of the spec that this status describes.
	ObservedGeneration int64 `json:"observedGeneration,omitempty"`

	// ConfirmedAt is when a leader last wrote this status, which it does at least every 15 minutes.
	// If it is older, nothing keeps the status true, whatever its conditions say.
	ConfirmedAt *metav1.Time `json:"confirmedAt,omitempty"`

	// Usage is absent while the count is unknown. For a quota with groups or workspaces, it
	// describes the fullest one, as do claims and forecast.
	Usage *Usage `json:"usage,omitempty"`

	// Workspace is the path of the workspace that usage describes.
	Workspace string `json:"workspace,omitempty"`

	// Group is the group that usage describes.
	Group string `json:"group,omitempty"`

	// Limit is the limit that usage is measured against, if an override has replaced that of the spec.
	Limit *resource.Quantity `json:"limit,omitempty"`

	// Groups lists the ten groups or workspaces that use most of their limits.
	Groups []GroupUsage `json:"groups,omitempty"`

	// Namespaces lists the ten namespaces of a global quota that use the most.
	Namespaces []NamespaceUsage `json:"namespaces,omitempty"`

	// Claims lists the few objects that use the most.
	Claims []Claim `json:"claims,omitempty"`

	Forecast *Forecast `json:"forecast,omitempty"`

	// FirstLedger is the UID of the first ledger made for this quota. It tells a new
	// quota, which can start at once, from one whose ledger was lost.
	FirstLedger types.UID `json:"firstLedger,omitempty"`

	// Conditions are Ready and Exceeded.
	//
	// +listType=map
	// +listMapKey=type
	Conditions []metav1.Condition `json:"conditions,omitempty"`
}

// Usage says how much of the limit is taken.
type Usage struct {
	// Used is the usage of stored objects.
	Used resource.Quantity `json:"used"`
	// Reserved is room held for requests whose objects have not been seen yet.
	Reserved resource.Quantity `json:"reserved"`
	// Allocated is used plus reserved.
	Allocated resource.Quantity `json:"allocated"`
	// Available is the limit less allocated, and never below 0.
	Available resource.Quantity `json:"available"`
}

// GroupUsage is the usage of one group, of one kcp workspace, or of one group in one.
type GroupUsage struct {
	Name      string            `json:"name,omitempty"`
	Workspace string            `json:"workspace,omitempty"`
	Limit     resource.Quantity `json:"limit"`
	Used      resource.Quantity `json:"used"`
	Reserved  resource.Quantity `json:"reserved"`
}

// NamespaceUsage is the usage of one namespace.
type NamespaceUsage struct {
	Name      string            `json:"name"`
	Workspace string            `json:"workspace,omitempty"`
	Group     string            `json:"group,omitempty"`
	Used      resource.Quantity `json:"used"`
}

// Claim is the usage of one object.
type Claim struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Namespace  string            `json:"namespace"`
	Name       string            `json:"name"`
	Usage      resource.Quantity `json:"usage"`
}

// Forecast says how much of the usage TTL rules will free, and when.
type Forecast struct {
	// Total is the usage of all objects that have a deadline.
	Total resource.Quantity `json:"total"`
	// Steps are a few moments in order of time. The last one frees the total.
	Steps []ForecastStep `json:"steps"`
	// Reclaimable is the usage that rules with reclaim may delete now, before its deadline, if the quota
	// needs room. It is absent if no such rule covers what the quota counts.
	Reclaimable *resource.Quantity `json:"reclaimable,omitempty"`
}

// ForecastStep is a moment in a Forecast.
type ForecastStep struct {
	At metav1.Time `json:"at"`
	// Freed is the usage that will have expired by then, earlier steps included.
	Freed resource.Quantity `json:"freed"`
}

// The conditions of a quota.
const (
	// ConditionReady is true when the quota is counted and being enforced.
	ConditionReady = "Ready"
	// ConditionExceeded is true when more is used than the limit allows.
	ConditionExceeded = "Exceeded"
)

// The reasons of the Ready condition.
const (
	ReasonEnforcing          = "Enforcing"
	ReasonInvalidSpec        = "InvalidSpec"
	ReasonExemptNamespace    = "ExemptNamespace"
	ReasonWaitingForKind     = "WaitingForKind"
	ReasonSourceUnavailable  = "SourceUnavailable"
	ReasonCounting           = "Counting"
	ReasonRebuilding         = "Rebuilding"
	ReasonLedgerUnavailable  = "LedgerUnavailable"
	ReasonWebhookUnconfirmed = "WebhookUnconfirmed"
)

// The reasons of the Exceeded condition.
const (
	ReasonOverLimit   = "OverLimit"
	ReasonWithinLimit = "WithinLimit"
	ReasonNotCounted  = "NotCounted"
)
