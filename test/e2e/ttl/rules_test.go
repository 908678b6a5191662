package ttl

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/test/rig"
)

func TestAJobGoesAtItsDeadlineByOneGuardedRequest(t *testing.T) {
	s := newScene(t)
	d := s.start(s.config("name: failed, preset: job, HERE, outcome: failed, after: 7d", "name: jobs, preset: job, HERE, after: 3s, propagation: Foreground"))
	d.WaitMetric(2, ready)
	d.WaitMetric(0, deleted, "rule=jobs", "kind=Job")
	failed, running := s.job("failed", rig.Failed, time.Hour), s.Create(rig.Job(s.ns, "running"))
	done := s.job("done", rig.Succeeded, 0)
	finished, err := time.Parse(time.RFC3339, rig.Field(done, "status", "completionTime"))
	rig.Must(t, err)
	deadline := finished.Add(3 * time.Second)

	d.WaitMetric(1, deleted, "rule=jobs", "kind=Job")
	requests := s.proxy.Requests(rig.Match{Name: "done"})
	if len(requests) != 1 || requests[0].Verb != "delete" || requests[0].At.Before(deadline) {
		t.Fatalf("want one DELETE from %v on, got %+v", deadline, requests)
	}
	var options metav1.DeleteOptions
	rig.Must(t, json.Unmarshal(requests[0].Body, &options))
	if *options.Preconditions.UID != done.GetUID() || *options.Preconditions.ResourceVersion != done.GetResourceVersion() || *options.PropagationPolicy != "Foreground" {
		t.Errorf("options: %s", requests[0].Body)
	}
	if lines := d.LogLines("Deleted", "rule=jobs", "object="+s.ns+"/done", "deadline="+rig.Timestamp(deadline)); len(lines) != 1 {
		t.Errorf("want one log line, got %q", lines)
	}
	if lists := s.proxy.Count(rig.Match{Verb: "list", Resource: "jobs"}); lists != 1 {
		t.Errorf("two rules on one kind took %d lists", lists)
	}
	s.stillThere(failed, running)
	d.WaitMetric(1, tracked)
	d.WaitMetric(1, "tidemark_ttl_lateness_seconds_count")
	d.WaitMetricAtLeast(float64(deadline.Unix()), "tidemark_ttl_last_deletion_timestamp_seconds", "rule=jobs")

	var report struct {
		TTL struct {
			SampledAt             time.Time
			Tracked, DeletedTotal int
			Deleted               []struct {
				Kind   string
				Count  int
				LastAt time.Time
			}
		}
	}
	d.Report(&report)
	if r := report.TTL; r.Tracked != 1 || r.DeletedTotal != 1 || len(r.Deleted) != 1 || r.Deleted[0].Kind != "Job" || r.Deleted[0].Count != 1 ||
		r.Deleted[0].LastAt.Before(deadline) || r.SampledAt.Before(deadline) {
		t.Errorf("report: %+v", r)
	}
	if code := d.Stop(); code != 0 {
		t.Errorf("SIGTERM gave exit code %d", code)
	}
}

