package deletion

import (
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
)

// Etcd is the ledger of the demands for room in etcd, to which all namespaces offer. No real ledger can have its name.
var Etcd = kube.Key{Name: "/etcd"}

// Reclaimer is the TTL rules with `reclaim` of one cluster, as its quotas and the watch of its storage see them.
type Reclaimer interface {
	ReclaimPolicy() ReclaimPolicy
	// Offers returns the rules' objects in some namespaces, and whether the rules have seen all of them.
	Offers(ledger kube.Key, workspace string, namespaces []string) (offers []Offer, complete bool)
	// Reclaim replaces a ledger's demand. What it no longer names is kept, unless its DELETE has been sent.
	Reclaim(Demand)
}

type ReclaimPolicy struct {
	Digest string
	// Above is the lowest of their thresholds, in percent.
	Above int
	// Known is false until the state has been read. Accepted then says that the last leader ran the same rules, and left none halted.
	Known, Accepted bool
}

// Offer is an object that a rule may delete before its deadline, or one that is on its way out.
type Offer struct {
	Resource schema.GroupResource
	Key      kube.Key
	UID      types.UID
	// Cascades is true if what the object owns goes with it.
	Cascades bool
	// Going means that it is being deleted, or has just been. What follows is then of no use.
	Going bool

	// From is when it may first be reclaimed, and Deadline when it goes anyway.
	From, Deadline time.Time
	// Above and Until are its rule's, in percent of a limit.
	Above, Until int
	// Demanded is true if the ledger that asks has demanded it already, and InFlight if its DELETE may have been sent.
	Demanded, InFlight bool
	// Hold is set if a halt keeps it. It stays on offer, so that the brake can count the demand.
	Hold *Hold
}

type Demand struct {
	Ledger kube.Key
	// Quota names the quota and its group, for people.
	Quota   string
	Objects []Offer
	// Later are objects that may have to follow. The brakes count them, but they do not go.
	Later []Offer
	// Braked says that a change, not growth, has brought this about, so that the rules' brakes must count it.
	Braked bool
}
