package page

import (
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/external"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

var now = time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)

func leader(expiries ...ttl.Expiry) Input {
	return Input{State: collector.State{Now: now, Leader: true}, Upcoming: func(visit func(ttl.Expiry)) {
		for _, e := range expiries {
			visit(e)
		}
	}}
}

func expiry(rule, name string, left time.Duration) ttl.Expiry {
	return ttl.Expiry{ID: state.ID{Rule: rule}, Kind: "Job", Key: kube.Key{Namespace: "etl", Name: name}, Deadline: now.Add(left)}
}

// heldBy is an object that has been due for an hour.
func heldBy(reason string) ttl.Expiry {
	e := expiry("jobs", "a", -time.Hour)
	e.Hold = deletion.Holdf(reason, "it waits")
	return e
}

func render(t *testing.T, s Input) string {
	t.Helper()
	reply := httptest.NewRecorder()
	Serve(reply, s)
	if reply.Code != http.StatusOK || !strings.HasPrefix(reply.Header().Get("Content-Security-Policy"), "default-src 'none';") {
		t.Fatalf("got %d with %v:\n%s", reply.Code, reply.Header(), reply.Body)
	}
	return reply.Body.String()
}

var hidden = regexp.MustCompile(`(?s)<style>.*</style>|<script>.*</script>|<[^>]*>`)

// words is what a reader sees.
func words(t *testing.T, s Input) string {
	t.Helper()
	return strings.Join(strings.Fields(html.UnescapeString(hidden.ReplaceAllString(render(t, s), " "))), " ")
}

