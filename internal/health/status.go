package health

import (
	"cmp"
	"regexp"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/state"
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
		last := len(merged) - 1
		if last < 0 || merged[last].ID != status.ID {
			merged = append(merged, status)
			continue
		}
		merged[last].Ready = merged[last].Ready && status.Ready
		merged[last].Cause = cmp.Or(merged[last].Cause, status.Cause)
		merged[last].names = append(merged[last].names, status.names...)
		merged[last].UnreadySince = cmp.Or(merged[last].UnreadySince, status.UnreadySince)
		for reason, count := range status.Errors {
			merged[last].Errors[reason] += count
		}
		for reason, at := range status.FailedAt {
			if at.After(merged[last].FailedAt[reason]) {
				merged[last].FailedAt[reason] = at
			}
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
