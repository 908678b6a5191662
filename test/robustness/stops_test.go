package robustness

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// Before the first fault one rule is paused, and slips halt others: a TTL rule, an ExpiryRule, a rule whose clocks start together,
// an external and archive.keep. Their objects are due all along, and no rule here has a safety key.
const (
	stoppedNamespace = "stopped"
	stoppedEach      = 12
	lateTTL          = 3 * time.Second
	rbacAPI          = "rbac.authorization.k8s.io/v1"
)

func (w *world) stoppedRules() string {
	after := "7d"
	if w.mistaken {
		after = "0s"
	}
	return fmt.Sprintf(`  - {name: %s, apiVersion: v1, kind: ServiceAccount, selector: rule=paused, after: 0s}
  - {name: %s, apiVersion: v1, kind: ServiceAccount, selector: rule=halted, after: %s, dryRun: %t}
  - {name: late, apiVersion: %[6]s, kind: Role, selector: rule=late, after: %[5]s}
  - {name: matched, apiVersion: %[6]s, kind: Role, selector: rule=matched, since: matched, after: 1s}
  - {name: tenants, apiVersion: %[6]s, kind: Role, selector: rule=tenants, after: 1s, delegate: {minAfter: 1s, maxAfter: 30d}}`,
		w.named("paused"), w.named("halted"), after, w.inDryRun, lateTTL, rbacAPI)
}

func (w *world) archiveKeep() string {
	if w.mistaken {
		return "1s"
	}
	return "30d"
}

// handMade is a folder that never had an owner, under the root of an external that nobody has approved.
func (w *world) handMade() string { return filepath.Join(w.backups, stoppedNamespace, "2026-12") }

func (w *world) fill(apiVersion, kind, namespace, rule string) {
	for range stoppedEach {
		o := rig.Ref(apiVersion, kind, namespace, rig.UniqueName(rule))
		o.SetLabels(map[string]string{"rule": rule})
		w.stopped = append(w.stopped, w.steady.Create(o))
	}
}

// settleTenant returns an ExpiryRule that keeps some objects past the admin's TTL.
func (w *world) settleTenant() *rig.Object {
	namespace := w.steady.Create(rig.Ref("v1", "Namespace", "", rig.UniqueName("team"))).GetName()
	rule := w.steady.Apply("{apiVersion: tidemark.dev/v1alpha1, kind: ExpiryRule, metadata: {namespace: %s, name: ci}, spec: {kind: Role, after: 2d}}", namespace)
	w.steady.WaitFor(rule, "to be ready", func(o *rig.Object) bool { return rig.IsTrue(o, "Ready") })
	w.fill(rbacAPI, "Role", namespace, "tenants")
	overdue := time.Now().Add(2 * time.Second)
	w.steady.WaitFor(rule, "to be noted, and to keep its objects", func(o *rig.Object) bool {
		notes := rig.Field(w.steady.Get(rig.ConfigMap(rig.SystemNamespace, "tidemark-state")), "data", "expiryRules")
		return rig.Field(o, "status", "tracked") == fmt.Sprint(stoppedEach) && strings.Contains(notes, namespace) && time.Now().After(overdue)
	})
	return rule
}

func (w *world) deleteExpiryRule(leader *replica) {
	rule := w.settleTenant()
	w.steady.Delete(rule)
	w.replace(leader, syscall.SIGKILL)
	w.waiting = append(w.waiting, "ExpiryRule "+rule.GetNamespace()+"/")
	rig.Until(w.t, w.checkStored)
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
	old := rig.Ref(rbacAPI, "Role", stoppedNamespace, rig.UniqueName("old"))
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
	w.fill("v1", "ServiceAccount", stoppedNamespace, "paused")
	w.fill("v1", "ServiceAccount", stoppedNamespace, "halted")
	w.fill(rbacAPI, "Role", stoppedNamespace, "matched")
	tenant := w.steady.Patch(w.settleTenant(), "spec: {after: 1s}")
	w.waiting = []string{"rule matched", "rule backups", "rule archive:keep", "ExpiryRule " + tenant.GetNamespace() + "/ci"}
	leader, _ := w.roles()
	leader.WaitMetric(stoppedEach, "tidemark_ttl_tracked_objects", "rule="+w.named("halted"))
	w.mistaken = true
	w.install()
	rig.Until(w.t, w.checkStored)
}

func (w *world) checkStored() error {
	status := w.status()
	for _, stop := range append([]string{w.named("paused") + " is paused", w.named("halted") + " is halted"}, w.waiting...) {
		if !strings.Contains(status, stop) {
			return fmt.Errorf("the state lacks %q:\n%s", stop, status)
		}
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
	left := func() (n int) {
		for _, o := range w.stopped {
			if w.steady.Exists(o) {
				n++
			}
		}
		if _, err := os.Stat(w.handMade()); err == nil {
			n++
		}
		return n
	}
	if lost := len(w.stopped) + 1 - left(); lost > 0 {
		w.t.Fatalf("%d objects were deleted in spite of a pause or a halt", lost)
	}
	rig.Must(w.t, w.checkStored())
	w.steady.Tidemark("", "resume", "--rule="+w.named("paused")).OK()
	w.steady.Tidemark("", "approve", "--all").OK()
	rig.Eventually(w.t, "the stopped rules to go on", func() bool { return left() == 0 })
}