func TestThePageSays(t *testing.T) {
	jobs := func(s *Input, state ttl.RuleState, counts ...ttl.Count) {
		state.Rule = "jobs"
		for i := range counts {
			counts[i].Rule = "jobs"
		}
		s.TTL = ttl.Snapshot{Rules: []ttl.RuleState{state}, Counts: counts}
	}
	unready := func(name, cause string) []health.Status {
		return []health.Status{{ID: state.ID{Rule: name}, Cause: cause}}
	}
	failed := func(reason string, ago time.Duration) func(*Input) {
		return func(s *Input) {
			jobs(s, ttl.RuleState{})
			s.Rules = []health.Status{{ID: state.ID{Rule: "jobs"}, Ready: true, FailedAt: map[string]time.Time{reason: now.Add(-ago)}}}
		}
	}
	const calm, one = "Nothing needs attention", "One thing needs attention "
	for name, test := range map[string]struct {
		change func(*Input)
		want   []string
	}{
		"with nothing to do": {func(*Input) {}, []string{"Leader", calm, "Nothing has a deadline"}},
		"on a node":          {func(s *Input) { s.Node = "worker-1" }, []string{"Node worker-1"}},
		"on a standby with a bad config": {
			func(s *Input) { s.Leader, s.Lease, s.ConfigProblem = false, "own/tidemark", "f:1: bad" },
			[]string{"This replica is a standby", "own/tidemark", one + "Config Refused"},
		},
		"of the cause of a bad config":     {func(s *Input) { s.ConfigProblem = "f:2: aftr: unknown key" }, []string{one, "f:2: aftr: unknown key"}},
		"of a webhook with no certificate": {func(s *Input) { s.WebhookProblem = "no certificate" }, []string{one + "Webhook Not ready", "admits nothing: no certificate"}},
		"on a standby, who leads":          {func(s *Input) { s.Leader, s.LeaderName = false, "pod-a_x" }, []string{"The leader is pod-a_x"}},
		"on a replica that cannot lead":    {func(s *Input) { s.Leader, s.LeaseProblem = false, "forbidden" }, []string{one + "Lease Unusable", "forbidden"}},
		"of what a sweep will take": {func(s *Input) {
			s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "runs"}, Kind: "Run", NextRound: now.Add(3 * time.Second), Upcoming: map[time.Time]int{now.Add(3 * time.Second): 5}}}
		}, []string{"Going within a day 5", "Run 5 by a sweep runs in 3 s", "The sweep runs runs in 3 s"}},
		"of a sweep that knows of nothing yet": {
			func(s *Input) {
				s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "old"}, NextRound: now.Add(time.Second)}}
			},
			[]string{"No TTL rule has set a deadline", "The sweep old runs in 1 s"},
		},
		"of more than it lists": {func(s *Input) {
			*s = leader(slices.Repeat([]ttl.Expiry{expiry("jobs", "a", day)}, 10)...)
			s.ShowNames = true
		}, []string{"and 3 more"}},
		"of the last deletions": {
			func(s *Input) { s.Recent = []ttl.Deleted{{Rule: "jobs", Kind: "Job", At: now.Add(-time.Minute)}} },
			[]string{"When Job jobs 60 s ago"},
		},
		"of a rule with two kinds": {func(s *Input) {
			jobs(s, ttl.RuleState{AnyKind: true},
				ttl.Count{Kind: "Job", Tracked: 1200, Overdue: 1, Terminating: 2, Deleted: 5, LastDeletion: now.Add(-time.Minute)},
				ttl.Count{Kind: "Pod", Tracked: 34, Deleted: 6, LastDeletion: now.Add(-time.Hour)})
		}, []string{calm, "jobs Ready any 1,234 1 0 0 2 11 60 s ago", "with a deadline 1,234"}},
		"of a rule that starts": {func(s *Input) { jobs(s, ttl.RuleState{}); s.Rules = unready("jobs", "starting") }, []string{calm, "jobs Starting"}},
		"of a broken rule that also has invalid values": {
			func(s *Input) {
				jobs(s, ttl.RuleState{}, ttl.Count{Invalid: 1})
				s.Rules = unready("jobs", "no such kind")
			},
			[]string{one + "jobs Not ready", "no such kind"},
		},
		"of a dry run with invalid values": {func(s *Input) { jobs(s, ttl.RuleState{DryRun: true}, ttl.Count{Invalid: 1}) }, []string{one, "jobs dry run Invalid values"}},
		"of a rule that is a moment late":  {func(s *Input) { *s = leader(expiry("jobs", "a", -time.Minute)); jobs(s, ttl.RuleState{}) }, []string{calm, "Job jobs now"}},
		"of a rule that is behind": {
			func(s *Input) {
				*s = leader(expiry("jobs", "a", -time.Hour), expiry("jobs", "b", -5*time.Minute))
				jobs(s, ttl.RuleState{})
			},
			[]string{one + "jobs Behind", "due for 60 min"},
		},
		"of a halted rule": {
			func(s *Input) {
				*s = leader(heldBy(deletion.Halted))
				jobs(s, ttl.RuleState{Halted: true})
				s.Stops.Halts = []state.HaltStatus{{Halt: state.Halt{ID: state.ID{Rule: "jobs"}, Halt: brake.Halt{Objects: 150, Limit: "over 100"}}, Fix: "tidemark approve jobs"}}
			},
			[]string{one + "jobs Halted", "Going within a day 0", "150 are waiting", "run: tidemark approve jobs"},
		},
		"of a halted sweep": {
			func(s *Input) {
				s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "runs"}, Halted: true, Hold: deletion.Holdf(deletion.Halted, "halted"), Upcoming: map[time.Time]int{now: 5}}}
			},
			[]string{one + "runs Halted", "Going within a day 0", "5 by a sweep runs halted"},
		},
		"of a pause, under which no rule is behind": {
			func(s *Input) {
				*s = leader(heldBy(deletion.Paused))
				jobs(s, ttl.RuleState{})
				s.Stops.Pauses = []state.PauseStatus{{Pause: state.Pause{Reason: "audit"}, Fix: "tidemark resume"}}
			},
			[]string{one + "Deleting Paused", "audit", "To go on: tidemark resume", "Going within a day 0", "jobs Paused"},
		},
		"of a held object, which is not going": {
			func(s *Input) {
				*s = leader(heldBy("kept"))
				jobs(s, ttl.RuleState{}, ttl.Count{Kind: "Job", Tracked: 1, Held: map[string]int{"kept": 1}})
			},
			[]string{"Going within a day 0", "jobs held now", "jobs Ready Job 1 0 1 "},
		},
		"of orphans in their grace period": {
			func(s *Input) {
				s.Externals = []controller.Status{{ID: state.ID{Rule: "disk"}, Orphans: 2, Deadline: now.Add(10 * time.Minute)}}
			},
			[]string{"Going within a day 2", "Outside data 2 without an owner disk in 10 min"},
		},
		"of an object that outlasts a pause": {
			func(s *Input) {
				e := expiry("jobs", "a", 40*time.Second)
				e.Hold = &deletion.Hold{Reason: deletion.Paused, Until: now.Add(20 * time.Second)}
				*s = leader(e)
			},
			[]string{"Going within a day 1", "Job jobs in 40 s"},
		},
		"of real and dry-run objects apart, and how many a line stands for": {
			func(s *Input) {
				dry := expiry("trial", "a", time.Minute)
				dry.DryRun = true
				*s = leader(append(slices.Repeat([]ttl.Expiry{dry}, 25), slices.Repeat([]ttl.Expiry{expiry("jobs", "b", time.Minute)}, 23)...)...)
			},
			[]string{"23 +25 0–15m", "Job first of 23 jobs"},
		},
		"of a list of deletions that is cut": {
			func(s *Input) {
				s.Recent, s.History.Since = slices.Repeat([]ttl.Deleted{{Rule: "jobs", Kind: "Job", At: now}}, 11), now.Add(-time.Hour)
			},
			[]string{"2026-03-01 12:00:00 UTC 4 more", "since 2026-03-01 11:00:00 UTC", "tidemark history"},
		},
		"of one outage, once": {
			func(s *Input) {
				s.Rules = slices.Concat(unready("a", "no route"), unready("b", "no route"), unready("c", "no route"))
			},
			[]string{"a Not ready and 2 more for the same cause"},
		},
		"of a clock that is off":         {func(s *Input) { s.Skew = map[string]time.Duration{"eu": -time.Minute, "us": time.Second} }, []string{one + "eu · Clock Off", "60 s"}},
		"of a certificate near its end":  {func(s *Input) { s.Certificate = now.Add(3 * day) }, []string{one + "Certificate Expiring", "in 3 days"}},
		"of a tenant's halt":             {func(s *Input) { s.TTL.ExpiryRules = []ttl.ExpiryRuleCounts{{Ready: 5, Halted: 1}} }, []string{one + "ExpiryRules Stopped", "Halted: 1."}},
		"of objects that come back":      {func(s *Input) { jobs(s, ttl.RuleState{}, ttl.Count{Recreated: 1}) }, []string{one + "jobs Recreated"}},
		"of a state that cannot be used": {func(s *Input) { s.Stops.Problem = "it is damaged" }, []string{one + "State Unavailable", "it is damaged"}},
		"of a rule that could not start": {func(s *Input) { s.Rules = unready("bucket", "no credentials") }, []string{one, "bucket Not ready no credentials"}},
		"of a rule that never ends its start": {func(s *Input) {
			s.Rules = []health.Status{{ID: state.ID{Rule: "jobs"}, Cause: "starting", UnreadySince: now.Add(-time.Hour)}}
		}, []string{one + "jobs Not ready", "starting for 60 min"}},
		"of deletions that fail":      {failed(health.ReasonDelete, time.Minute), []string{one + "jobs Failing"}},
		"of a failure that is over":   {failed(health.ReasonDelete, time.Hour), []string{calm}},
		"of clocks that cannot start": {failed(health.ReasonPatch, time.Second), []string{one + "jobs Failing", "no clock starts"}},
		"of lost Events":              {failed(health.ReasonEvent, time.Second), []string{one + "jobs Events lost"}},
		"of an object that does not go": {func(s *Input) {
			stuck, fresh := expiry("jobs", "a", -2*time.Hour), expiry("jobs", "b", -time.Minute)
			stuck.Terminating, fresh.Terminating = true, true
			*s = leader(stuck, fresh)
			jobs(s, ttl.RuleState{})
		}, []string{one + "jobs Stuck terminating", "deadline: 1.", "Going within a day 0"}},
		"of a rule that may read no kind":   {func(s *Input) { jobs(s, ttl.RuleState{AnyKind: true, Skipped: 40}) }, []string{"jobs 40 kinds forbidden"}},
		"of warnings that reach nobody":     {func(s *Input) { s.NotificationFailedAt = now }, []string{one + "Warnings Failing"}},
		"of an archive that only grows":     {func(s *Input) { s.PruneProblem = "access denied" }, []string{one + "Archive Growing", "access denied"}},
		"of an external without a cluster":  {func(s *Input) { s.Stranded = []string{"no cluster eu"} }, []string{one + "Outside data Idle", "no cluster eu"}},
		"of quotas that cannot be followed": {func(s *Input) { s.Quota = []quota.Snapshot{{Cluster: "eu", Problem: "forbidden"}} }, []string{one + "eu · Quotas Out of date", "forbidden"}},
		"of reviews that fail":              {func(s *Input) { s.Quota = []quota.Snapshot{{FailedAt: now.Add(-time.Minute)}} }, []string{one + "Reviews Failing", "60 s ago"}},
		"of deletions while etcd is full": {func(s *Input) {
			jobs(s, ttl.RuleState{})
			s.Leader, s.Interim, s.LeaseProblem = false, true, "database space exceeded"
		}, []string{one + "etcd Full", "Do not restart", "jobs Ready"}},
		"of a pause on a node": {func(s *Input) {
			s.Node, s.Stops.Pauses = "worker-1", []state.PauseStatus{{Fix: "tidemark resume"}}
		}, []string{"with your own rights: tidemark resume"}},
		"of sweeps": {func(s *Input) {
			s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "a"}, Off: true}, {ID: state.ID{Rule: "b"}, Invalid: 1}, {ID: state.ID{Rule: "c"}, Failures: []string{"etl"}, Deleted: 7}}
		}, []string{"2 things need attention b Invalid values c Failing", "a Off", "by this leader 7"}},
		"of externals, the gravest first": {func(s *Input) {
			s.Externals = []controller.Status{{ID: state.ID{Rule: "a"}, Held: 1}, {ID: state.ID{Rule: "b"}, Failing: 1}, {ID: state.ID{Rule: "c"}, Halted: "the root has no marker"}}
			s.Rules = unready("c", "halted")
		}, []string{"3 things need attention c Halted a Owner replaced b Failing", "the root has no marker"}},
		"of a cluster that is down, only that": {func(s *Input) {
			jobs(s, ttl.RuleState{})
			s.Rules, s.Fleet.Clusters = unready("jobs", "unreachable"), []fleet.Cluster{{Cause: "refused"}}
		}, []string{one + "This cluster Down", "jobs Not ready"}},
		"of a large fleet, the trouble": {func(s *Input) {
			for i := range 1500 {
				s.Fleet.Clusters = append(s.Fleet.Clusters, fleet.Cluster{Name: fmt.Sprint("c", i), Up: i < 1490})
			}
		}, []string{"10 things need attention c1490 Down", "c1495 Down and 4 more", "Down c1499 Up c0", "Up c89 The report has 1,400 more"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := leader()
			test.change(&s)
			got := words(t, s)
			for _, want := range test.want {
				if !strings.Contains(got, want) {
					t.Errorf("%q is missing from: %s", want, got)
				}
			}
		})
	}
}

