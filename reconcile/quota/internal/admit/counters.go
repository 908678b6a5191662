package admit

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

type Result string

const (
	Allowed Result = "allowed"
	Denied  Result = "denied"
	// Exceeded means that a Warn or Audit quota let through what Deny would refuse.
	Exceeded Result = "exceeded"
	// Failed means that the request could not be decided.
	Failed Result = "error"
)

var results = []Result{Allowed, Denied, Exceeded, Failed}

// Admissions counts one replica's decisions on growth under one quota. A group has its own denials, and no other result.
type Admissions struct {
	Cluster, Namespace, Name string
	Group                    string
	ByResult                 map[string]uint64
}

type decision struct {
	quota  types.UID
	part   spec.Partition
	result Result
}

func (h *Handler) count(q *spec.Quota, part spec.Partition, result Result) {
	if result != Denied {
		part.Group = "" // A sum must not fall when a group goes.
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.decisions[decision{q.UID, part, result}]++
}

func (h *Handler) observe(result Result, took time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.durations[result].Observe(histogram.Review, took); result == Failed {
		h.failedAt = time.Now()
	}
}

// Reviews returns the time that reviews took, by result, and when one last could not be decided.
func (h *Handler) Reviews() (durations map[string]histogram.Counts, failedAt time.Time) {
	h.mu.Lock()
	defer h.mu.Unlock()
	durations = map[string]histogram.Counts{}
	for result, counts := range h.durations {
		durations[string(result)] = *counts
	}
	return durations, h.failedAt
}

// Admissions returns the counts so far, and forgets those of quotas, groups and workspaces that are gone.
func (h *Handler) Admissions() []Admissions {
	workspaces, grouped, current := h.Home.Workspaces.All(), map[types.UID]*spec.Quota{}, map[decision]Admissions{}
	add := func(q *spec.Quota, part spec.Partition) {
		if cluster, known := workspaces[part.Workspace]; known && len(q.Meters) > 0 && q.CoversWorkspace(cluster) {
			current[decision{quota: q.UID, part: part}] = Admissions{cluster, q.Namespace, q.Name, part.Group, map[string]uint64{}}
		}
	}
	for _, q := range h.Catalog.Set().All() {
		if q.Per != "" {
			grouped[q.UID] = q
		}
		for workspace := range workspaces {
			add(q, spec.Partition{Workspace: workspace})
		}
	}
	// Only the leader works out the groups. The others learn of them from their ledgers.
	for _, client := range h.Ledgers.Clients() {
		if l, _ := client.State(); l != nil && len(l.OwnerReferences) > 0 && grouped[l.OwnerReferences[0].UID] != nil {
			add(grouped[l.OwnerReferences[0].UID], spec.Partition{Workspace: l.Spec.Workspace, Group: l.Spec.Group})
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	maps.DeleteFunc(h.decisions, func(d decision, _ uint64) bool { return current[decision{quota: d.quota, part: d.part}].Name == "" })
	for d, counts := range current {
		for _, d.result = range results {
			counts.ByResult[string(d.result)] = h.decisions[d]
		}
	}
	return slices.Collect(maps.Values(current))
}