func TestRulesWorkOnAnyKindWithAnyClock(t *testing.T) {
	s := newScene(t)
	bid, global := newKind(), newKind()
	global.ClusterScoped = true
	s.InstallCRD(bid)
	s.InstallCRD(global)
	kind := "apiVersion: " + bid.APIVersion + ", kind: bids, "
	past, hour := stamp(-2*time.Hour), time.Now().UTC().Add(-3*time.Hour).Format("2006-01-02.15")
	due := []*rig.Object{
		s.custom(bid, "condition", "metadata: {labels: {by: condition}}, spec: {ttl: 60}, status: {conditions: [{type: Open, status: 'False', lastTransitionTime: "+past+"}]}"),
		s.custom(bid, "field", "spec: {by: field}, status: {at: "+past+"}"),
		s.custom(bid, "label", "metadata: {labels: {done: '"+hour+"'}}"),
		s.custom(bid, "annotation", "metadata: {labels: {by: annotation}, annotations: {done: "+past+"}}"),
		s.custom(bid, "cel", "metadata: {labels: {by: cel}}, status: {at: "+past+"}"),
		s.custom(bid, "capped", "metadata: {labels: {by: cel}, annotations: {tidemark.dev/ttl: forever}}, status: {at: "+past+"}"),
		s.custom(global, "global", "metadata: {annotations: {tidemark.dev/expires: "+past+"}}"),
	}
	spared := []*rig.Object{
		s.custom(bid, "open", "metadata: {labels: {by: condition}}, spec: {ttl: 0}"),
		s.custom(bid, "renewed", "metadata: {annotations: {tidemark.dev/renewed-at: "+stamp(0)+"}}, spec: {by: field}, status: {at: "+past+"}"),
		s.custom(bid, "kept", "metadata: {labels: {tidemark.dev/keep: 'yes'}}, spec: {by: field}, status: {at: "+past+"}"),
		s.custom(bid, "unmatched", "metadata: {annotations: {tidemark.dev/ttl: 0s}}"),
		s.custom(global, "plain", "spec: {}"),
	}
	d := s.start(s.config(
		"name: condition, "+kind+"selector: by=condition, since: {conditions: [Open=False]}, afterField: .spec.ttl",
		"name: field, "+kind+`when: "object.?spec.by.orValue('') == 'field'", since: {field: .status.at}, after: 1h`,
		"name: label, "+kind+"selector: done, since: {label: done, layout: '2006-01-02.15'}, after: 1h",
		"name: annotation, "+kind+"selector: by=annotation, since: {annotation: done}, after: 1h",
		"name: cel, "+kind+"selector: by=cel, since: {cel: object.status.at}, after: 1h, maxAfter: 90m",
		"name: global, apiVersion: "+global.APIVersion+", kind: bid",
	), "--collector.namespaces")
	s.WaitGone(due...)
	d.WaitMetric(1, tracked)
	d.WaitMetric(1, "tidemark_ttl_namespace_tracked_objects", "namespace="+s.ns)
	s.stillThere(spared...)

	for _, r := range s.proxy.Requests(rig.Match{Resource: "bids"}) {
		metadataOnly := strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata")
		if (r.Verb == "list" || r.Verb == "watch") && metadataOnly != strings.HasPrefix(global.APIVersion, r.Group) {
			t.Errorf("%s %s asked for %s", r.Verb, r.Path, r.Header.Get("Accept"))
		}
	}
}

