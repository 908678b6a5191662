// Package fleet finds the clusters to serve, and lets go of those that leave.
// They come from a directory of kubeconfigs, or from the workspaces that bind a kcp APIExport.
//
// It is part of the daemon, not an API for other programs.
package fleet

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/cluster"
)

// Serve does all the work on one cluster, Cluster.Run included. When ctx
// ends it stops the cluster's informers, timers and series, and returns.
type Serve func(ctx context.Context, c *cluster.Cluster)

// Fleet is a changing set of clusters. Use either Run or Open, once.
type Fleet interface {
	// Run calls serve for each cluster for as long as it belongs to the fleet, until ctx ends.
	Run(ctx context.Context, serve Serve)
	// Open returns today's clusters, for the caller to close. An error
	// describes those that are missing; the others are returned with it.
	Open(ctx context.Context) ([]*cluster.Cluster, error)
	Snapshot() Snapshot
}

type Options struct {
	// Connect makes a cluster without contacting it. Only a virtual workspace has a provider.
	Connect func(config *rest.Config, name string, provider *cluster.Cluster) (*cluster.Cluster, error)
	Shard   Shard
	Log     *slog.Logger
}

type single struct{ cluster *cluster.Cluster }

// NewSingle returns the fleet of one cluster that never leaves.
func NewSingle(c *cluster.Cluster) Fleet { return single{c} }

func (s single) Run(ctx context.Context, serve Serve) { serve(ctx, s.cluster) }

func (s single) Open(context.Context) ([]*cluster.Cluster, error) {
	return []*cluster.Cluster{s.cluster}, nil
}

func (s single) Snapshot() Snapshot {
	return newSnapshot(map[string]error{s.cluster.Name: s.cluster.Down()}, nil)
}

type Snapshot struct {
	// Clusters are sorted by name.
	Clusters []Cluster `json:"clusters"`
	// Problems are what may keep a cluster out of the fleet, such as an unreadable file.
	Problems []string `json:"problems"`
}

type Cluster struct {
	Name string `json:"name,omitempty"`
	Up   bool   `json:"up"`
	// Cause says why it is not up.
	Cause string `json:"cause,omitempty"`
}

// newSnapshot takes each cluster's cause for being down, which is nil if it is up.
func newSnapshot(causes map[string]error, problems []string) Snapshot {
	snapshot := Snapshot{Clusters: []Cluster{}, Problems: append([]string{}, problems...)}
	for _, name := range slices.Sorted(maps.Keys(causes)) {
		one := Cluster{Name: name, Up: causes[name] == nil}
		if !one.Up {
			one.Cause = causes[name].Error()
		}
		snapshot.Clusters = append(snapshot.Clusters, one)
	}
	return snapshot
}

// problems are a fleet's, as last logged. Calls of set must not overlap.
type problems struct{ texts atomic.Pointer[[]string] }

// set gives each problem one line, and the end of the last one another.
func (p *problems) set(log *slog.Logger, errs []error) {
	var texts []string
	for _, err := range errs {
		if texts = append(texts, err.Error()); !slices.Contains(p.current(), err.Error()) {
			log.Error("The fleet may be incomplete", "err", err)
		}
	}
	if texts == nil && p.current() != nil {
		log.Info("The fleet is complete again")
	}
	p.texts.Store(&texts)
}

func (p *problems) current() []string { return *cmp.Or(p.texts.Load(), new([]string)) }

// Shard is one share of a fleet's clusters. The zero value owns them all.
type Shard struct{ Index, Total int }

func (s Shard) Validate() error {
	if s.Total < 1 {
		return fmt.Errorf("--total-shards is %d; it must be at least 1", s.Total)
	}
	if s.Index < 0 || s.Index >= s.Total {
		return fmt.Errorf("--shard is %d; with --total-shards=%d it must be from 0 to %d", s.Index, s.Total, s.Total-1)
	}
	return nil
}

// Owns reports whether the cluster is this shard's. The shard with the highest
// hash for the name wins, so a new shard takes clusters and moves no others.
// Replicas of different versions must agree: never change the hash.
func (s Shard) Owns(cluster string) bool {
	winner, best := 0, uint64(0)
	for shard := range s.Total {
		sum := sha256.Sum256(fmt.Appendf(nil, "%d/%s", shard, cluster))
		if score := binary.BigEndian.Uint64(sum[:]); score > best {
			winner, best = shard, score
		}
	}
	return winner == s.Index
}
