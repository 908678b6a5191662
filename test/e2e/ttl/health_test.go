package ttl

import (
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func TestAKindIsPickedUpWhenItComesAndLetGoWhenItLeaves(t *testing.T) {
	s, kind := newScene(t), newKind()
	d := s.start(s.config("name: bids, apiVersion: "+kind.APIVersion+", kind: Bid, after: 1h", "name: maps, MAPS, after: 0s"))
	d.WaitLog("not ready", "rule=bids", "serves no kind Bid", "install its CRD")
	s.WaitGone(s.configMap("a"))
	if status, _ := d.Get("/-/ready"); status != http.StatusOK {
		t.Errorf("an absent kind made the replica unready: %d", status)
	}

	for range 2 {
		definition := s.InstallCRD(kind)
		s.custom(kind, "later", "spec: {}")
		s.WaitGone(s.custom(kind, "now", "metadata: {annotations: {tidemark.dev/ttl: 0s}}"))
		d.WaitMetric(1, ready, "rule=bids")
		d.WaitMetric(1, tracked, "rule=bids")

		s.Delete(definition)
		d.WaitMetric(0, ready, "rule=bids")
		rig.Eventually(t, "the kind's series and watch to end", func() bool {
			return !d.Metrics().Has(tracked, "rule=bids") && s.proxy.Watches(rig.Match{Resource: "bids"}) == 0
		})
		s.WaitGone(definition)
	}
}

func TestADeadAPIGroupStopsOnlyItsOwnRule(t *testing.T) {
	t.Parallel()
	s, kind := sceneOn(t, rig.StartCluster(t, rig.ClusterOptions{})), newKind()
	group := strings.TrimSuffix(kind.APIVersion, "/v1")
	dead := s.Apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.%s},
  spec: {group: %[1]s, version: v1, groupPriorityMinimum: 100, versionPriority: 1, service: {namespace: default, name: absent}}}`, group)
	s.WaitFor(dead, "to be found dead", func(o *rig.Object) bool { return rig.Condition(o, "Available") != nil })
	d := s.start(s.config("name: bids, apiVersion: "+kind.APIVersion+", kind: Bid, after: 0s", "name: maps, MAPS, after: 0s"))
	d.WaitLog("not ready", "rule=bids", "cannot discover "+kind.APIVersion, "kubectl get apiservices")
	s.WaitGone(s.configMap("a"))
	d.WaitMetric(0, ready, "rule=bids")

	s.Delete(dead)
	s.InstallCRD(kind)
	s.WaitGone(s.custom(kind, "a", "spec: {}"))
	d.WaitLog("recovered", "rule=bids")
}

func TestAWithheldVerbIsNamedAndHeals(t *testing.T) {
	t.Parallel()
	for verb, granted := range map[string]string{"list": "get, watch, delete", "watch": "get, list, delete", "delete": "get, list, watch"} {
		t.Run(verb, func(t *testing.T) {
			s := newScene(t)
			grant := func(verbs string) string {
				return "[{apiGroups: [''], resources: [configmaps], verbs: [" + verbs + "]}]"
			}
			user := s.User(grant(granted))
			d := s.Daemon(rig.DaemonOptions{Config: s.config("name: maps, MAPS, after: 0s"), Kubeconfig: user.Kubeconfig})
			d.WaitLog("not ready", "rule=maps", verb, "forbidden", "tidemark rbac")
			d.WaitMetric(0, ready)
			o := s.configMap("a")

			user.SetRules(grant(granted + ", " + verb))
			s.WaitGone(o)
			d.WaitMetric(1, ready)
		})
	}
}

func TestDeleteWithdrawnLaterIsNoticed(t *testing.T) {
	s := newScene(t)
	user := s.User("[{apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, delete]}]")
	d := s.Daemon(rig.DaemonOptions{Config: s.config("name: maps, MAPS, after: 0s"), Kubeconfig: user.Kubeconfig})
	s.WaitGone(s.configMap("a"))
	user.SetRules("[{apiGroups: [''], resources: [configmaps], verbs: [get, list, watch]}]")
	rig.Eventually(t, "a refusal", func() bool {
		s.configMap(rig.UniqueName("b"))
		return d.Metric(ready) == 0
	})
	d.WaitLog("not ready", "withholds the verb delete")
}

func TestAnUnreachableClusterGivesOneLineAndIsRetried(t *testing.T) {
	s := newScene(t)
	o := s.configMap("a")
	s.proxy.Down()
	d := s.start(s.config("name: maps, MAPS, after: 0s", "name: jobs, preset: job, HERE"))
	d.WaitMetricAtLeast(4, "tidemark_errors_total", "reason=discovery")
	lines := d.LogLines("level=ERROR")
	if len(lines) != 1 {
		t.Fatalf("want one error, got %q", lines)
	}
	contains(t, lines[0], "cannot reach the API server at "+s.proxy.URL, "retrying")
	s.proxy.Up()
	s.WaitGone(o)
	d.WaitMetric(2, ready)
}

func TestAWarningThatCannotBeRaisedIsCountedAndStopsNothing(t *testing.T) {
	s := newScene(t)
	s.configMaps(2)
	s.proxy.Inject(rig.Match{Resource: "events"}, rig.Fault{Status: 403})
	d := s.start(s.config("name: maps, MAPS, after: 1h, notifyBefore: 1h"))
	d.WaitMetric(2, "tidemark_errors_total", "reason=event")
	if lines := d.LogLines("Cannot raise Events", "tidemark rbac"); len(lines) != 1 {
		t.Errorf("want one line, got %q", lines)
	}
	s.WaitGone(s.configMap("due", ttlKey, "0s"))
}

func TestSIGTERMDoesNotWaitForAServerThatHangs(t *testing.T) {
	t.Parallel()
	for _, verb := range []string{"list", "watch", "delete"} {
		t.Run(verb, func(t *testing.T) {
			s := newScene(t)
			s.configMap("a")
			gate := s.proxy.Hold(rig.Match{Verb: verb})
			d := s.start(s.config("name: maps, MAPS, after: 0s"))
			gate.Wait()
			if status, _ := d.Get("/-/healthy"); status != http.StatusOK || d.Stop() != 0 {
				t.Errorf("/-/healthy gave %d, or the exit code was not 0", status)
			}
		})
	}
}
