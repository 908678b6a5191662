package ttl

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/test/kubetest"
)

const unusedMaps = "name: maps, apiVersion: v1, kind: ConfigMap, unused: true, after: 1h"

var argoApplications = kube.Resource{Group: "argoproj.io", Version: "v1alpha1", Name: "applications", Kind: "Application", Namespaced: true}

// withCatalog serves every kind that a search lists, and ten custom ones. It also returns a count of the lists so far.
func withCatalog(t *testing.T, test func(r *running, lists func() int)) {
	t.Helper()
	served := kinds.Referrers(kinds.ConfigMaps.Kind)
	names := map[string]bool{kube.Namespaces.Name: true}
	for _, r := range served {
		names[r.Name] = true
	}
	for _, r := range kinds.SearchedBuiltIn() {
		if !names[r.Resource] && r.Resource != kinds.ConfigMaps.Name {
			served = append(served, kube.Resource{Group: r.Group, Version: "v1", Name: r.Resource, Kind: "K" + r.Resource, Namespaced: true})
		}
	}
	for i := range 10 {
		served = append(served, kube.Resource{Group: "example.org", Version: "v1", Name: fmt.Sprint("kind", i), Namespaced: true})
	}
	served = append(served, kinds.ConfigMaps, kinds.Secrets, argoApplications)
	withEngine(t, func(r *running) {
		r.ProlongWatches()
		test(r, func() int {
			count := r.Count("list", things.Name) + r.Count("list", kube.Namespaces.Name)
			for _, resource := range served {
				count += r.Count("list", resource.Name)
			}
			return count
		})
	}, served...)
}

// slow makes each request with one of some verbs take its time.
func (r *running) slow(times map[string]time.Duration) {
	r.Hook(func(ctx context.Context, request kubetest.Request) int {
		kube.Sleep(ctx, times[request.Verb])
		return 0
	})
}

func (r *running) explainClaim(name string) Explanation {
	r.t.Helper()
	c, key := parse(r.t, "brake: none\nttl: [{"+unusedClaims+"}]"), kube.Key{Namespace: "a", Name: name}
	x, err := Explain(r.t.Context(), r.previewOptions(), c, kube.Served{Resource: kinds.Claims}, key)
	if err != nil {
		r.t.Fatal(err)
	}
	return x
}

func TestAClaimThatACustomResourceNamesIsHeldAndThenGetsItsWholeTTL(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("disk")
		r.claim("spare")
		r.Put(things, "{metadata: {namespace: a, name: vm}, spec: {disks: [{claim: disk}]}}")
		if got := r.explainClaim("disk").Held; got != `its name appears in Thing vm, at "spec.disks.claim"` {
			t.Errorf("before its clock has started, it is held by %q", got)
		}
		r.load(unusedClaims)
		pass(5*time.Hour + 50*time.Minute)
		if r.gone(kinds.Claims, "spare"); r.figures().Held["used"] != 1 || r.Count("list", things.Name) > 6 {
			t.Errorf("after %d searches: %+v", r.Count("list", things.Name), r.figures())
		}
		if x := r.explainClaim("disk"); !strings.Contains(x.Held, "Thing vm") {
			t.Errorf("%+v", x)
		}
		r.Delete(things, "a", "vm")
		pass(time.Hour)
		r.gone(kinds.Claims, "spare")
		pass(time.Hour)
		r.gone(kinds.Claims, "spare disk")
	})
}

func TestNothingUnusedGoesWhileACustomKindCannotBeSearched(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		r.claim("spare")
		r.refuseAll("list", things.Name, http.StatusForbidden)
		r.load(unusedClaims)
		pass(2 * time.Hour)
		r.gone(kinds.Claims, "")
		if status := r.engine.Health.Snapshot("")[0]; status.Ready || !strings.Contains(status.Cause, "things.example.org") {
			t.Errorf("%+v", status)
		}
		r.Hook(nil)
		pass(time.Minute)
		r.gone(kinds.Claims, "spare")
	})
}

