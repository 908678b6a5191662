package scan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

const week = 7 * times.Day

// presetRule starts a rule, with the version that the cluster serves if that is not the preset's.
func presetRule(r kube.Resource, p *kinds.Preset, after time.Duration) []string {
	rule := []string{"preset: " + p.Name, "after: " + times.FormatDuration(after), awaitApproval}
	if r.APIVersion() != p.APIVersion {
		rule = slices.Insert(rule, 1, "apiVersion: "+r.APIVersion())
	}
	return rule
}

func (s *scanner) finishedRuns(r kube.Resource, p *kinds.Preset) finder {
	f := &Finding{ID: "finished-" + r.Name, Title: "Finished " + r.Kind + "s", Due: &Amount{}, Ages: &Ages{}, Rule: presetRule(r, p, week)}
	skipControlled := p.Name == "tekton-taskrun"
	if skipControlled {
		f.Rule, f.Caution = append(f.Rule, "skipControlled: true"), "Those of a PipelineRun go with it."
	}
	return finder{Finding: f, observe: func(o *kube.Object, slim object) {
		if !s.deletable(o) || ttl.HasOwnTTL(o) || ttl.ToolsOn(o) != nil || skipControlled && o.Controller() != nil {
			return
		}
		if _, at, err := p.Finish(o); err == nil && !at.IsZero() {
			f.addAged(slim, s.now.Sub(at), week)
		}
	}}
}

// revision is one of a group, of which the highest ranks stay.
type revision struct {
	object
	rank int64
	// retired is zero for one that stays, whatever its rank.
	retired time.Time
}

// history has the revisions of each group, by its namespace and name.
type history map[string][]revision

// trim adds to a finding what a rule with keepLast would take.
func (h history) trim(f *Finding, keep int, after time.Duration, now time.Time) {
	for _, name := range slices.Sorted(maps.Keys(h)) {
		group := h[name]
		slices.SortStableFunc(group, func(a, b revision) int { return cmp.Compare(a.rank, b.rank) })
		for _, r := range group[:max(0, len(group)-keep)] {
			if !r.retired.IsZero() {
				f.addAged(r.object, max(0, now.Sub(r.retired)), after)
			}
		}
	}
}

// oldRevisions finds those beyond the ones worth keeping for a rollback.
func (s *scanner) oldRevisions(r kube.Resource, p *kinds.Preset) finder {
	keep, after, h := 3, week, history{}
	f := &Finding{
		ID: "old-" + r.Name, Title: "Old " + r.Kind + "s", Caution: "The current one and the 3 before it stay, for `kubectl rollout undo`.",
	}
	if p.Name == "helm-release" {
		keep, after = 5, 0
		f = &Finding{ID: "helm-history", Title: "Superseded Helm revisions", Caution: "The last 5 of each release stay, for `helm rollback`."}
	}
	f.Due, f.Ages, f.Rule = &Amount{}, &Ages{}, append(presetRule(r, p, after), fmt.Sprintf("keepLast: {count: %d}", keep))
	if p.Revisions.NewestIsCurrent {
		keep++
	}
	observe := func(o *kube.Object, slim object) {
		place, mismatch := p.Revisions.Of(o)
		if mismatch != "" || o.Terminating {
			return
		}
		found, group := revision{object: slim, rank: int64(place.Number)}, o.Namespace+"/"+place.Group
		if _, at, err := p.Finish(o); err == nil && s.deletable(o) {
			found.retired = at
		}
		h[group] = append(h[group], found)
	}
	return finder{f, observe, func() { h.trim(f, keep, after, s.now) }}
}

// failedRevisions finds what failed upgrades leave behind. Helm never supersedes those, so the preset does not cover them.
func (s *scanner) failedRevisions() finder {
	h, f := history{}, &Finding{
		ID: "helm-failures", Title: "Failed Helm revisions", Due: &Amount{}, Ages: &Ages{},
		Caution: "The last 3 of each release stay, for `helm history`.",
		Rule: []string{
			"apiVersion: v1", "kind: Secret", `selector: "owner=helm,status=failed"`, "after: 0s", awaitApproval,
			"keepLast: {count: 3, groupBy: {label: name}}",
		},
	}
	observe := func(o *kube.Object, slim object) {
		if o.Labels["owner"] == "helm" && o.Labels["status"] == "failed" && s.deletable(o) {
			release := o.Namespace + "/" + o.Labels["name"]
			h[release] = append(h[release], revision{slim, o.Created.Unix(), o.Created})
		}
	}
	return finder{f, observe, func() { h.trim(f, 3, 0, s.now) }}
}
