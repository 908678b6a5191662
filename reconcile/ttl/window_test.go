package ttl

import (
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
)

const mornings = `window: {hours: "09:00-10:00"}`

func passUntil(sinceMidnight time.Duration) { pass(time.Until(midnight.Add(sinceMidnight))) }

func TestAWindowMovesTheDeadlineForPlanExplainForecastAndDeletion(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.thing("a", "x")
		c := r.loadConfig("ttl: [{name: r, THINGS, after: 1h, " + mornings + "}]")
		passUntil(9*time.Hour - time.Microsecond)
		r.sent("")

		const why = "1h from its creation, by the rule, then the rule's window"
		key, want := kube.Key{Namespace: "a", Name: "x"}, midnight.Add(9*time.Hour)
		items, err := Plan(r.t.Context(), r.previewOptions(), c, &plan.Statistics{Seen: func() {}})
		if err != nil || len(items) != 1 || items[0].State != plan.Scheduled || !items[0].Deadline.Equal(want) || items[0].Reason != why {
			t.Errorf("the plan is %+v, %v", items, err)
		}
		if x, err := Explain(r.t.Context(), r.previewOptions(), c, kube.Served{Resource: things}, key); !x.Deadline.Equal(want) || x.Reason != why {
			t.Errorf("explain says %+v, %v", x, err)
		}
		if got, _ := r.engine.Deadline(things, key); !got.Equal(want) || TakeSnapshot([]*Engine{r.engine}, false).Counts[0].Overdue != 0 {
			t.Errorf("the forecast has %s, or it counts as overdue", got)
		}
		pass(time.Microsecond)
		r.sent("x")
	})
}

func TestADeletionWhoseTurnComesAfterTheWindowWaitsForTheNext(t *testing.T) {
	t.Parallel()
	withArchive(t, func(a archiving) {
		a.on("get", things, func() int {
			time.Sleep(min(time.Until(midnight.Add(10*time.Hour)), 10*time.Second))
			return 0
		})
		a.thing("a", "x")
		a.load("name: r, THINGS, after: 9h59m55s, " + mornings)
		passUntil(33*time.Hour - time.Second)
		if a.sent(""); a.Count("get", things.Name) == 0 {
			t.Error("no attempt began in the first window")
		}
		pass(time.Second)
		a.sent("x")
	})
}

func TestAFreezeThatIsAddedHoldsAndOneThatIsLiftedHaltsNothing(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		const rules = "ttl: [{name: r, THINGS, after: 1h, maxNewlyOverdue: 0}]"
		r.thing("a", "x")
		r.loadConfig(rules)
		r.loadConfig(rules + "\nfreezes: [{from: 2026-03-01 00:30, until: 2026-03-09}]")
		pass(3 * time.Hour)
		r.sent("")
		r.loadConfig(rules)
		r.sent("x")
	})
}

func TestAMistakeThatIsMadeWhileTheWindowIsClosedHalts(t *testing.T) {
	t.Parallel()
	withEngine(t, func(r *running) {
		r.thing("a", "x")
		r.thing("a", "y")
		r.load("name: r, THINGS, after: 7d, maxNewlyOverdue: 1, " + mornings)
		pass(time.Hour)
		r.load("name: r, THINGS, after: 7m, maxNewlyOverdue: 1, " + mornings)
		passUntil(10 * time.Hour)
		r.sent("")
	})
}

func TestAWarningNamesTheDeadlineThatTheWindowHasMoved(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		o.thing("a", "x")
		o.load("name: r, THINGS, after: 1h, notifyBefore: 30m, " + mornings)
		passUntil(8 * time.Hour)
		early := o.raised("ExpiresSoon")
		pass(31 * time.Minute)
		if got := o.raised("ExpiresSoon"); len(early) > 0 || len(got) != 1 || !strings.Contains(got[0], "2026-03-01T09:00:00Z") {
			t.Errorf("the warnings were %q, and then %q", early, got)
		}
	})
}

func TestExpiryRulesKeepToTheWindowAndAreHaltedWhileItIsClosed(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.start("name: r, THINGS, after: 7d, delegate: {maxAfter: 30d}, " + mornings)
		s.thing("careful", "x")
		s.thing("hasty", "y")
		s.thing("hasty", "z")
		s.rule("careful", "own", "after: 2h")
		pass(time.Hour)
		s.rule("hasty", "own", "after: 7m, maxNewlyOverdue: 1")
		passUntil(9*time.Hour - time.Second)
		s.sent("")
		pass(time.Hour)
		s.sent("x")
	})
}
