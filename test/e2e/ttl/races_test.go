package ttl

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

func TestAChangeWhileTheDeleteIsUnderWayWins(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*scene, *rig.Object){
		"extended": func(s *scene, o *rig.Object) { s.Annotate(o, ttlKey, "30d") },
		"kept":     func(s *scene, o *rig.Object) { s.Label(o, keepKey, "true") },
		"retried":  func(s *scene, o *rig.Object) { s.Patch(o, "status: null") },
		"recreated": func(s *scene, o *rig.Object) {
			s.Delete(o)
			s.custom(rig.CRD{APIVersion: o.GetAPIVersion(), Kind: o.GetKind()}, o.GetName(), "spec: {}")
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, kind := newScene(t), newKind()
			s.InstallCRD(kind)
			o := s.custom(kind, "a", "status: {at: "+stamp(-time.Hour)+"}")
			// With the watch stalled, only the preconditions and the second look can save it.
			s.proxy.StallWatches(rig.Match{})
			gate := s.proxy.Hold(deletes)
			d := s.start(s.config("name: bids, apiVersion: " + kind.APIVersion + ", kind: Bid, since: {field: .status.at}, after: 1m"))
			gate.Wait()
			change(s, o)
			gate.Release()

			d.WaitMetric(0, overdue)
			s.stillThere(o)
			if requests := s.proxy.Requests(deletes); len(requests) != 1 || requests[0].Status != 409 || d.Metric(deleted) != 0 {
				t.Errorf("want one conflict, got %+v", requests)
			}
		})
	}
}

func TestAHarmlessChangeMeansLookingAgainAndThenDeleting(t *testing.T) {
	s := newScene(t)
	o := s.configMap("a")
	s.proxy.StallWatches(rig.Match{})
	gate := s.proxy.Hold(deletes)
	d := s.start(s.config("name: maps, MAPS, after: 0s"))
	gate.Wait()
	s.Label(o, "touched", "yes")
	gate.Release()
	s.WaitGone(o)
	d.WaitMetric(1, deleted)
	d.WaitMetric(0, tracked)
}

func TestATerminatingObjectIsLeftToItsFinalizers(t *testing.T) {
	s := newScene(t)
	hold := func(name string) *rig.Object {
		return s.Patch(s.configMap(name), "metadata: {finalizers: [example.org/hold]}")
	}
	early, ours := hold("early"), hold("ours")
	s.Delete(early)
	// The reply is lost and the watch is stalled, so the daemon cannot know that its DELETE landed.
	resume := s.proxy.StallWatches(rig.Match{})
	s.proxy.InjectN(1, deletes, rig.Fault{LoseReply: true})
	d := s.start(s.config("name: maps, MAPS, after: 0s"))
	d.WaitMetric(2, "tidemark_ttl_terminating_objects")
	resume()
	s.Label(ours, "touched", "yes")
	s.WaitGone(s.configMap("sentinel"))

	if writes := s.proxy.Count(rig.Match{Name: "ours", Writes: true}) + s.proxy.Count(rig.Match{Name: "early"}); writes != 1 {
		t.Errorf("%d requests, want the one DELETE", writes)
	}
	if len(s.Get(ours).GetFinalizers()) != 1 {
		t.Error("the finalizer is gone")
	}
}

func TestRetryAfterIsObeyedAndErrorsBackOff(t *testing.T) {
	s := newScene(t)
	o := s.configMap("a")
	s.proxy.InjectN(1, deletes, rig.Fault{Status: 429, RetryAfter: 2})
	s.proxy.InjectN(2, deletes, rig.Fault{Status: 500})
	d := s.start(s.config("name: maps, MAPS, after: 0s"))
	s.WaitGone(o)
	requests := s.proxy.Requests(deletes)
	if len(requests) != 4 {
		t.Fatalf("%d requests", len(requests))
	}
	for i, r := range requests[:3] {
		least := 200 * time.Millisecond << i
		if r.Status == 429 {
			least = 2 * time.Second
		}
		if pause := requests[i+1].At.Sub(r.At); pause < least {
			t.Errorf("after %d the pause was %v, want %v", r.Status, pause, least)
		}
	}
	d.WaitMetric(3, "tidemark_errors_total", "reason=delete")
}

