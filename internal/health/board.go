// Package health says which rules can do their work, and why the others cannot.
package health

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
)

// Board holds the rules that run on one cluster. Rule names are unique across a config's sections.
type Board struct {
	log *slog.Logger

	mu    sync.Mutex
	rules map[string]*Rule
}

func NewBoard(log *slog.Logger) *Board {
	return &Board{log: log, rules: map[string]*Rule{}}
}

type Rule struct {
	board *Board
	// status lacks what Snapshot makes of problems.
	status   Status
	problems map[string]error
	logged   logonce.States
}

// unreported is the part of a rule that stands for all before its first Report.
const unreported = "unreported"

// Add puts a rule on the board, not ready until its first Report, with a count of 0 for each reason.
func (b *Board) Add(name string, dryRun bool, reasons ...string) *Rule {
	rule := &Rule{board: b, problems: map[string]error{unreported: kube.ErrStarting}, status: Status{
		ID: state.ID{Rule: name}, DryRun: dryRun, UnreadySince: time.Now(), Errors: map[string]uint64{}, FailedAt: map[string]time.Time{},
	}}
	for _, reason := range reasons {
		rule.status.Errors[reason] = 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.rules[name] = rule
	return rule
}

// Remove takes the rule off the board, which ends its series.
func (r *Rule) Remove() {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	if r.board.rules[r.status.Rule] == r {
		delete(r.board.rules, r.status.Rule)
	}
}

// Report sets the state of one thing that the rule depends on; it is ready when none has an error.
// A problem is logged once, and so is the recovery. An unreachable cluster has its own line.
func (r *Rule) Report(part string, err error) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	delete(r.problems, unreported)
	if err == nil {
		if delete(r.problems, part); len(r.problems) == 0 {
			r.status.UnreadySince = time.Time{}
		}
		if r.logged.Changed(part, "") && r.logged.Empty() {
			r.board.log.Info("Rule has recovered", "rule", r.status.Rule)
		}
		return
	}
	r.problems[part], r.status.UnreadySince = err, cmp.Or(r.status.UnreadySince, time.Now())
	quiet := errors.Is(err, kube.ErrStarting) || kube.IsUnreachable(err)
	if !quiet && r.logged.Changed(part, err.Error()) {
		r.board.log.Error("Rule is not ready", "rule", r.status.Rule, "err", err)
	}
}

func (r *Rule) SetDryRun(dryRun bool) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.status.DryRun = dryRun
}

func (r *Rule) CountError(reason string) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.status.Errors[reason]++
	r.status.FailedAt[reason] = time.Now()
}

// Snapshot returns each rule's status under a cluster label, sorted by name.
func (b *Board) Snapshot(cluster string) []Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	var statuses []Status
	for _, name := range slices.Sorted(maps.Keys(b.rules)) {
		s, causes := b.rules[name].status, []string{}
		for _, err := range b.rules[name].problems {
			if causes = append(causes, err.Error()); deletion.HoldIn(err) != nil {
				s.names = append(s.names, deletion.HoldIn(err).Names...)
			}
		}
		slices.Sort(causes)
		s.Cluster, s.Ready, s.Cause = cluster, len(causes) == 0, strings.Join(slices.Compact(causes), "; ")
		s.Errors, s.FailedAt = maps.Clone(s.Errors), maps.Clone(s.FailedAt)
		statuses = append(statuses, s)
	}
	return statuses
}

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