// filled has object in each place that names an object or an item, and text in each other place for text.
func filled(text, object string) Input {
	s := leader(ttl.Expiry{ID: state.ID{Cluster: text, Rule: text}, Kind: text, Key: kube.Key{Namespace: object, Name: object}})
	s.Version, s.Node, s.LeaseProblem, s.WebhookProblem, s.ConfigProblem = text, text, text, text, text
	s.Recent = []ttl.Deleted{{Cluster: text, Rule: text, Kind: text, Key: kube.Key{Name: object}}}
	s.Rules = []health.Status{{ID: state.ID{Cluster: text, Rule: text}, Cause: text}, {ID: state.ID{Rule: text}, Cause: text}}
	s.TTL = ttl.Snapshot{Rules: []ttl.RuleState{{ID: state.ID{Cluster: text, Rule: text}}}, Counts: []ttl.Count{{ID: state.ID{Cluster: text, Rule: text}, Kind: text}}}
	s.Sweeps = []sweep.Status{{ID: state.ID{Cluster: text, Rule: text}, Kind: text, Failures: []string{object}}}
	s.Externals = []controller.Status{{ID: state.ID{Cluster: text, Rule: text}, Kind: text, Halted: text, Problems: []external.Problem{
		{Item: external.Item{ID: object}, Reason: object}, {Item: external.Item{Owner: external.Owner{Name: object}}},
	}}}
	s.Quota = []quota.Snapshot{{Quotas: []quota.Status{{Cluster: text, Namespace: text, Name: text, Cause: text}}}}
	s.Fleet = fleet.Snapshot{Clusters: []fleet.Cluster{{Name: text, Cause: text}}, Problems: []string{text}}
	return s
}

