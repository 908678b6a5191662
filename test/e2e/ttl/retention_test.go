package ttl

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestTheNewestOfEachOwnerAndOutcomeOutliveTheRule(t *testing.T) {
	s := newScene(t)
	job := func(owner, name string, outcome rig.Outcome, hours int) *rig.Object {
		o := s.Patch(s.Create(rig.Job(s.ns, name)), "metadata: {ownerReferences: [{apiVersion: batch/v1, kind: CronJob, name: %s, uid: %[1]s, controller: true}]}", owner)
		return s.FinishJob(o, outcome, time.Now().Add(-time.Duration(hours)*time.Hour))
	}
	oldest, older, newest := job("a", "z", rig.Succeeded, 9), job("a", "y", rig.Succeeded, 8), job("a", "x", rig.Succeeded, 7)
	spared := []*rig.Object{newest, job("a", "failed", rig.Failed, 10), job("b", "other", rig.Succeeded, 10), s.Create(rig.Job(s.ns, "running"))}
	keys := "preset: job, HERE, after: 1h, keepLast: {count: 2, groupBy: owner}"
	config := s.config("name: failed, outcome: failed, "+keys, "name: rest, "+keys)
	d := s.start(config)
	s.WaitGone(oldest)
	d.WaitMetric(0, tracked)
	s.stillThere(append(spared, older)...)
	contains(t, s.Tidemark(config, "explain", "job/y", "-n", s.ns).OK(), "none, because keepLast spares the newest 2")

	spared = append(spared, job("a", "w", rig.Succeeded, 6))
	s.WaitGone(older)
	s.stillThere(spared...)
}

func TestTheNewestOfEachLabelValueOutliveTheRule(t *testing.T) {
	s := newScene(t)
	release := func(name, app string) *rig.Object { return s.Label(s.configMap(name), "app", app) }
	old, spared := release("web-1", "web"), []*rig.Object{release("web-2", "web"), release("api-1", "api"), s.configMap("unlabelled")}
	config := s.config("name: maps, MAPS, after: 0s, keepLast: {count: 1, groupBy: {label: app}}")
	if got, _ := s.plan(config); got != "web-1 due, api-1 held, unlabelled held, web-2 held" {
		t.Errorf("plan: %s", got)
	}
	s.run(config, "once").OK()
	s.WaitGone(old)
	s.stillThere(spared...)
}

func TestTheNoticeIsRaisedOnceAcrossARestart(t *testing.T) {
	s := newScene(t)
	soon, far := s.configMap("soon"), s.configMap("far", ttlKey, "3d")
	d := s.start(s.config("name: maps, MAPS, after: 1h, notifyBefore: 1d"))
	rig.Eventually(t, "the notice", func() bool { return len(s.Events(soon)) > 0 })
	d.Restart()
	rig.Eventually(t, "the second try to be refused", func() bool {
		requests := s.proxy.Requests(rig.Match{Verb: "create", Resource: "events"})
		return requests[len(requests)-1].Status == 409
	})
	events := s.Events(soon)
	if len(events) != 1 || len(s.Events(far)) != 0 || rig.Field(&events[0], "type") != "Warning" {
		t.Fatalf("events: %v", events)
	}
	contains(t, rig.Field(&events[0], "message"), rig.Timestamp(soon.GetCreationTimestamp().Add(time.Hour)), keepKey+"=true")
}

func TestOtherToolsKeysWorkUnedited(t *testing.T) {
	s := newScene(t)
	const controller = "k8s-ttl-controller.twin.sh/"
	due := []*rig.Object{
		s.configMap("janitor", "janitor/ttl", "1s"), s.configMap("expires", "janitor/expires", "2020-01-01T10:00"),
		s.configMap("controller", controller+"ttl", "1.5s"), s.configMap("ours-wins", "janitor/ttl", "9w", ttlKey, "0s"),
	}
	orphan := s.Label(s.configMap("kyverno", "cleanup.kyverno.io/propagation-policy", "Orphan"), "cleanup.kyverno.io/ttl", "2020-01-01")
	spared := []*rig.Object{
		s.configMap("zero", "janitor/ttl", "0s"), s.configMap("latest-wins", "janitor/ttl", "1s", controller+"ttl", "1.5d"),
		s.configMap("bad-refresh", controller+"ttl", "1s", controller+"refreshed-at", "today"),
		s.Label(s.configMap("years"), "cleanup.kyverno.io/ttl", "1y2d"),
	}
	d := s.start("compat: [kube-janitor, k8s-ttl-controller, kyverno]\n" + s.config("name: maps, MAPS"))
	s.WaitGone(due...)
	s.WaitFor(orphan, "to be orphaning", func(o *rig.Object) bool { return strings.Join(o.GetFinalizers(), "") == "orphan" })
	d.WaitMetric(2, invalid)
	d.WaitMetric(1, tracked)
	s.stillThere(spared...)
}

func TestARuleForEveryKind(t *testing.T) {
	t.Parallel()
	s, kind := sceneOn(t, rig.StartCluster(t, rig.ClusterOptions{})), newKind()
	expired := func(o *rig.Object) *rig.Object { return s.Annotate(o, ttlKey, "0s") }
	due := []*rig.Object{
		expired(s.configMap("a")),
		expired(s.Apply("{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: temporary}}")),
		expired(s.Apply("{apiVersion: v1, kind: Event, metadata: {name: a, namespace: %s}, involvedObject: {namespace: %[1]s}}", s.ns)),
	}
	withheld := expired(s.Create(rig.Ref("v1", "LimitRange", s.ns, "withheld")))
	spared := []*rig.Object{
		withheld, s.configMap("plain"), expired(rig.Ref("v1", "Namespace", "", s.ns)),
		expired(s.Apply("{apiVersion: v1, kind: Node, metadata: {name: a}}")),
		expired(s.Apply("{apiVersion: v1, kind: Secret, metadata: {name: excluded, namespace: %s}}", s.ns)),
		expired(s.Patch(s.configMap("child"), "metadata: {ownerReferences: [{apiVersion: v1, kind: Pod, name: a, uid: a, controller: true}]}")),
	}
	allow := s.proxy.Inject(rig.Match{Resource: "limitranges"}, rig.Fault{Status: 403})
	d := s.start(s.config("name: all, kind: '*', excludeKinds: [secrets, Sevrice], undo: 0s"))
	s.WaitGone(due...)
	d.WaitLog("excludeKinds names no kind", "did you mean Service?", "item=Sevrice")
	d.WaitLog("skips kinds", "kinds=limitranges")
	d.WaitMetric(1, "tidemark_ttl_skipped_kinds")
	d.WaitMetric(1, ready)
	d.WaitMetric(1, deleted, "kind=Event")

	spared = append(spared, expired(s.InstallCRD(kind)))
	s.WaitGone(expired(s.custom(kind, "a", "spec: {}")))
	s.stillThere(spared...)
	if count := s.proxy.Count(rig.Match{Group: "events.k8s.io", Resource: "events"}); count > 0 {
		t.Errorf("Events were also read through their second group, %d times", count)
	}
	for _, r := range s.proxy.Requests(rig.Match{Verb: "list"}) {
		contains(t, r.Header.Get("Accept"), "PartialObjectMetadataList")
	}

	allow()
	s.WaitGone(withheld)
	d.WaitMetric(0, "tidemark_ttl_skipped_kinds")
}