func TestTheConfigMapsOfAnApplicationAreInUseUnlessTheRulePicksByLabel(t *testing.T) {
	t.Parallel()
	for selector, left := range map[string]int{"": 6, ", selector: '!keep'": 6, ", selector: generated": 0} {
		withCatalog(t, func(r *running, _ func() int) {
			for i, metadata := range []string{
				"labels: {generated: a, app.kubernetes.io/part-of: shop}",
				"labels: {generated: a, app.kubernetes.io/instance: eu}",
				"labels: {generated: a, grafana_dashboard: '1'}",
				"labels: {generated: a, kustomize.toolkit.fluxcd.io/name: apps}",
				"labels: {generated: a, argocd.argoproj.io/instance: apps}",
				"labels: {generated: a}, annotations: {meta.helm.sh/release-name: shop}",
				"labels: {generated: a, app.kubernetes.io/part-of: gone}",
			} {
				r.Put(kinds.ConfigMaps, "{metadata: {namespace: a, name: map-%d, %s}}", i, metadata)
			}
			r.Put(kinds.Secrets, helmRecord, "a")
			r.Put(statefulSets, "{metadata: {namespace: a, name: db, labels: {app.kubernetes.io/part-of: shop, app.kubernetes.io/instance: eu}}}")
			r.load(unusedMaps + selector)
			if pass(2 * time.Hour); len(r.Objects(kinds.ConfigMaps)) != left {
				t.Fatalf("%q: deleted %v", selector, r.Requests("delete", kinds.ConfigMaps.Name))
			}
			if left == 0 {
				return
			}
			r.Delete(statefulSets, "a", "db")
			pass(59 * time.Minute)
			r.gone(kinds.ConfigMaps, "map-6")
			if pass(2 * time.Minute); len(r.Objects(kinds.ConfigMaps)) != 4 {
				t.Errorf("after the workload has gone: deleted %v", r.Requests("delete", kinds.ConfigMaps.Name))
			}
		})
	}
}

const helmRecord = "{metadata: {namespace: %s, name: sh.helm.release.v1.shop.v1, labels: {owner: helm, name: shop, status: deployed}}}"

func TestAConfigMapIsInUseOnlyWhileItsReleaseOrApplicationIsLive(t *testing.T) {
	t.Parallel()
	withCatalog(t, func(r *running, _ func() int) {
		const release = "annotations: {meta.helm.sh/release-name: shop, meta.helm.sh/release-namespace: %[1]s}"
		for _, namespace := range []string{"running", "recorded", "uninstalled"} {
			r.Put(kinds.ConfigMaps, "{metadata: {namespace: a, name: of-%s, "+release+"}}", namespace)
		}
		r.Put(statefulSets, "{metadata: {namespace: %s, name: db, "+release+"}}", "running")
		r.Put(kinds.Secrets, helmRecord, "recorded")
		r.Put(kinds.ConfigMaps, "{metadata: {namespace: a, name: synced, labels: {app.kubernetes.io/instance: settings}}}")
		r.Put(argoApplications, "{metadata: {namespace: argocd, name: settings}}")
		left := func(want string) {
			t.Helper()
			var names []string
			for _, o := range r.Objects(kinds.ConfigMaps) {
				names = append(names, o.GetName())
			}
			if slices.Sort(names); strings.Join(names, " ") != want {
				t.Fatalf("%v are left, want %s", names, want)
			}
		}

		r.refuseAll("list", kinds.Secrets.Name, http.StatusForbidden)
		r.load(unusedMaps)
		pass(3 * time.Hour)
		if left("of-recorded of-running of-uninstalled synced"); !r.engine.Health.Snapshot("")[0].Ready {
			t.Error("the rule needs the right to Secrets")
		}
		r.Hook(nil)
		pass(3 * time.Hour)
		left("of-recorded of-running synced")
		r.Delete(argoApplications, "argocd", "settings")
		pass(3 * time.Hour)
		left("of-recorded of-running")
	})
}

func TestANameThatGoesBeforeTheDeadlineLeavesTheObjectItsTTL(t *testing.T) {
	t.Parallel()
	for restarts, least := range map[bool]time.Duration{false: 10 * time.Hour, true: 8 * time.Hour} {
		withTenants(t, func(s *sharedCluster) {
			s.ProlongWatches()
			rule := strings.Replace(unusedClaims, "1h", "10h", 1)
			s.claim("disk")
			s.Put(things, "{metadata: {namespace: a, name: vm}, spec: {disks: [{claim: disk}]}}")
			s.start(rule)
			pass(8*time.Hour + time.Minute)
			if s.Delete(things, "a", "vm"); restarts {
				s.stop()
				s.start(rule)
			}
			pass(least)
			s.running.gone(kinds.Claims, "")
			pass(12*time.Hour - least)
			s.running.gone(kinds.Claims, "disk")
		}, kinds.Referrers(kinds.Claims.Kind)...)
	}
}

func TestABacklogOfUnusedObjectsTakesFewLists(t *testing.T) {
	t.Parallel()
	for _, namespaces := range []int{100, 1} {
		withCatalog(t, func(r *running, lists func() int) {
			for i := range 1000 {
				r.Put(kinds.ConfigMaps, "{metadata: {namespace: ns-%d, name: map-%d}}", i%namespaces, i)
			}
			// The clocks start one after the other, so the deadlines are spread over five seconds.
			r.slow(map[string]time.Duration{"list": 20 * time.Millisecond, "patch": 5 * time.Millisecond, "delete": 20 * time.Millisecond})
			r.load(strings.Replace(unusedMaps, "1h", "1m", 1))
			pass(80 * time.Second)
			t.Logf("%d namespaces: %d lists, %d of Pods", namespaces, lists(), r.Count("list", "pods"))
			if left := len(r.Objects(kinds.ConfigMaps)); left > 0 || lists() > 2000 || r.Count("list", "pods") > 3 {
				t.Errorf("%d are left", left)
			}
		})
	}
}