func TestAFilterNarrowsThePageAndListsNoName(t *testing.T) {
	report, payroll := expiry("jobs", "report", time.Minute), expiry("pods", "payroll", time.Hour)
	payroll.Key.Namespace, payroll.NamespaceLabels = "hr", map[string]string{"team": "people"}
	for filter, want := range map[string]string{
		"": "2 jobs pods", "hr": "1 pods", "team=people": "1 pods", "payroll": "1 pods", "hr/payroll": "1 pods", "job": "1 jobs",
		"pay": "0", "etl/payroll": "0", "team=data": "0",
	} {
		s := leader(report, payroll)
		s.Filter, s.TTL.Rules = filter, []ttl.RuleState{{ID: report.ID}, {ID: payroll.ID}}
		v := newView(s)
		got := append([]string{fmt.Sprint(v.Timeline.WithinDay)}, convert(v.RuleTable.Rows, func(r ruleRow) string { return r.Name })...)
		if strings.Join(got, " ") != want || !strings.Contains(filter, "payroll") && strings.Contains(render(t, s), "payroll") {
			t.Errorf("%q leaves %q", filter, got)
		}
	}
}

func TestUsageIsInTheUnitOfItsLimit(t *testing.T) {
	for _, c := range [][3]string{{"4Gi", "3647483648", "3.40Gi"}, {"4Gi", "512Mi", "512Mi"}, {"9000000", "1234567", "1234567"}} {
		if got := like(resource.MustParse(c[0]), resource.MustParse(c[1])); got != c[2] {
			t.Errorf("%v gives %s", c, got)
		}
	}
}

func TestObjectsAreNamedOnlyOnRequest(t *testing.T) {
	s := filled("text", "payroll")
	if page := render(t, s); strings.Contains(page, "payroll") {
		t.Errorf("the page names an object:\n%s", page)
	}
	if s.ShowNames = true; strings.Count(render(t, s), "payroll") != 6 {
		t.Errorf("the page does not name them all: %s", words(t, s))
	}
}

func FuzzTextAddsNoMarkup(f *testing.F) {
	for _, seed := range []string{`<script>alert(1)</script>`, `"><img src=x>`, `' onload='x`, `</style><!--`, "{{.}}\x00\xff"} {
		f.Add(seed)
	}
	tags := func(t *testing.T, text string) []string {
		s := filled(text, text)
		s.ShowNames = true
		return regexp.MustCompile(`<[^>]*>`).FindAllString(render(t, s), -1)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if got := tags(t, "x"+text); !slices.Equal(got, tags(t, "x")) {
			t.Errorf("%q changes the markup to %q", text, got)
		}
	})
}