func TestAnObjectThatCannotBeDeletedStopsNoOther(t *testing.T) {
	s := newScene(t)
	stuck := s.configMap("stuck")
	heal := s.proxy.Inject(rig.Match{Verb: "delete", Name: "stuck"}, rig.Fault{Status: 500})
	d := s.start(s.config("name: maps, MAPS, after: 0s"))
	d.WaitLog("Cannot delete", "stuck")
	s.WaitGone(s.configMaps(5)...)
	d.WaitMetric(1, ready)
	d.WaitMetric(1, overdue)
	heal()
	s.WaitGone(stuck)
}

func TestTheDeleteRateHolds(t *testing.T) {
	s := newScene(t)
	all := s.configMaps(15)
	s.start(s.config("name: maps, MAPS, after: 0s, maxNewlyOverdue: 15"), "--delete.rate=5")
	s.WaitGone(all...)
	// A burst of five, and ten more at five a second.
	if took := s.proxy.Requests(deletes)[14].At.Sub(s.proxy.Requests(rig.Match{Verb: "list"})[0].At); took < 2*time.Second {
		t.Errorf("15 deletions took %v", took)
	}
}

func TestWhatABrokenWatchMissedIsFoundAgain(t *testing.T) {
	s := newScene(t)
	removed := s.configMap("removed", ttlKey, "1h")
	d := s.start(s.config("name: maps, MAPS"))
	d.WaitMetric(1, tracked)
	watching := func() bool { return s.proxy.Watches(rig.Match{}) == 1 }
	rig.Eventually(t, "the watch", watching)
	s.proxy.CutWatches(rig.Match{})
	s.WaitGone(s.configMap("after-a-cut", ttlKey, "0s"))

	rig.Eventually(t, "the watch", watching)
	s.proxy.StallWatches(rig.Match{})
	s.Delete(removed)
	missed := s.configMap("missed", ttlKey, "0s")
	s.proxy.ExpireWatches(rig.Match{})
	s.WaitGone(missed)
	d.WaitMetric(0, tracked)
}

func TestAClockAheadOfTheServersDeletesNothingEarly(t *testing.T) {
	s := newScene(t)
	const lead = 5 * time.Second
	s.proxy.ShiftDate(-lead)
	d := s.start(s.config("name: maps, MAPS, after: 0s"))
	d.WaitMetricAtLeast(3, "tidemark_clock_skew_seconds")
	d.WaitLog("clock is ahead")
	o := s.configMap("a")
	s.WaitGone(o)
	if serverTime := s.proxy.Requests(deletes)[0].At.Add(-lead); serverTime.Before(o.GetCreationTimestamp().Time) {
		t.Errorf("deleted at %v by the server's clock, before %v", serverTime, o.GetCreationTimestamp())
	}
}

func TestWhatChangedAroundAnObjectDuringAnOutageSavesIt(t *testing.T) {
	t.Parallel()
	for resource, change := range map[string]func(s *scene, newer *rig.Object){
		"namespaces": func(s *scene, _ *rig.Object) { s.Label(rig.Ref("v1", "Namespace", "", s.ns), "tier", "gold") },
		"configmaps": func(s *scene, newer *rig.Object) { s.Delete(newer) },
	} {
		t.Run(resource, func(t *testing.T) {
			s, watch := newScene(t), rig.Match{Verb: "watch", Resource: resource}
			older, newer := s.configMap("a"), s.configMap("b")
			// The older one is due all along, and stays only because its deletion fails.
			allow := s.proxy.Inject(deletes, rig.Fault{Status: 429})
			d := s.start(s.config("name: maps, MAPS, namespaceSelector: tier!=gold, after: 0s, keepLast: {count: 1}"))
			d.WaitMetric(1, overdue)
			rig.Eventually(t, "the watch", func() bool { return s.proxy.Watches(watch) == 1 })
			heal := s.proxy.Inject(watch, rig.Fault{Status: 500})
			s.proxy.CutWatches(watch)
			d.WaitLog("not ready", "cannot watch "+resource)

			change(s, newer)
			// The new watch opens, and is slow to bring what the old one missed.
			s.proxy.StallWatches(watch)
			heal()
			d.WaitLog("recovered")
			allow()
			d.WaitMetric(0, tracked)
			s.stillThere(older)
		})
	}
}
