package health

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
)

// The reasons in errors_total for a write that failed.
const (
	ReasonDelete = "delete"
	ReasonPatch  = "patch"
	ReasonEvent  = "event"
)

// Status is what can be said of any rule at one moment. Its area adds the figures, under the same ID.
type Status struct {
	state.ID
	// names are those of the objects that Cause may name.
	names  []string
	DryRun bool `json:"dryRun"`
	Ready  bool `json:"ready"`
	// Cause says why the rule is not ready.
	Cause  string            `json:"cause,omitempty"`
	Errors map[string]uint64 `json:"errors"`
	// UnreadySince is zero while the rule is ready. FailedAt is when each of Errors last grew.
	UnreadySince time.Time            `json:"-"`
	FailedAt     map[string]time.Time `json:"-"`
}

// Merge sorts statuses, and joins those of one ID, which kcp reports once for each shard.
func Merge(statuses []Status) []Status {
	slices.SortStableFunc(statuses, func(a, b Status) int { return a.Compare(b.ID) })
	merged := []Status{}
	for _, status := range statuses {
		if len(merged) == 0 || merged[len(merged)-1].ID != status.ID {
			merged = append(merged, status)
			continue
		}
		all := &merged[len(merged)-1]
		all.Ready, all.Cause, all.names = all.Ready && status.Ready, cmp.Or(all.Cause, status.Cause), append(all.names, status.names...)
		all.UnreadySince = cmp.Or(all.UnreadySince, status.UnreadySince)
		for reason, count := range status.Errors {
			all.Errors[reason] += count
			all.FailedAt[reason] = times.Latest(all.FailedAt[reason], status.FailedAt[reason])
		}
	}
	return merged
}

// HideNames takes the names of objects out of Cause.
func (s *Status) HideNames() {
	for _, name := range s.names {
		whole := regexp.MustCompile(`(^|[\s"/])` + regexp.QuoteMeta(name) + `($|[\s",:;])`)
		s.Cause = whole.ReplaceAllString(s.Cause, "${1}…${2}")
	}
}
