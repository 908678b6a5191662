package ttl

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

func TestADryRunKeepsNothingPastMaxAfterButWhatTheAdminSpares(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.labelled("a", "", "a-old", "b-newest")
		s.rule("a", "ci", "after: 1m, dryRun: true, keepLast: {count: 9}")
		s.start(delegating + ", keepLast: {count: 1}")
		s.until(20*time.Minute - time.Second)
		s.gone("")
		s.until(time.Hour)
		s.gone("a-old")
	})
}

func TestATenantsDryRunIsNotOverdueForTheAdmin(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.labelled("a", "", "x")
		s.rule("a", "ci", "after: 1m, dryRun: true")
		s.start("name: r, THINGS, delegate: {maxAfter: 20m}")
		s.until(time.Hour)
		if got := TakeSnapshot([]*Engine{s.engine}, false).Counts[0]; got.Overdue != 0 || got.Held[deletion.OfTenant] != 1 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestATenantWhoKeepsEditingDelaysNoOtherStatus(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.start(delegating)
		s.rule("quiet", "ci", "after: 15m")
		for round := 1; round <= 150; round++ {
			for i := range policy.MaxExpiryRules {
				s.Put(ExpiryRules, "{metadata: {namespace: busy, name: r%d, generation: %d}, spec: {kind: Thing, after: 15m}}", i, round)
			}
			if pass(100 * time.Millisecond); round == 10 {
				s.labelled("quiet", "", "x")
			}
		}
		if got := s.stored("quiet", "ci").Status; got.Tracked != 1 {
			t.Errorf("got %+v", got)
		}
	})
}

func TestAHugeGroupByIsNeitherKeptNorEchoed(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.start(delegating)
		s.rule("a", "ci", fmt.Sprintf("after: 1m, keepLast: {count: 1, groupBy: %s}", strings.Repeat("x", 100_000)))
		s.says("a", "ci", "Ready", "False InvalidSpec: spec.keepLast: groupBy: it is too long")
	})
}

func TestAKindWithoutNamespacesIsNotDelegated(t *testing.T) {
	t.Parallel()
	globals := kube.Resource{Group: "example.org", Version: "v1", Name: "globals", Kind: "Global"}
	withTenants(t, func(s *sharedCluster) {
		s.start("name: r, apiVersion: example.org/v1, kind: Global, delegate: {maxAfter: 20m}")
		s.rule("a", "ci", "kind: Global, after: 1m")
		s.says("a", "ci", "Ready", "False NotDelegated")
	}, globals)
}

func TestADeletedNamespaceLeavesNoEditToCheck(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.Put(kube.Namespaces, "{metadata: {name: a, labels: {env: dev}}}")
		s.start(delegating + ", namespaceSelector: env=dev")
		s.rule("a", "ci", "after: 15m")
		s.Delete(kube.Namespaces, "", "a")
		pass(time.Second)
		s.Delete(ExpiryRules, "a", "ci")
		pass(time.Minute)
		s.engine.inspect(func(k *kindController) {
			if _, wanted := k.tenants.Recounts(); wanted || !k.Uncounted.Empty() || len(s.engine.Control.Tenancies("")) > 0 {
				t.Errorf("got %+v", k.tenants)
			}
		})
	})
}

func TestAnExpiryRuleCannotReachAClaimInUse(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.claim("idle")
		r.claim("used")
		r.mount("web", "used")
		r.Put(ExpiryRules, "{metadata: {namespace: a, name: now, generation: 1}, spec: {kind: PersistentVolumeClaim, after: 0s}}")
		r.load(unusedClaims + ", delegate: {minAfter: 10m, maxAfter: 1d}")
		pass(9 * time.Minute)
		r.gone(kinds.Claims, "")
		pass(2 * time.Minute)
		r.gone(kinds.Claims, "idle")
	}, append(kinds.Referrers(kinds.Claims.Kind), ExpiryRules)...)
}
