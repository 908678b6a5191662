// Package health keeps each rule's readiness and error counts, and logs when they change.
package health

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/tidemark/tidemark/internal/kube"
)

// ErrStarting makes a rule not ready without a log line.
var ErrStarting = errors.New("starting")

// Board holds the rules that run on one endpoint. Rule names are unique across a config's sections.
type Board struct {
	log *slog.Logger

	mu    sync.Mutex
	rules map[string]*Rule
}

// NewBoard returns an empty board.
func NewBoard(log *slog.Logger) *Board {
	return &Board{log: log, rules: map[string]*Rule{}}
}

// Rule is one rule's place on a board.
type Rule struct {
	board    *Board
	name     string
	reported bool
	problems map[string]error
	// logged are the parts whose current problem has had its line.
	logged map[string]bool
	errors map[string]uint64
}

// Add puts a rule on the board, not ready until its first Report, with a count of 0 for each reason.
func (b *Board) Add(name string, reasons ...string) *Rule {
	rule := &Rule{board: b, name: name, problems: map[string]error{}, logged: map[string]bool{}, errors: map[string]uint64{}}
	for _, reason := range reasons {
		rule.errors[reason] = 0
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
	if r.board.rules[r.name] == r {
		delete(r.board.rules, r.name)
	}
}

// Report sets the state of one thing that the rule depends on; it is ready when none has an error.
// A problem is logged once, and so is the recovery. An unreachable cluster has its own line.
func (r *Rule) Report(part string, err error) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.reported = true
	if err == nil {
		delete(r.problems, part)
		if r.logged[part] {
			delete(r.logged, part)
			if len(r.logged) == 0 {
				r.board.log.Info("Rule has recovered", "rule", r.name)
			}
		}
		return
	}
	previous := r.problems[part]
	r.problems[part] = err
	quiet := errors.Is(err, ErrStarting) || kube.IsUnreachable(err)
	if !quiet && (!r.logged[part] || previous.Error() != err.Error()) {
		r.logged[part] = true
		r.board.log.Error("Rule is not ready", "rule", r.name, "err", err)
	}
}

// CountError adds one to errors_total.
func (r *Rule) CountError(reason string) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.errors[reason]++
}

// Status is a rule's health at one moment.
type Status struct {
	Cluster string `json:"cluster,omitempty"`
	Rule    string `json:"rule"`
	Ready   bool   `json:"ready"`
	// Cause says why the rule is not ready.
	Cause  string            `json:"cause,omitempty"`
	Errors map[string]uint64 `json:"errors"`
}

// Snapshot returns each rule's status under a cluster label, sorted by name.
func (b *Board) Snapshot(cluster string) []Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	statuses := make([]Status, 0, len(b.rules))
	for _, name := range slices.Sorted(maps.Keys(b.rules)) {
		rule := b.rules[name]
		var causes []string
		if !rule.reported {
			causes = append(causes, ErrStarting.Error())
		}
		for _, err := range rule.problems {
			causes = append(causes, err.Error())
		}
		slices.Sort(causes)
		statuses = append(statuses, Status{
			Cluster: cluster, Rule: name, Ready: len(causes) == 0,
			Cause: strings.Join(slices.Compact(causes), "; "), Errors: maps.Clone(rule.errors),
		})
	}
	return statuses
}

// Merge joins the statuses of one rule in one cluster, which kcp reports once for each shard.
func Merge(statuses []Status) []Status {
	slices.SortStableFunc(statuses, func(a, b Status) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Rule, b.Rule))
	})
	merged := []Status{}
	for _, status := range statuses {
		last := len(merged) - 1
		if last < 0 || merged[last].Cluster != status.Cluster || merged[last].Rule != status.Rule {
			merged = append(merged, status)
			continue
		}
		merged[last].Ready = merged[last].Ready && status.Ready
		merged[last].Cause = cmp.Or(merged[last].Cause, status.Cause)
		for reason, count := range status.Errors {
			merged[last].Errors[reason] += count
		}
	}
	return merged
}
