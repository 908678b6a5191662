package external

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

const markerVersion = 1

// marker is the stored format.
type marker struct {
	Version int         `json:"version"`
	Cluster string      `json:"cluster"`
	Halted  *markerHalt `json:"halted,omitempty"`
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

func decodeMarker(data []byte) (*marker, error) {
	var m marker
	// People write markers too, and some editors begin with a byte order mark.
	if err := json.Unmarshal(bytes.TrimPrefix(data, []byte("\ufeff")), &m); err != nil {
		return nil, err
	}
	if m.Version != markerVersion {
		return nil, fmt.Errorf("it has version %d, and this program reads version %d", m.Version, markerVersion)
	}
	if m.Cluster == "" {
		return nil, errors.New("it names no cluster")
	}
	return &m, nil
}

// claim is who we are, and what the root says about whose it is.
type claim struct {
	identity string
	marker   *marker // nil on an unmarked root
}

func (c claim) String() string {
	if c.marker == nil {
		return c.identity
	}
	return c.identity + " " + string(c.marker.encode())
}

func (r *Runner) readClaim(ctx context.Context) (claim, error) {
	identity, err := r.cluster.Identity(ctx)
	if err != nil {
		return claim{}, fmt.Errorf("read the cluster's identity: %w", err)
	}
	if identity == "" {
		return claim{}, errors.New("the cluster's identity is empty")
	}
	data, err := r.markers.ReadMarker(ctx)
	if err != nil {
		return claim{}, fmt.Errorf("read the marker (%s): %w", r.markers.MarkerLocation(), err)
	}
	if data == nil {
		return claim{identity: identity}, nil
	}
	m, err := decodeMarker(data)
	if err != nil {
		return claim{}, fmt.Errorf("the marker (%s) is unreadable; repair it, or remove it to have the root adopted anew: %w", r.markers.MarkerLocation(), err)
	}
	return claim{identity, m}, nil
}

func (r *Runner) writeMarker(ctx context.Context, m marker) error {
	if r.opts.DryRun {
		return nil
	}
	if err := r.markers.WriteMarker(ctx, m.encode()); err != nil {
		return fmt.Errorf("write the marker (%s): %w", r.markers.MarkerLocation(), err)
	}
	return nil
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
