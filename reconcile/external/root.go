package external

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
)

const markerVersion = 1

// marker is the stored format. The zero value stands for an unmarked root.
type marker struct {
	Version int        `json:"version"`
	Cluster string     `json:"cluster"`
	Halted  markerHalt `json:"halted,omitzero"`
}

type markerHalt struct {
	At        time.Time `json:"at"`
	Ownerless int       `json:"ownerless"`
	Items     int       `json:"items"`
}

func (m marker) encode() []byte {
	data, _ := json.Marshal(m) // strings, numbers and a present-day time cannot fail
	return data
}

func decodeMarker(data []byte) (m marker, err error) {
	// People write markers too, and some editors begin with a byte order mark.
	switch err = json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &m); {
	case err != nil:
	case m.Version != markerVersion:
		err = fmt.Errorf("it has version %d, and this program reads version %d", m.Version, markerVersion)
	case m.Cluster == "":
		err = errors.New("it names no cluster")
	}
	return m, err
}

// memoryMarker stands in for a Provider that is no Marker.
type memoryMarker struct{ data atomic.Value }

func (m *memoryMarker) ReadMarker(context.Context) ([]byte, error) {
	data, _ := m.data.Load().([]byte)
	return data, nil
}

func (m *memoryMarker) WriteMarker(_ context.Context, data []byte) error {
	m.data.Store(data)
	return nil
}

func (*memoryMarker) MarkerLocation() string { return "in memory" }

// claim is who we are, and what the root says about whose it is.
type claim struct {
	identity string
	marker   marker
}

// ours is the marker of a root that is this cluster's, and not halted.
func (c claim) ours() marker { return marker{Version: markerVersion, Cluster: c.identity} }

func (c claim) unmarked() bool { return c.marker == marker{} }

func (c claim) foreign() bool { return !c.unmarked() && c.marker.Cluster != c.identity }

func (r *Runner) readClaim(ctx context.Context) (c claim, err error) {
	if c.identity, err = r.cluster.Identity(ctx); err != nil {
		return c, fmt.Errorf("read the cluster's identity: %w", err)
	} else if c.identity == "" {
		return c, errors.New("the cluster's identity is empty")
	}
	data, err := r.markers.ReadMarker(ctx)
	if err != nil {
		return c, fmt.Errorf("read the marker (%s): %w", r.markers.MarkerLocation(), err)
	} else if data == nil {
		return c, nil
	}
	if c.marker, err = decodeMarker(data); err != nil {
		err = fmt.Errorf("the marker (%s) is unreadable; repair it, or remove it to have the root adopted anew: %w",
			r.markers.MarkerLocation(), err)
	}
	return c, err
}

// writeMarker stores a marker, unless the root has it or this is a dry run.
func (r *Runner) writeMarker(ctx context.Context, c *claim, m marker) error {
	if r.opts.DryRun || m == c.marker {
		return nil
	}
	if err := r.markers.WriteMarker(ctx, m.encode()); err != nil {
		return fmt.Errorf("write the marker (%s): %w", r.markers.MarkerLocation(), err)
	}
	if c.unmarked() {
		r.opts.Log.Info("Adopted the root", "marker", r.markers.MarkerLocation())
	}
	c.marker = m
	return nil
}

type haltCause int

const (
	running haltCause = iota
	foreignRoot
	unmarkedRoot
	braked
)

// decision says whether a root may be changed, and which marker it should have.
type decision struct {
	cause  haltCause
	marker marker
	// explanation names the cause of a halt and its fix.
	explanation string
}

// decide is the whole policy on roots.
func (r *Runner) decide(s *survey, limit Brake, force bool) decision {
	c, place, ownerless := s.claim, r.markers.MarkerLocation(), r.ownerless(s)
	// Held items are not weighed. A restore makes those, so they must not outweigh the items whose owners it has yet to bring back.
	weighed := len(s.listed) - len(s.held)
	// Watched owners lived in this cluster. A namesake with another UID is what a different cluster would have.
	owned, all := weighed-ownerless, weighed+len(s.held)+len(s.refused)
	switch {
	case c.foreign():
		return decision{foreignRoot, c.marker, fmt.Sprintf("the root belongs to cluster %s, and this is cluster %s. "+
			"If the data has moved here for good, adopt it: replace the marker (%s) with %s",
			c.marker.Cluster, c.identity, place, c.ours().encode())}
	case c.unmarked() && all > 0 && 2*owned <= all && !force:
		fix := r.opts.ForceHint
		if _, stored := r.provider.(Marker); stored {
			fix += fmt.Sprintf(", or write %s to the marker (%s)", c.ours().encode(), place)
		}
		return decision{unmarkedRoot, c.marker, fmt.Sprintf("the root has no marker, and only %d of its %d items have an owner in this cluster. "+
			"If it is this cluster's, adopt it: %s", owned, all, fix)}
	}
	m, now := c.ours(), time.Now()
	if m.Halted = c.marker.Halted; force {
		return decision{marker: m} // The stored halt is lifted when the pass has ended, so that an interrupted one leaves it.
	}
	past := brake.Past{Approved: true}
	if m.Halted == (markerHalt{}) {
		m.Halted = markerHalt{At: now.UTC().Truncate(time.Second), Ownerless: ownerless, Items: weighed}
	} else {
		past.Halt = brake.Halt{Since: m.Halted.At, Limit: "too many items"}
	}
	// A halt lasts to its last item. Falling below the limits is not enough: a restore that is half done does that.
	b := brake.New(brake.Limits{Objects: limit.Items, Percent: limit.Percent}, past)
	if b.Count(brake.Tally{Covered: weighed, Sudden: ownerless}, now); !b.Holds(brake.ByRule) {
		return decision{marker: c.ours()}
	}
	return decision{braked, m, fmt.Sprintf("%d of %d items looked ownerless at %s. Bring the owners back or, if they are gone for good, %s",
		m.Halted.Ownerless, m.Halted.Items, m.Halted.At.Format(time.RFC3339), r.opts.ForceHint)}
}

// ownerless counts the orphans whose owner's deletion was not seen, and that no person has approved.
func (r *Runner) ownerless(s *survey) (count int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, item := range s.orphans {
		if a := r.absent[item.owner()]; (a == nil || !a.watched(item)) && !r.approved[item] {
			count++
		}
	}
	return count
}

// limit is the brake for what a survey has found.
func (r *Runner) limit(ctx context.Context, s *survey) Brake {
	if r.opts.Final != nil && r.ownerless(s) > 0 && r.opts.Final(ctx) {
		return Brake{}
	}
	return *r.opts.Brake
}
