package ttl

import (
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

// hourOld starts with four things that are an hour old, under a rule that has passed its brake.
func hourOld(t *testing.T, keys string, test func(*running)) {
	t.Helper()
	withEngine(t, func(r *running) {
		r.tier("gold")
		for i := range 4 {
			r.thing("a", strconv.Itoa(i))
		}
		r.after(keys)
		pass(time.Hour)
		test(r)
	})
}

func (r *running) tier(tier string) {
	r.Put(kube.Namespaces, "{metadata: {name: a, labels: {tier: %s}}}", tier)
}

func (r *running) after(keys string) {
	r.load("name: r, THINGS, after: " + keys)
	pass(time.Minute)
}

func (r *running) halts() []state.HaltStatus { return r.engine.Control.Snapshot().Halts }

func TestARulesOwnLimit(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		what, from, to string
		left           int
	}{
		{"halts past the limit", "7d", "7m, maxNewlyOverdue: 3", 4},
		{"lets the limit itself pass", "7d", "7m, maxNewlyOverdue: 4", 0},
		{"ignores what was overdue before", "8m", "7m, maxNewlyOverdue: 3", 0},
		{"counts what a dry run has shown", "7m, dryRun: true", "7m, maxNewlyOverdue: 3", 4},
		{"counts what keepLast spared", "7m, keepLast: {count: 9}", "7m, maxNewlyOverdue: 3", 4},
	} {
		withEngine(t, func(r *running) {
			for i := range 4 {
				r.thing("a", strconv.Itoa(i))
			}
			r.refuseAll("delete", things.Name, http.StatusServiceUnavailable)
			r.after(c.from)
			pass(time.Hour)
			r.after(c.to)
			r.Hook(nil)
			if pass(time.Minute); len(r.Objects(things)) != c.left {
				t.Errorf("%s: %d are left", c.what, len(r.Objects(things)))
			}
		})
	}
}

func TestAHaltLastsToItsLastObject(t *testing.T) {
	t.Parallel()
	hourOld(t, "7d", func(r *running) {
		r.after("7m, maxNewlyOverdue: 2")
		r.after("6m, maxNewlyOverdue: 2")
		for i := range 3 {
			r.Put(things, "{metadata: {namespace: a, name: '%d', labels: {tidemark.dev/keep: 'true'}}}", i)
			pass(time.Minute)
		}
		r.Put(things, "{metadata: {namespace: a, name: new, annotations: {tidemark.dev/ttl: 0s}}}")
		pass(time.Minute)
		r.sent("")
		r.Delete(things, "a", "3")
		pass(time.Minute)
		r.sent("new")
	})
}

func TestAHaltEndsHoweverItsObjectsStopBeingOverdue(t *testing.T) {
	t.Parallel()
	for what, rescue := range map[string]func(*running){
		"the namespace is relabelled": func(r *running) { r.tier("tin") },
		"keepLast spares the last": func(r *running) {
			for i := 1; i < 4; i++ {
				r.Delete(things, "a", strconv.Itoa(i))
			}
		},
		"they are extended": func(r *running) {
			r.CutWatches()
			for i := range 4 {
				r.Put(things, "{metadata: {namespace: a, name: '%d', annotations: {tidemark.dev/ttl: 7d}}}", i)
			}
		},
	} {
		hourOld(t, "7d", func(r *running) {
			r.after("7m, maxNewlyOverdue: 2, namespaceSelector: tier=gold, keepLast: {count: 1}")
			// Neither a gap in the view of namespaces nor a write is a rescue.
			r.refuseAll("watch", "namespaces", http.StatusForbidden)
			r.CutWatches()
			pass(time.Minute)
			r.thing("a", "3")
			r.Hook(nil)
			if pass(time.Minute); len(r.halts()) != 1 || r.halts()[0].Objects != 3 {
				t.Fatalf("got %+v, want a halt with 3", r.halts())
			}
			rescue(r)
			if pass(time.Minute); len(r.halts()) > 0 {
				t.Errorf("%s, and the halt stays", what)
			}
			r.sent("")
		})
	}
}

func TestAnEditOfAnotherRuleDoesNotEndAHaltThatWasPartlyRescued(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		const mistake = "name: a, THINGS, namespaces: [a], after: 1s, maxNewlyOverdue: 2"
		for i := range 4 {
			r.thing("a", strconv.Itoa(i))
		}
		r.load("name: a, THINGS, namespaces: [a], after: 1d")
		r.load(mistake)
		for i := range 2 {
			r.Put(things, "{metadata: {namespace: a, name: '%d', labels: {tidemark.dev/keep: 'true'}}}", i)
		}
		pass(time.Minute)
		r.load(mistake, "name: b, THINGS")
		pass(time.Minute)
		r.sent("")

		// The halt still ends with the last of its objects.
		r.Delete(things, "a", "2")
		r.Delete(things, "a", "3")
		r.thing("a", "new")
		pass(time.Minute)
		r.sent("new")
	})
}