func TestASearchDelaysNoPlainRuleForTheSameKind(t *testing.T) {
	t.Parallel()
	withCatalog(t, func(r *running, _ func() int) {
		for i := range 100 {
			r.Put(kinds.ConfigMaps, "{metadata: {namespace: a, name: map-%d}}", i)
		}
		r.Put(kinds.ConfigMaps, "{metadata: {namespace: a, name: plain, labels: {plain: a}}}")
		r.load("name: plain, apiVersion: v1, kind: ConfigMap, selector: plain, after: 3610s", unusedMaps)
		r.slow(map[string]time.Duration{"list": time.Second})
		pass(time.Until(midnight.Add(3610 * time.Second)))
		r.gone(kinds.ConfigMaps, "plain")
		if pass(2 * time.Minute); len(r.Objects(kinds.ConfigMaps)) > 0 {
			t.Error("the unused ones are left")
		}
	})
}

func TestABacklogOfUnusedObjectsDelaysNoPlainRuleInItsNamespace(t *testing.T) {
	withCatalog(t, func(r *running, _ func() int) {
		for i := range 300 {
			r.Put(kinds.ConfigMaps, "{metadata: {namespace: a, name: map-%d}}", i)
		}
		r.Put(kinds.ConfigMaps, "{metadata: {namespace: a, name: plain, labels: {plain: a}}}")
		r.load("name: plain, apiVersion: v1, kind: ConfigMap, selector: plain, after: 61s", strings.Replace(unusedMaps, "1h", "1m", 1))
		const usual = 200 * time.Millisecond
		r.slow(map[string]time.Duration{"delete": usual})
		pass(time.Until(midnight.Add(61*time.Second + 2*usual)))
		left := r.Objects(kinds.ConfigMaps)
		if len(left) == 0 || len(left) > 250 || left[len(left)-1].GetName() == "plain" {
			t.Errorf("%d are left; want the plain one gone, in the midst of the backlog", len(left))
		}
	})
}

func TestTheRemovalOfAClockWaitsNeitherForNewClocksNorForTheNextProcess(t *testing.T) {
	t.Parallel()
	for name, before := range map[string]time.Duration{"a backlog": 3 * time.Second, "a stop": time.Millisecond} {
		t.Run(name, func(t *testing.T) {
			withTenants(t, func(s *sharedCluster) {
				s.claim("used")
				s.start(unusedClaims)
				pass(time.Hour - time.Minute)
				s.slow(map[string]time.Duration{"patch": time.Second})
				for i := range 100 {
					s.Put(kinds.Claims, "{metadata: {namespace: b, name: new-%d}}", i)
				}
				pass(time.Millisecond)
				s.mount("pod", "used")
				if pass(before); name == "a stop" {
					s.stop()
				}
				if stamp := s.Objects(kinds.Claims)[0].GetAnnotations(); len(stamp) > 0 {
					t.Errorf("it still has %v", stamp)
				}
			}, kinds.Referrers(kinds.Claims.Kind)...)
		})
	}
}

func TestActivityOutlastsItsObjectsAndARestart(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.preview("pr")
		s.start(idlePreviews)
		pass(2*time.Hour - time.Second)
		s.Put(replicaSets, "{metadata: {namespace: pr, name: web}}")
		pass(2 * time.Hour)
		s.stop()
		s.Delete(replicaSets, "pr", "web")
		s.start(idlePreviews)
		pass(59 * time.Minute)
		s.running.gone(kube.Namespaces, "")
		pass(time.Minute)
		s.running.gone(kube.Namespaces, "pr")
	}, replicaSets)
}

func TestAStoredActivityIsReadUnlessItIsInTheFuture(t *testing.T) {
	t.Parallel()
	withReferrers(t, func(r *running) {
		const namespace = `{metadata: {name: %s, labels: {env: preview}, annotations: {tidemark.dev/activity: '{"version":1,"time":"%s"}'}}}`
		r.Put(kube.Namespaces, namespace, "stored", "2026-03-01T01:00:00Z")
		r.Put(kube.Namespaces, namespace, "forged", "2099-01-01T00:00:00Z")
		pass(2 * time.Hour)
		r.load(idlePreviews)
		pass(119 * time.Minute)
		r.gone(kube.Namespaces, "forged")
		pass(time.Minute)
		r.gone(kube.Namespaces, "forged stored")
	})
}
