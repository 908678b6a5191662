// Package fleet finds the clusters to serve, and lets go of those that leave.
// They come from a directory of kubeconfigs, or from the workspaces that bind a kcp APIExport.
//
// It is part of the daemon, not an API for other programs.
package fleet

import (
	"context"
	"log/slog"
	"maps"
	"slices"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/kube"
)

// Serve does all the work on one endpoint, Endpoint.Run included. When ctx
// ends it stops the endpoint's informers, timers and series, and returns.
type Serve func(ctx context.Context, endpoint *kube.Endpoint)

// Fleet is a changing set of endpoints. Use either Run or Open, once.
type Fleet interface {
	// Run calls serve for each endpoint for as long as it belongs to the fleet, until ctx ends.
	Run(ctx context.Context, serve Serve)
	// Open returns today's endpoints, for the caller to close. An error
	// describes those that are missing; the others are returned with it.
	Open(ctx context.Context) ([]*kube.Endpoint, error)
	Snapshot() Snapshot
}

// Options are what every kind of fleet needs.
type Options struct {
	// Connect makes an endpoint without contacting it. Only a virtual workspace has a provider.
	Connect func(config *rest.Config, name string, provider *kube.Endpoint) (*kube.Endpoint, error)
	Shard   Shard
	Log     *slog.Logger
}

// Snapshot is a fleet at one moment.
type Snapshot struct {
	// Clusters are sorted by name.
	Clusters []Cluster `json:"clusters"`
	// Problems are what may keep a cluster out of the fleet, such as an unreadable file.
	Problems []string `json:"problems"`
}

// Cluster is one cluster or workspace.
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
		cluster := Cluster{Name: name, Up: causes[name] == nil}
		if !cluster.Up {
			cluster.Cause = causes[name].Error()
		}
		snapshot.Clusters = append(snapshot.Clusters, cluster)
	}
	return snapshot
}

func texts(errs []error) []string {
	var texts []string
	for _, err := range errs {
		texts = append(texts, err.Error())
	}
	return texts
}

// logChanges gives each problem one line, and the end of the last one another.
func logChanges(log *slog.Logger, before, after []string) {
	for _, problem := range after {
		if !slices.Contains(before, problem) {
			log.Error("The fleet may be incomplete", "err", problem)
		}
	}
	if len(before) > 0 && len(after) == 0 {
		log.Info("The fleet is complete again")
	}
}
