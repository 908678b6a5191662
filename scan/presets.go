package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

const week = 7 * times.Day

// presetRule starts a rule, with the version that the cluster serves if that is not the preset's.
func presetRule(r kube.Resource, p *kinds.Preset, after time.Duration) []string {
	rule := []string{"preset: " + p.Name, "after: " + times.FormatDuration(after)}
	if r.APIVersion() != p.APIVersion {
		rule = slices.Insert(rule, 1, "apiVersion: "+r.APIVersion())
	}
	return rule
}

// finished finds the runs of a preset that have ended.
type finished struct {
	*scanner
	preset         *kinds.Preset
	skipControlled bool
	finding        Finding
}

func (s *scanner) newFinished(r kube.Resource, p *kinds.Preset) *finished {
	f := &finished{scanner: s, preset: p, skipControlled: p.Name == "tekton-taskrun", finding: Finding{
		ID: "finished-" + r.Name, Title: "Finished " + r.Kind + "s", Due: &Amount{}, Ages: &Ages{}, Rule: presetRule(r, p, week),
	}}
	if f.skipControlled {
		f.finding.Rule = append(f.finding.Rule, "skipControlled: true")
		f.finding.Caution = "Those of a PipelineRun go with it."
	}
	return f
}

func (f *finished) observe(o *kube.Object) {
	if !f.deletable(o) || ttl.HasOwnTTL(o) || ttl.ToolsOn(o) != nil || f.skipControlled && o.Controller() != nil {
		return
	}
	if _, at, err := f.preset.Finish(o); err == nil && !at.IsZero() {
		f.finding.addAged(slim(o), f.now.Sub(at), week)
	}
}

func (f *finished) finish() *Finding { return &f.finding }

// revisions finds the old revisions beyond those worth keeping for a rollback.
type revisions struct {
	*scanner
	preset  *kinds.Preset
	keep    int
	after   time.Duration
	groups  map[string][]revision
	finding Finding
}

type revision struct {
	object
	number int32
	// retired is zero for one that stays, whatever its rank.
	retired time.Time
}

func (s *scanner) newRevisions(r kube.Resource, p *kinds.Preset) *revisions {
	f := &revisions{scanner: s, preset: p, groups: map[string][]revision{}}
	if p.Name == "helm-release" {
		f.keep, f.after = 5, 0
		f.finding = Finding{ID: "helm-history", Title: "Superseded Helm revisions", Caution: "The last 5 of each release stay, for `helm rollback`."}
	} else {
		f.keep, f.after = 3, week
		f.finding = Finding{ID: "old-" + r.Name, Title: "Old " + r.Kind + "s", Caution: "The current one and the 3 before it stay, for `kubectl rollout undo`."}
	}
	f.finding.Due, f.finding.Ages = &Amount{}, &Ages{}
	f.finding.Rule = append(presetRule(r, p, f.after), fmt.Sprintf("keepLast: {count: %d}", f.keep))
	if p.Revisions.NewestIsCurrent {
		f.keep++
	}
	return f
}

func (f *revisions) observe(o *kube.Object) {
	place, mismatch := f.preset.Revisions.Of(o)
	if mismatch != "" || o.Terminating {
		return
	}
	r := revision{object: slim(o), number: place.Number}
	if _, at, err := f.preset.Finish(o); err == nil && f.deletable(o) {
		r.retired = at
	}
	group := strings.Join([]string{o.Namespace, place.Group}, "/")
	f.groups[group] = append(f.groups[group], r)
}

func (f *revisions) finish() *Finding {
	for _, name := range slices.Sorted(maps.Keys(f.groups)) {
		group := f.groups[name]
		slices.SortFunc(group, func(a, b revision) int { return cmp.Compare(a.number, b.number) })
		for _, r := range group[:max(0, len(group)-f.keep)] {
			if !r.retired.IsZero() {
				f.finding.addAged(r.object, max(0, f.now.Sub(r.retired)), f.after)
			}
		}
	}
	return &f.finding
}