func TestPresetsDeleteWhatHasEndedWithTheirOutcome(t *testing.T) {
	s := newScene(t)
	past := stamp(-time.Hour)
	tekton := func(status string) string {
		return "completionTime: " + past + ", conditions: [{type: Succeeded, status: '" + status + "', lastTransitionTime: " + past + "}]"
	}
	var rules []string
	var due, spared []*rig.Object
	for _, p := range []struct{ preset, apiVersion, kind, failed, succeeded string }{
		{"argo-workflow", "argoproj.io/v1alpha1", "Workflow", "phase: Error, finishedAt: " + past, "phase: Succeeded, finishedAt: " + past},
		{"tekton-pipelinerun", "tekton.dev/v1", "PipelineRun", tekton("False"), tekton("True")},
		{"tekton-taskrun", "tekton.dev/v1", "TaskRun", tekton("False"), tekton("True")},
		{"spark-application", "sparkoperator.k8s.io/v1beta2", "SparkApplication", "applicationState: {state: FAILED}, terminationTime: " + past, "applicationState: {state: COMPLETED}, terminationTime: " + past},
	} {
		kind := rig.CRD{APIVersion: p.apiVersion, Kind: p.kind}
		group, version, _ := strings.Cut(p.apiVersion, "/")
		s.Apply(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %s.%s, annotations: {api-approved.kubernetes.io: unapproved}},
  spec: {group: %[2]s, names: {plural: %[1]s, kind: %[3]s}, scope: Namespaced, versions: [{name: %[4]s, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(p.kind)+"s", group, p.kind, version)
		rules = append(rules, "name: "+p.preset+", preset: "+p.preset+", HERE, outcome: failed, after: 1m")
		due = append(due, s.custom(kind, "failed", "status: {"+p.failed+"}"))
		spared = append(spared, s.custom(kind, "succeeded", "status: {"+p.succeeded+"}"), s.custom(kind, "new", "spec: {}"))
	}
	due = append(due, s.SetStatus(s.Create(rig.Pod(s.ns, "evicted")), "{phase: Failed, reason: Evicted}"))
	spared = append(spared, s.SetStatus(s.Create(rig.Pod(s.ns, "running")), "{phase: Running}"))

	d := s.start(s.config(append(rules, "name: pod, preset: pod, HERE, after: 0s")...))
	s.WaitGone(due...)
	d.WaitMetric(0, tracked)
	s.stillThere(spared...)
}

func TestProtectedNamespacesAndTheirObjectsAreNeverTouched(t *testing.T) {
	s := newScene(t)
	mark := "test=" + s.ns
	protected, own, doomed := s.Namespace(mark), s.Namespace(mark), s.Namespace(mark)
	var spared []*rig.Object
	for _, ns := range []string{protected, own} {
		spared = append(spared, rig.Ref("v1", "Namespace", "", ns), s.Label(s.Create(rig.ConfigMap(ns, "a")), "test", s.ns))
	}
	due := s.Label(s.configMap("a"), "test", s.ns)
	d := s.start("protectedNamespaces: ['"+protected+"*']\n"+s.config(
		"name: namespaces, apiVersion: v1, kind: Namespace, selector: "+mark+", after: 0s",
		"name: maps, apiVersion: v1, kind: cm, selector: "+mark+", after: 0s"), "--namespace="+own)
	s.WaitGone(due)
	s.Approve("namespaces", "--namespace="+own)
	d.WaitMetric(1, "tidemark_ttl_terminating_objects", "kind=Namespace")
	d.WaitMetric(0, tracked)
	s.stillThere(spared...)
	s.FinalizeNamespace(doomed)
	d.WaitMetric(0, "tidemark_ttl_terminating_objects")
}

func TestARelabelledNamespaceMovesItsObjectsToAnotherRule(t *testing.T) {
	s := newScene(t)
	namespace := s.Label(rig.Ref("v1", "Namespace", "", s.ns), "tier", "gold")
	o := s.configMap("a")
	heal := s.proxy.Inject(rig.Match{Verb: "list", Resource: "namespaces"}, rig.Fault{Status: 500})
	d := s.start(s.config("name: gold, MAPS, namespaceSelector: tier=gold, after: 1h", "name: rest, MAPS, after: 0s"))
	d.WaitLog("not ready", "rule=rest", "cannot list namespaces")
	heal()
	d.WaitMetric(1, tracked, "rule=gold")
	s.stillThere(o)

	s.Label(namespace, "tier", "tin")
	s.WaitGone(o)
	if lists := s.proxy.Count(rig.Match{Verb: "list", Resource: "configmaps"}); lists != 1 {
		t.Errorf("it took %d lists", lists)
	}
}

func TestABadValueKeepsTheObjectAndRaisesOneEvent(t *testing.T) {
	s := newScene(t)
	bad := s.configMap("bad", ttlKey, "1M")
	d := s.start(s.config("name: maps, MAPS, after: 0s"))
	d.WaitMetric(1, invalid)
	rig.Eventually(t, "the Event", func() bool { return len(s.Events(bad)) > 0 })
	s.Label(bad, "touched", "yes")
	d.Restart()
	rig.Eventually(t, "the second try", func() bool {
		requests := s.proxy.Requests(rig.Match{Verb: "create", Resource: "events"})
		return len(requests) > 1 && requests[len(requests)-1].Status != 0
	})
	events := s.Events(bad)
	if len(events) != 1 || rig.Field(&events[0], "type") != "Warning" {
		t.Fatalf("events: %v", events)
	}
	contains(t, rig.Field(&events[0], "message"), `tidemark.dev/ttl is "1M"`, "write m for minutes")
	s.stillThere(bad)

	s.Annotate(bad, ttlKey, "0s")
	s.WaitGone(bad)
	d.WaitMetric(0, invalid)
}

func TestADryRunWritesNothing(t *testing.T) {
	s := newScene(t)
	due, bad := s.configMap("due"), s.configMap("bad", ttlKey, "junk")
	for _, d := range []func() *rig.Daemon{
		func() *rig.Daemon {
			return s.start(s.config("name: maps, MAPS, after: 0s"), "--dry-run", "--leader-elect")
		},
		func() *rig.Daemon { return s.start(s.config("name: maps, MAPS, after: 0s, dryRun: true")) },
	} {
		if writes := s.proxy.Requests(rig.Match{Writes: true}); len(writes) > 0 {
			t.Errorf("--dry-run wrote: %+v", writes)
		}
		d := d()
		d.WaitLog("Would delete", "rule=maps", s.ns+"/due")
		d.WaitMetric(1, overdue)
		d.WaitMetric(1, "tidemark_ttl_dry_run")
		d.WaitMetric(0, deleted)
		d.Stop()
	}
	s.stillThere(due, bad)
}

func TestWithoutAConfigOnlyAnnotatedObjectsGo(t *testing.T) {
	t.Parallel()
	s := sceneOn(t, rig.StartCluster(t, rig.ClusterOptions{}))
	owner := s.configMap("owner")
	own := func(o *rig.Object) *rig.Object {
		return s.Patch(o, "metadata: {annotations: {%s: 0s}, ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: owner, uid: %q, controller: true}]}", ttlKey, owner.GetUID())
	}
	due := []*rig.Object{s.configMap("due", ttlKey, "0s"), s.Annotate(s.Create(rig.Pod(s.ns, "bare")), ttlKey, "0s"), own(s.job("child", rig.Succeeded, time.Hour))}
	spared := []*rig.Object{
		owner, own(s.Create(rig.Pod(s.ns, "child"))), s.job("plain", rig.Succeeded, time.Hour),
		s.Annotate(s.Create(rig.Job(s.ns, "running")), ttlKey, "0s"), s.Annotate(s.Create(rig.ConfigMap("kube-system", "a")), ttlKey, "0s"),
	}
	d := s.start("")
	s.WaitGone(due...)
	d.WaitMetric(6, ready)
	d.WaitMetric(0, tracked)
	s.stillThere(spared...)
}

func TestAChangedObjectLeavesTheSchedule(t *testing.T) {
	s, kind := newScene(t), newKind()
	s.InstallCRD(kind)
	d := s.start(s.config("name: bids, apiVersion: " + kind.APIVersion + ", kind: Bid, since: {field: .status.at}, after: 1h"))
	for name, change := range map[string]func(*rig.Object){
		"retried":     func(o *rig.Object) { s.Patch(o, "status: null") },
		"extended":    func(o *rig.Object) { s.Annotate(o, ttlKey, "forever") },
		"kept":        func(o *rig.Object) { s.Label(o, keepKey, "") },
		"recreated":   func(o *rig.Object) { s.Delete(o); s.custom(kind, o.GetName(), "spec: {}") },
		"terminating": func(o *rig.Object) { s.Delete(s.Patch(o, "metadata: {finalizers: [example.org/hold]}")) },
	} {
		o := s.custom(kind, name, "status: {at: "+stamp(0)+"}")
		d.WaitMetric(1, tracked)
		change(o)
		d.WaitMetric(0, tracked)
	}
}

func TestWhatCannotBeJudgedIsKeptFromLaterRules(t *testing.T) {
	s := newScene(t)
	costly := s.Patch(s.configMap("costly"), "data: {a: %s}", strings.Repeat("x", 1000))
	spared := []*rig.Object{costly, s.configMap("no-data"), s.Patch(s.configMap("typo", "tidemark.dev/kep", "true"), "data: {a: b}")}
	due := s.Patch(s.configMap("due", ttlKey, "9d"), "data: {a: b}")
	d := s.start(s.config(`name: first, MAPS, when: "!object.data.a.split('').all(x, object.data.a.split('').all(y, x == y))"`,
		"name: rest, MAPS, after: 0s, overrides: false, excludeNamespaces: [kube-*]"))
	s.WaitGone(due)
	d.WaitMetric(3, invalid)
	d.WaitLog("Keeping", "costly", "cost limit")
	s.stillThere(spared...)
}
