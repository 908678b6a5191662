package external

import (
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
)

// tally sorts a root's items by the state of their owners.
type tally struct {
	live      int
	watched   int // the owner's deletion was seen, or a person has approved the item's
	held      int // an object of that name has another UID
	ownerless int // none of the above
	refused   int // unfit to delete, and not among items
}

func (t tally) items() int { return t.live + t.watched + t.held + t.ownerless }

// weighed leaves out the held items. A restore makes those, so they must not
// outweigh the items whose owners it has yet to bring back.
func (t tally) weighed() int { return t.items() - t.held }

// looksOurs counts watched owners as ours, since they lived in this cluster.
// A namesake with another UID is what a different cluster would have.
func (t tally) looksOurs() bool {
	all := t.items() + t.refused
	return all == 0 || 2*(t.live+t.watched) > all
}

type haltCause int

const (
	running haltCause = iota
	foreignRoot
	unmarkedRoot
	braked
)

// verdict says whether a root may be changed.
type verdict struct {
	cause haltCause
	// marker is what the root should hold, and write whether it has to be stored.
	marker marker
	write  bool
}

// judge is the whole policy on roots.
func judge(c claim, t tally, limit Brake, force bool, now time.Time) verdict {
	v := verdict{marker: marker{Version: markerVersion, Cluster: c.identity}}
	switch {
	case c.marker == nil && !t.looksOurs() && !force:
		v.cause = unmarkedRoot
		return v
	case c.marker == nil:
		v.write = true
	case c.marker.Cluster != c.identity:
		return verdict{cause: foreignRoot, marker: *c.marker}
	default:
		v.marker = *c.marker
	}

	if force {
		return v // The stored halt is lifted when the pass has ended, so that an interrupted one leaves it.
	}
	past := brake.Past{Approved: true}
	if stored := v.marker.Halted; stored != nil {
		past.Halt = brake.Halt{Since: stored.At, Limit: "too many items"}
	}
	// A halt lasts to its last item. Falling below the limits is not enough: a restore that is half done does that.
	b := brake.New(brake.Limits{Objects: limit.Items, Percent: limit.Percent}, past)
	b.Count(brake.Tally{Covered: t.weighed(), Sudden: t.ownerless}, now)
	switch halted := b.Holds(brake.ByRule); {
	case halted && v.marker.Halted == nil:
		v.marker.Halted = &markerHalt{At: now.UTC().Truncate(time.Second), Ownerless: t.ownerless, Items: t.weighed()}
		v.cause, v.write = braked, true
	case halted:
		v.cause = braked
	case v.marker.Halted != nil:
		v.marker.Halted, v.write = nil, true
	}
	return v
}

// explain names the cause of a halt and its cure. It is empty when there is no halt.
func (r *Runner) explain(v verdict, c claim, t tally) string {
	ours := marker{Version: markerVersion, Cluster: c.identity}.encode()
	switch v.cause {
	case foreignRoot:
		return fmt.Sprintf("the root belongs to cluster %s, and this is cluster %s. If the data has moved here for good, adopt it: replace the marker (%s) with %s",
			v.marker.Cluster, c.identity, r.markers.MarkerLocation(), ours)
	case unmarkedRoot:
		cure := r.opts.ForceHint
		if _, stored := r.provider.(Marker); stored {
			cure += fmt.Sprintf(", or write %s to the marker (%s)", ours, r.markers.MarkerLocation())
		}
		return fmt.Sprintf("the root has no marker, and only %d of its %d items have an owner in this cluster. If it is this cluster's, adopt it: %s",
			t.live+t.watched, t.items()+t.refused, cure)
	case braked:
		h := v.marker.Halted
		return fmt.Sprintf("%d of %d items looked ownerless at %s. Bring the owners back or, if they are gone for good, %s",
			h.Ownerless, h.Items, h.At.Format(time.RFC3339), r.opts.ForceHint)
	default:
		return ""
	}
}
