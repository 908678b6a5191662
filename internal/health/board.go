// Package health says which rules can do their work, and why the others cannot.
package health

import (
	"cmp"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/state"
)

// Board holds the rules that run on one cluster. Rule names are unique across a config's sections.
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
	dryRun   bool
	reported bool
	problems map[string]error
	logged   logonce.States
	errors   map[string]uint64
	failedAt map[string]time.Time
	// unreadySince is zero while the rule is ready.
	unreadySince time.Time
}

// Add puts a rule on the board, not ready until its first Report, with a count of 0 for each reason.
func (b *Board) Add(name string, dryRun bool, reasons ...string) *Rule {
	rule := &Rule{
		board: b, name: name, dryRun: dryRun, unreadySince: time.Now(),
		problems: map[string]error{}, errors: map[string]uint64{}, failedAt: map[string]time.Time{},
	}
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
		if delete(r.problems, part); len(r.problems) == 0 {
			r.unreadySince = time.Time{}
		}
		if r.logged.Changed(part, "") && r.logged.Empty() {
			r.board.log.Info("Rule has recovered", "rule", r.name)
		}
		return
	}
	r.problems[part], r.unreadySince = err, cmp.Or(r.unreadySince, time.Now())
	quiet := errors.Is(err, kube.ErrStarting) || kube.IsUnreachable(err)
	if !quiet && r.logged.Changed(part, err.Error()) {
		r.board.log.Error("Rule is not ready", "rule", r.name, "err", err)
	}
}

// SetDryRun follows an edit of the rule.
func (r *Rule) SetDryRun(dryRun bool) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.dryRun = dryRun
}

// CountError adds one to errors_total.
func (r *Rule) CountError(reason string) {
	r.board.mu.Lock()
	defer r.board.mu.Unlock()
	r.errors[reason]++
	r.failedAt[reason] = time.Now()
}

// Snapshot returns each rule's status under a cluster label, sorted by name.
func (b *Board) Snapshot(cluster string) []Status {
	b.mu.Lock()
	defer b.mu.Unlock()
	statuses := make([]Status, 0, len(b.rules))
	for _, name := range slices.Sorted(maps.Keys(b.rules)) {
		rule := b.rules[name]
		var causes, names []string
		if !rule.reported {
			causes = append(causes, kube.ErrStarting.Error())
		}
		for _, err := range rule.problems {
			if causes = append(causes, err.Error()); deletion.HoldIn(err) != nil {
				names = append(names, deletion.HoldIn(err).Names...)
			}
		}
		slices.Sort(causes)
		statuses = append(statuses, Status{
			ID: state.ID{Cluster: cluster, Rule: name}, DryRun: rule.dryRun, Ready: len(causes) == 0,
			Cause: strings.Join(slices.Compact(causes), "; "), Errors: maps.Clone(rule.errors),
			UnreadySince: rule.unreadySince, FailedAt: maps.Clone(rule.failedAt), names: names,
		})
	}
	return statuses
}
