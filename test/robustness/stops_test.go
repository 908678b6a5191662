package robustness

import (
	"fmt"
	"strings"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// One rule is paused and another halted before the first fault. Their objects are due all along, and no rule here has a safety key.
const (
	stoppedNamespace = "stopped"
	stoppedEach      = 12
	lateTTL          = 3 * time.Second
)

func (w *world) stoppedRules() string {
	after := "7d"
	if w.mistaken {
		after = "0s"
	}
	return fmt.Sprintf(`  - {name: %s, apiVersion: v1, kind: ServiceAccount, selector: rule=paused, after: 0s}
  - {name: %s, apiVersion: v1, kind: ServiceAccount, selector: rule=halted, after: %s, dryRun: %t}
  - {name: late, apiVersion: rbac.authorization.k8s.io/v1, kind: Role, selector: rule=late, after: %s}`,
		w.named("paused"), w.named("halted"), after, w.inDryRun, lateTTL)
}

// named is a stopped rule's present name.
func (w *world) named(rule string) string { return fmt.Sprint(rule, "-", w.renames) }

func (w *world) install() {
	for _, r := range w.replicas {
		r.Reload(w.config())
	}
	rig.Eventually(w.t, "the rules to be recorded", func() bool {
		rules := rig.Field(w.steady.Get(rig.ConfigMap(rig.SystemNamespace, "tidemark-state")), "data", "rules")
		return strings.Contains(rules, w.named("halted")) && strings.Contains(rules, "dryRun: true") == w.inDryRun
	})
}

// slip makes the edits that might seem to end a pause or a halt, and labels an object that is older than its TTL.
func (w *world) slip() {
	old := rig.Ref("rbac.authorization.k8s.io/v1", "Role", stoppedNamespace, rig.UniqueName("old"))
	old.SetLabels(map[string]string{"rule": "none"}) // The server keeps no managedFields for an object that is created empty.
	old = w.steady.Create(old)
	for _, w.inDryRun = range []bool{true, false} {
		w.install()
	}
	w.renames++
	w.install()
	rig.Until(w.t, w.checkStored)

	time.Sleep(time.Until(old.GetCreationTimestamp().Add(lateTTL + 2*time.Second)))
	labelled := time.Now()
	w.steady.WaitGone(w.steady.Label(old, "rule", "late"))
	if lived := time.Since(labelled); lived < lateTTL {
		w.t.Errorf("an object went %s after it was labelled", lived)
	}
}

func (w *world) status() string { return w.steady.Tidemark("", "status").Stdout }

func (w *world) pauseAndHalt() {
	w.steady.Create(rig.Ref("v1", "Namespace", "", stoppedNamespace))
	rig.Eventually(w.t, "the rules to be recorded", func() bool { return strings.Contains(w.status(), w.named("halted")) })
	w.steady.Tidemark("", "pause", "--rule="+w.named("paused")).OK()
	for _, r := range w.replicas {
		r.WaitMetric(1, "tidemark_paused")
	}
	for _, rule := range []string{"paused", "halted"} {
		for range stoppedEach {
			o := rig.Ref("v1", "ServiceAccount", stoppedNamespace, rig.UniqueName(rule))
			o.SetLabels(map[string]string{"rule": rule})
			w.steady.Create(o)
		}
	}
	leader, _ := w.roles()
	leader.WaitMetric(stoppedEach, "tidemark_ttl_tracked_objects", "rule="+w.named("halted"))
	w.mistaken = true
	w.install()
	rig.Until(w.t, w.checkStored)
}

func (w *world) checkStored() error {
	status := w.status()
	if !strings.Contains(status, w.named("paused")+" is paused") || !strings.Contains(status, w.named("halted")+" is halted") {
		return fmt.Errorf("the state lacks the pause or the halt:\n%s", status)
	}
	return nil
}

func (w *world) deleteState() {
	state := w.steady.Get(rig.ConfigMap(rig.SystemNamespace, "tidemark-state"))
	w.record(func(h *history) { h.ownDeletions[state.GetUID()] = true })
	w.steady.Delete(state)
	rig.Until(w.t, w.checkStored)
}

// checkStopsHeld shows that no fault has ended the pause or the halt, and that a person still can.
func (w *world) checkStopsHeld() {
	left := func() int { return len(w.steady.List("v1", "ServiceAccount", stoppedNamespace)) }
	if n := left(); n != 2*stoppedEach {
		w.t.Fatalf("%d objects were deleted in spite of a pause or a halt", 2*stoppedEach-n)
	}
	rig.Must(w.t, w.checkStored())
	w.steady.Tidemark("", "resume", "--rule="+w.named("paused")).OK()
	w.steady.Tidemark("", "approve", "--all").OK()
	rig.Eventually(w.t, "the stopped rules to go on", func() bool { return left() == 0 })
}
