package v1alpha1

import (
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// QuantityLedger is where the replicas of the daemon agree on how much of one quota is
// taken. Only the daemon writes it, and only by compare-and-swap.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=tidemark
// +kubebuilder:printcolumn:name="Quota",type=string,JSONPath=`.spec.quota`
// +kubebuilder:printcolumn:name="Workspace",type=string,JSONPath=`.spec.workspace`,priority=1
// +kubebuilder:printcolumn:name="Group",type=string,JSONPath=`.spec.group`,priority=1
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Limit",type=string,JSONPath=`.status.limit`
// +kubebuilder:printcolumn:name="Used",type=string,JSONPath=`.status.used`
// +kubebuilder:printcolumn:name="Reserved",type=string,JSONPath=`.status.reserved`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
type QuantityLedger struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   LedgerSpec   `json:"spec"`
	Status LedgerStatus `json:"status"`
}

// QuantityLedgerList is a list of QuantityLedgers.
//
// +kubebuilder:object:root=true
type QuantityLedgerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []QuantityLedger `json:"items"`
}

// LedgerFormat is the version of the protocol that this API describes.
const LedgerFormat = 1

// LedgerSpec says whose ledger this is. The owner reference holds the quota's kind and UID.
type LedgerSpec struct {
	// Format is the version of the protocol. A daemon leaves alone a ledger whose format it does not know.
	Format int32 `json:"format"`
	// Quota is the name of the quota.
	Quota string `json:"quota"`
	// Workspace is the name of the kcp logical cluster that this ledger covers.
	Workspace string `json:"workspace,omitempty"`
	// Group is the group that this ledger covers, if the quota has groups.
	Group string `json:"group,omitempty"`
}

// LedgerPhase says whether a ledger admits growth, or why not.
type LedgerPhase string

const (
	// LedgerNew has not been counted yet.
	LedgerNew LedgerPhase = "New"
	// LedgerUncountable admits everything: it has never been counted, and the daemon may not or cannot count its sources.
	LedgerUncountable LedgerPhase = "Uncountable"
	// LedgerOpen admits growth up to the limit.
	LedgerOpen LedgerPhase = "Open"
	// LedgerRecounting waits for what was admitted under earlier sources or selectors.
	LedgerRecounting LedgerPhase = "Recounting"
	// LedgerRebuilding replaces a lost ledger, and waits for all that one may have admitted.
	LedgerRebuilding LedgerPhase = "Rebuilding"
)

// LedgerStatus is the state of the protocol.
type LedgerStatus struct {
	Phase LedgerPhase `json:"phase"`
	// Generation is the generation of the quota that limit and basis come from.
	Generation int64 `json:"generation"`
	// Basis is a digest of the quota's sources and selectors. Amounts priced on another basis do not compare.
	Basis string            `json:"basis"`
	Limit resource.Quantity `json:"limit"`
	// LimitUntil is when the override ends that the limit comes from.
	LimitUntil *metav1.Time `json:"limitUntil,omitempty"`
	// Changed is true from when the limit is lowered, or the ledger is new or counts something else, until
	// the brakes of the rules that reclaim have counted the effect. It tells a new leader a change from growth.
	Changed bool `json:"changed,omitempty"`
	// Used is the usage of the objects that the leader has seen.
	Used resource.Quantity `json:"used"`
	// Reserved is the room that reservations and grants hold.
	Reserved resource.Quantity `json:"reserved"`

	// CountedAt has the resourceVersion of each source, and of namespaces, that used was counted at.
	CountedAt map[string]string `json:"countedAt,omitempty"`
	// Reservations is growth that was admitted and has not been seen.
	Reservations []Reservation `json:"reservations,omitempty"`
	// Grants is room that replicas may admit from without writing first.
	Grants []Grant `json:"grants,omitempty"`
	// Releases announces deletes and shrinking updates. They free nothing, but a request
	// that needs their room waits for them.
	Releases []Change  `json:"releases,omitempty"`
	Forecast *Forecast `json:"forecast,omitempty"`
	// Refusal tells the leader of the latest request that did not fit, whichever replica reviewed it.
	Refusal *Refusal `json:"refusal,omitempty"`
}

// Refusal is a Change for which there was no room.
type Refusal struct {
	Change `json:",inline"`

	At metav1.Time `json:"at"`
}

// Change is an admitted request that changes the usage of one object.
type Change struct {
	// ID is the UID of the admission review.
	ID types.UID `json:"id"`
	// Source is the object's kind, followed by its group if it has one: Deployment.apps.
	Source    string    `json:"source"`
	Namespace string    `json:"namespace"`
	Name      string    `json:"name"`
	UID       types.UID `json:"uid"`
	// ResourceVersion is the version that an update replaces. A create or delete has none.
	ResourceVersion string `json:"resourceVersion,omitempty"`
	// Amount is the size of the change, and is positive.
	Amount resource.Quantity `json:"amount"`
}

// Reservation holds room for a Change that grows usage.
type Reservation struct {
	Change `json:",inline"`

	// NamespaceVersion is the resourceVersion at which the namespace was found to be in scope.
	NamespaceVersion string `json:"namespaceVersion,omitempty"`
	// Offset is the part of the amount that is not held, because used already includes an
	// object of the same name, which must go before this one can be created.
	Offset *resource.Quantity `json:"offset,omitempty"`
	// Examined means that the leader has looked for the change and not found it, so it is not worth waiting for.
	Examined bool `json:"examined,omitempty"`
}

// Grant holds room for one replica.
type Grant struct {
	// Holder names the replica, and differs each time that it starts.
	Holder string `json:"holder"`
	// Renewal rises each time that the holder extends the grant.
	Renewal int64             `json:"renewal"`
	Amount  resource.Quantity `json:"amount"`
	// Recalled asks the holder to give the grant back, because a request needs the room.
	Recalled bool `json:"recalled,omitempty"`
}
