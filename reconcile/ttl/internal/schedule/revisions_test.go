package schedule

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/config"
)

// dueInAYear shows a schedule the objects, and returns the names of those that are due.
func dueInAYear(t *testing.T, rule string, objects ...string) string {
	t.Helper()
	b := New(policyOf(t, "ttl: [{name: r, "+rule+"}]"), Hooks{Cluster: func(string) (string, bool) { return "", true }, Gate: openGate, Notice: func(*Entry) {}})
	for _, text := range objects {
		b.Observe(objectOf(t, text), midnight.AddDate(1, 0, 0))
	}
	var names []string
	for e := range b.All() {
		if e.Phase == PhaseDue {
			names = append(names, strings.TrimPrefix(e.Name, "sh.helm.release.v1."))
		}
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func helmRecord(release string, revision int, status string) string {
	return fmt.Sprintf(`metadata: {name: sh.helm.release.v1.%s.v%d, labels: {owner: helm, name: %[1]s, version: "%[2]d", status: %s}}`, release, revision, status)
}

func TestHelmRevisionsThatWereRestoredTogetherGoByNumber(t *testing.T) {
	objects := []string{
		helmRecord("shop", 8, "superseded"), helmRecord("shop", 9, "superseded"), helmRecord("shop", 10, "superseded"),
		helmRecord("shop", 11, "superseded"), helmRecord("shop", 12, "deployed"), helmRecord("shop", 13, "failed"),
		helmRecord("blog", 1, "superseded"), helmRecord("blog", 2, "pending-upgrade"),
		`metadata: {name: password, labels: {owner: helm, name: shop, version: "1", status: superseded}}`,
	}
	for seed := range uint64(20) {
		rand.New(rand.NewPCG(seed, 0)).Shuffle(len(objects), func(i, j int) { objects[i], objects[j] = objects[j], objects[i] })
		if got := dueInAYear(t, "preset: helm-release, after: 1d, keepLast: {count: 2}", objects...); got != "shop.v8 shop.v9" {
			t.Fatalf("seed %d: %s", seed, got)
		}
	}
	if policyOf(t, "ttl: [{name: r, preset: helm-release}]").NeedsContent() {
		t.Error("the preset reads Secrets' data")
	}
}

func TestADeploymentsCurrentReplicaSetNeverGoes(t *testing.T) {
	set := func(name string, revision, replicas int) string {
		return fmt.Sprintf(`metadata: {name: %s, annotations: {deployment.kubernetes.io/revision: "%d", tidemark.dev/ttl: 1h},
			ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web, controller: true}]}, spec: {replicas: %d}`, name, revision, replicas)
	}
	const rule = "preset: replicaset, after: 1d"
	for _, c := range []struct {
		what, rule string
		objects    []string
		due        string
	}{
		{"running", rule, []string{set("a", 9, 0), set("b", 10, 2)}, "a"},
		{"scaled to 0", rule, []string{set("b", 10, 0), set("a", 9, 0)}, "a"},
		{"with a TTL copied to it", rule + ", overrides: true", []string{set("a", 9, 0), set("b", 10, 0)}, "a"},
		{"rolled back", rule, []string{set("a", 9, 0), set("b", 10, 0), set("a", 11, 0)}, "b"},
		{"in a rollout", rule, []string{set("a", 9, 1), set("b", 10, 1)}, ""},
		{"with Pods left", rule, []string{set("a", 9, 0) + ", status: {replicas: 1}", set("b", 10, 1)}, ""},
		{"with keepLast", rule + ", keepLast: {count: 1}", []string{set("a", 1, 0), set("b", 2, 0), set("c", 3, 1)}, "a"},
		{"of no Deployment", rule, []string{"metadata: {name: a}, spec: {replicas: 0}", "metadata: {name: b}, spec: {replicas: 0}"}, ""},
		{"of Argo Rollouts", rule, []string{strings.Replace(set("a", 1, 0), "kind: Deployment", "kind: Rollout", 1), set("b", 2, 0)}, ""},
	} {
		if got := dueInAYear(t, c.rule, c.objects...); got != c.due {
			t.Errorf("%s: %q is due, not %q", c.what, got, c.due)
		}
	}
}

func TestARuleForRevisionsRefusesKeysThatMeanNothingThere(t *testing.T) {
	for _, key := range []string{"outcome: failed", "keepLast: {count: 1, groupBy: {label: app}}"} {
		if _, err := config.Parse("test", []byte("ttl: [{name: r, preset: replicaset, after: 1d, "+key+"}]")); err == nil {
			t.Errorf("%s was accepted", key)
		}
	}
}

func TestAHelmRevisionCountsFromItsReplacement(t *testing.T) {
	replaced := midnight.Add(time.Hour)
	record := strings.Replace(helmRecord("shop", 1, "superseded"), "owner:", fmt.Sprintf(`modifiedAt: "%d", owner:`, replaced.Unix()), 1)
	p := policyOf(t, "ttl: [{name: r, preset: helm-release, after: 1h}]")
	if x, _ := p.Apply(p.Rules[0], objectOf(t, record), midnight); !x.Deadline.Time().Equal(replaced.Add(time.Hour)) {
		t.Errorf("%+v", x)
	}
}
