package ttl

import (
	"context"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/test/kubetest"
)

// twoTeams has a finished and a running thing in each of two namespaces.
func twoTeams(t *testing.T) *kubetest.Server {
	server := kubetest.New(t, things, kube.Namespaces)
	for _, team := range []string{"team-a", "team-b"} {
		server.Put(kube.Namespaces, "metadata: {name: %s, labels: {team: %[1]s}}", team)
		server.Put(things, "metadata: {name: running, namespace: %s}", team)
		server.Put(things, `{metadata: {name: done, namespace: %s, labels: {ended: "2026-01-01"}},
			spec: {ttlSeconds: 60}, status: {finishTime: "2026-01-01T00:00:00Z", conditions: [{type: Complete, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}}`, team)
	}
	return server
}

func surveyed(t *testing.T, server *kubetest.Server, namespace, rule string) *plan.Plan {
	t.Helper()
	c, err := cluster.New(server.Config(), cluster.Options{DryRun: true})
	if err != nil {
		t.Fatal(err)
	}
	loaded := parse(t, "ttl: [{name: r, after: 1h, "+rule+"}]")
	stats := &plan.Statistics{Namespace: namespace, Seen: func() {}}
	items, err := Plan(t.Context(), PreviewOptions{Cluster: c, Runs: optionsOn(c).Runs, Control: optionsOn(c).Control}, loaded, stats)
	if err != nil {
		t.Fatal(err)
	}
	p := plan.New(time.Now(), time.Time{}, []string{"r"}, items)
	stats.Finish(p)
	return p
}

func TestAPlanCountsWhatWaitsAndNamesWhatNothingHas(t *testing.T) {
	t.Parallel()
	server := twoTeams(t)
	for rule, want := range map[string]struct {
		matched, waiting int
		warning          string
	}{
		"since: {conditions: [Complete, Failed]}": {4, 2, ""},
		"since: {conditions: [Completed]}":        {4, 4, "condition Completed, which was not found; did you mean Complete?"},
		"since: {conditions: [Complete=False]}":   {4, 4, ""},
		"since: {field: .status.finishTime}":      {4, 2, ""},
		"since: {field: .status.finishedTime}":    {4, 4, "field .status.finishedTime, which was not found; did you mean .status.finishTime?"},
		"since: {label: endde}":                   {4, 4, "label endde, which was not found; did you mean ended?"},
		"since: {annotation: done}":               {4, 4, "annotation done, which was not found; check its spelling, unless it is yet to appear"},
		"afterField: .spec.ttlSeconds":            {4, 0, ""},
		"afterField: .spec.ttlSecond":             {4, 0, "field .spec.ttlSecond, which was not found; did you mean .spec.ttlSeconds?"},
		"selector: '!edned', matchAll: true":      {4, 0, "label edned, which was not found; did you mean ended?"},
		"selector: 'ended,!pinned'":               {2, 0, ""},
		"namespaces: [taem-a]":                    {0, 0, "namespace taem-a, which was not found; did you mean team-a?"},
		"excludeNamespaces: [taem-a]":             {4, 0, "namespace taem-a, which was not found; did you mean team-a?"},
		`namespaces: [team-a, "pr-*"]`:            {2, 0, ""},
		"namespaceSelector: team=team-b":          {2, 0, ""},
	} {
		p := surveyed(t, server, "", thing+", "+rule)
		var warnings []string
		if want.warning != "" {
			warnings = []string{"rule r names the " + want.warning}
		}
		if total := p.Totals[0]; total.Matched != want.matched || total.Waiting != want.waiting || !slices.Equal(p.Warnings, warnings) {
			t.Errorf("%s: %+v, %q", rule, total, p.Warnings)
		}
	}
}

func TestAPlanOfOneNamespaceReadsNoOther(t *testing.T) {
	t.Parallel()
	server := twoTeams(t)
	server.Hook(func(_ context.Context, r kubetest.Request) int {
		if r.Verb == "discover" || r.Namespace == "team-a" || r.Verb == "get" && r.Name == "team-a" {
			return 0
		}
		t.Errorf("request: %+v", r)
		return http.StatusForbidden
	})
	for rule, want := range map[string]int{
		thing: 2,
		thing + ", namespaceSelector: team=team-a":          2,
		thing + ", namespaceSelector: team=team-b":          0,
		"apiVersion: v1, kind: Namespace, selector: 'team'": 1,
	} {
		if p := surveyed(t, server, "team-a", rule); len(p.Items) != want || p.Warnings != nil {
			t.Errorf("%s: %+v, %q", rule, p.Items, p.Warnings)
		}
	}
	if p := surveyed(t, twoTeams(t), "taem-a", thing); !slices.Equal(p.Warnings, []string{"there is no namespace taem-a"}) {
		t.Errorf("warnings: %q", p.Warnings)
	}
}

func TestAPlanShowsThatUndoHoldsARetainedVolume(t *testing.T) {
	t.Parallel()
	const mark = `{"version": 1, "claim": "u", "policy": "Delete", "until": "2100-01-01T00:00:00Z"}`
	server := kubetest.New(t, kinds.Volumes, kube.Namespaces)
	server.Put(kinds.Volumes, "metadata: {name: disk, labels: {a: b}, annotations: {tidemark.dev/ttl: 0s, tidemark.dev/retained: '%s'}}", mark)
	const rule = "apiVersion: v1, kind: PersistentVolume, selector: a=b, since: creation, keepHolds: false, maxNewlyOverdue: 9"
	if items := surveyed(t, server, "", rule).Items; len(items) != 1 || items[0].State != plan.Held || items[0].Hold.Reason != "undo" {
		t.Errorf("the plan is %+v", items)
	}
}
