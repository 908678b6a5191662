package ttl

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/test/kubetest"
)

const idle = "name: idle, THINGS, when: object.spec.size == 0, since: matched, after: 1h"

// resize changes a thing and keeps its annotations, as `kubectl scale` would.
func (r *running) resize(name string, size int) {
	annotations := []byte("{}")
	for _, o := range r.Objects(things) {
		if o.GetName() == name {
			annotations, _ = json.Marshal(o.GetAnnotations()) //nolint:errchkjson // It is text.
		}
	}
	r.Put(things, "{metadata: {namespace: a, name: %q, annotations: %s}, spec: {size: %d}}", name, annotations, size)
	pass(time.Second)
}

// stamped checks which objects carry a stamp.
func (r *running) stamped(resource kube.Resource, want string) {
	r.t.Helper()
	var names []string
	for _, o := range r.Objects(resource) {
		if o.GetAnnotations()[policy.MatchedKey] != "" {
			names = append(names, o.GetName())
		}
	}
	if got := strings.Join(names, " "); got != want {
		r.t.Fatalf("%q have a stamp, want %q", got, want)
	}
}

func (r *running) refuseAll(verb, resource string, status int) {
	r.Hook(func(_ context.Context, request kubetest.Request) int {
		if request.Verb == verb && request.Resource == resource {
			return status
		}
		return 0
	})
}

func TestOnlyAStateThatLastsDeletes(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.resize("x", 1)
		r.load(idle)
		pass(2 * time.Hour)
		r.resize("x", 0)
		r.stamped(things, "x")
		r.resize("x", 1)
		r.stamped(things, "")
		pass(2 * time.Hour)
		r.resize("x", 0)
		pass(time.Hour - time.Second - time.Microsecond)
		r.sent("")
		pass(time.Microsecond)
		if r.sent("x"); r.Count("patch", things.Name) != 3 {
			t.Errorf("it took %d writes", r.Count("patch", things.Name))
		}
	})
}

func TestAStampThatCannotBeRemovedCountsForNothing(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.resize("x", 0)
		r.load(idle)
		r.refuseAll("patch", things.Name, http.StatusInternalServerError)
		r.resize("x", 1)
		r.resize("x", 0)
		pass(2 * time.Hour)
		r.stamped(things, "x")
		r.sent("")
		r.Hook(nil)
		pass(59 * time.Minute)
		r.sent("")
		pass(2 * time.Minute)
		r.sent("x")
	})
}

func TestAStampThatARestoreOfEtcdBringsBackStartsAnew(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.resize("x", 0)
		r.resize("y", 0)
		r.load(idle)
		restore := r.Backup()
		r.resize("x", 1)
		r.resize("y", 1)
		pass(2 * time.Hour)
		r.resize("y", 0)
		restore(true)
		pass(59 * time.Minute)
		r.stamped(things, "x y")
		r.sent("")
		if pass(5 * time.Minute); len(r.Objects(things)) > 0 {
			t.Error("the new clocks never ran out")
		}
	})
}

func TestWhichEditsOfARuleRestartItsClocks(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		edits []string
		sent  string
	}{
		"after":             {[]string{strings.Replace(idle, "1h", "61m", 1)}, "x"},
		"when":              {[]string{strings.Replace(idle, "== 0", "< 1", 1)}, ""},
		"name":              {[]string{strings.Replace(idle, "idle", "quiet", 1)}, ""},
		"a time in dry run": {[]string{idle + ", dryRun: true", idle}, ""},
		"a time for Pods":   {[]string{"name: idle, apiVersion: v1, kind: Pod, since: matched, after: 1h", idle}, ""},
		"a time away":       {[]string{"name: pods, preset: pod, after: 1h", idle}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(r *running) {
				r.resize("x", 0)
				r.load(idle)
				pass(30 * time.Minute)
				for _, edit := range c.edits {
					r.load(edit)
				}
				pass(32 * time.Minute)
				r.sent(c.sent)
				pass(30 * time.Minute)
				r.sent("x")
			})
		})
	}
}

func TestNothingIsWrittenWithoutADeadlineToCount(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.Put(things, "{metadata: {namespace: dry, name: x}}")
		r.Put(things, "{metadata: {namespace: kept, name: x, labels: {tidemark.dev/keep: 'true'}}}")
		r.Put(things, "{metadata: {namespace: untimed, name: x}}")
		r.Put(things, "{metadata: {namespace: kube-system, name: x}}")
		r.load("name: dry, THINGS, namespaces: [dry], since: matched, after: 1s, dryRun: true",
			"name: untimed, THINGS, namespaces: [untimed], since: matched", "name: rest, THINGS, since: matched, after: 1s")
		pass(time.Hour)
		if r.sent(""); r.Count("patch", things.Name) > 0 {
			t.Errorf("it wrote %v", r.Requests("patch", things.Name))
		}
	})
}

func TestARelabelledNamespaceEndsTheMatch(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		label := func(env string) {
			r.Put(kube.Namespaces, "{metadata: {name: a, labels: {env: %s}}}", env)
			pass(time.Second)
		}
		label("dev")
		r.resize("x", 0)
		r.load(idle + ", namespaceSelector: env=dev")
		r.stamped(things, "x")
		label("prod")
		r.stamped(things, "")
		pass(2 * time.Hour)
		label("dev")
		pass(59 * time.Minute)
		r.sent("")
		pass(time.Minute)
		r.sent("x")
	})
}

func TestARestartKeepsTheClock(t *testing.T) {
	t.Parallel()
	selecting := []string{idle + ", namespaceSelector: env=dev"}
	for i := range policy.MaxConditional {
		selecting = append(selecting, fmt.Sprintf("name: r%d, THINGS, namespaceSelector: env=e%[1]d, after: 1s", i))
	}
	for _, rules := range [][]string{{idle}, selecting[:1], selecting} {
		withTenants(t, func(s *sharedCluster) {
			s.Put(kube.Namespaces, "{metadata: {name: a, labels: {env: dev}}}")
			s.resize("x", 0)
			s.start(rules...)
			pass(30 * time.Minute)
			s.refuseAll("list", "namespaces", http.StatusInternalServerError)
			s.start(rules...)
			s.Hook(nil)
			pass(29 * time.Minute)
			s.sent("")
			pass(time.Minute)
			if s.sent("x"); s.Count("patch", things.Name) != 1 {
				t.Errorf("%v took %d writes", rules, s.Count("patch", things.Name))
			}
		})
	}
}

func TestAnExpiryRuleSetsTheTTLOfAMatchAndKeepsItsClock(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.resize("x", 0)
		s.start(idle + ", delegate: {maxAfter: 1h}")
		pass(5 * time.Minute)
		s.rule("a", "quick", "after: 10m")
		pass(4 * time.Minute)
		s.sent("")
		pass(time.Minute)
		s.sent("x")
	})
}

func TestAControllerThatOverwritesTheStampMakesNoLoop(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.resize("x", 0)
		r.load(idle)
		for range 720 {
			r.Put(things, "{metadata: {namespace: a, name: x}, spec: {size: 0}}")
			pass(10 * time.Second)
		}
		if r.sent(""); r.Count("patch", things.Name) > 30 {
			t.Errorf("it wrote %d times in two hours", r.Count("patch", things.Name))
		}
	})
}
