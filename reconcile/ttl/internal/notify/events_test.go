package notify

import (
	"fmt"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// adviceOn returns the advice on an object, given as the inside of its metadata.
func adviceOn(t *testing.T, resource kube.Resource, rule, metadata string) string {
	t.Helper()
	c, err := config.Parse("test", fmt.Appendf(nil, "ttl: [{name: r, apiVersion: %s, kind: %s, %s}]", resource.APIVersion(), resource.Kind, rule))
	if err != nil {
		t.Fatal(err)
	}
	raw, _ := yaml.YAMLToJSON(fmt.Appendf(nil, "metadata: {creationTimestamp: '2026-03-01T00:00:00Z', %s}", metadata))
	object, err := kube.ParseObject(raw)
	if err != nil {
		t.Fatal(err)
	}
	p := policy.New(c, resource, policy.Compile(c, nil, func(*config.Rule) bool { return true }, false))
	e := &schedule.Entry{Scope: &schedule.Scope{Key: schedule.ScopeOf(object.Key)}, Name: object.Name, Decision: p.Judge(p.Rules, object, object.Created)[0]}
	lead, command := New(nil, schedule.New(p, schedule.Hooks{})).advise(e)
	return lead + ": " + command
}

func TestTheAdviceIsACommandThatMovesTheDeadline(t *testing.T) {
	things := kube.Resource{Group: "example.org", Version: "v1", Name: "things", Kind: "Thing", Namespaced: true}
	const renew = `tidemark.dev/renewed-at="$(date -u +%FT%TZ)"`
	for _, test := range []struct{ rule, metadata, want string }{
		{"after: 1h", "name: x", "To start its TTL again, run: kubectl -n etl annotate --overwrite things.example.org/x " + renew},
		{"after: 1h, overrides: false", "name: 'a; b'", "To keep it, run: kubectl -n etl label --overwrite 'things.example.org/a; b' tidemark.dev/keep=true"},
		{"after: 1h", "name: x, annotations: {tidemark.dev/expires: 2026-03-02}", "To keep it, run: kubectl -n etl label --overwrite things.example.org/x tidemark.dev/keep=true"},
	} {
		if got := adviceOn(t, things, test.rule, "namespace: etl, "+test.metadata); got != test.want {
			t.Errorf("got  %s\nwant %s", got, test.want)
		}
	}
}

func TestTheAdviceForANamespaceIsOneThatItsTenantsCanFollow(t *testing.T) {
	for keys, want := range map[string]string{
		"since: {activity: [ReplicaSet, ControllerRevision, Job]}": "kubectl -n pr-1 annotate --overwrite --all ReplicaSet,Job tidemark.dev/renewed-at=",
		"since: {activity: [ControllerRevision]}":                  "kubectl -n pr-1 rollout restart",
		"since: {activity: [ReplicaSet]}, overrides: false":        "kubectl -n pr-1 rollout restart",
		"since: creation":  "kubectl -n pr-1 label --overwrite serviceaccount/default tidemark.dev/keep=true",
		"keepHolds: false": "ask a cluster administrator",
	} {
		if got := adviceOn(t, kube.Namespaces, "after: 1d, matchAll: true, "+keys, "name: pr-1"); !strings.Contains(got, want) {
			t.Errorf("%s: %s", keys, got)
		}
	}
}
