package reclaim

import (
	"iter"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/usage"
)

// Survey sets what a ledger counts against what the rules offer. It also returns when the next of those
// that would free room may go, or the zero time.
func Survey(claims iter.Seq[usage.Claim], offers []deletion.Offer, now time.Time) (stock *Stock, next time.Time) {
	type identity struct {
		namespace string
		uid       usage.UID
	}
	stock = &Stock{ByNamespace: map[string]amount.Amount{}, Going: map[types.UID]bool{}}
	offered := make(map[identity]*deletion.Offer, len(offers))
	for i := range offers {
		offered[identity{offers[i].Key.Namespace, usage.ShortUID(offers[i].UID)}] = &offers[i]
		if offers[i].Going {
			stock.Going[offers[i].UID] = true
		}
	}

	frees, ownsKept := map[*deletion.Offer]amount.Amount{}, map[*deletion.Offer]bool{}
	for claim := range claims {
		namespace := claim.Key.Namespace
		itself, owner := offered[identity{namespace, usage.ShortUID(claim.UID)}], offered[identity{namespace, claim.Owner}]
		if owner != nil && !owner.Cascades {
			owner = nil
		}
		if claim.Terminating || (itself != nil && itself.Going) || (owner != nil && owner.Going) {
			continue
		}
		stock.ByNamespace[namespace] = amount.Add(stock.ByNamespace[namespace], claim.Amount)
		if owner != nil && claim.Kept {
			ownsKept[owner] = true
		}
		// The room is credited to one offer only: to the owner if that may go, since the object would go with it.
		if owner != nil && (itself == nil || !now.Before(owner.From)) {
			itself = owner
		}
		if itself != nil && !claim.Amount.IsZero() {
			frees[itself] = amount.Add(frees[itself], claim.Amount)
		}
	}
	for offer, room := range frees {
		switch {
		case ownsKept[offer]:
		case now.Before(offer.From):
			next = times.Earliest(next, offer.From)
		default:
			stock.Candidates = append(stock.Candidates, Candidate{*offer, room})
		}
	}
	return stock, next
}
