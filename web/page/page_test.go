package page

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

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

// scene is a replica, and the request for its page.
type scene struct {
	Input
	upcoming []ttl.Expiry
	recent   []ttl.Deleted
	// teams has the label `team` of each namespace, and is nil if they may not be listed.
	teams  map[string]string
	filter string
	all    bool
}

func leader(expiries ...ttl.Expiry) scene {
	s := scene{upcoming: expiries}
	s.Now, s.Leader, s.History.Since = now, true, now.Add(-time.Hour)
	return s
}

func (s scene) Upcoming(visit func(ttl.Expiry)) {
	for _, e := range s.upcoming {
		visit(e)
	}
}

func (s scene) Deleted() []ttl.Deleted { return slices.Clone(s.recent) }

func (s scene) Namespaces(_ context.Context, selector labels.Selector) (map[[2]string]bool, error) {
	if s.teams == nil {
		return nil, errors.New("namespaces is forbidden")
	}
	selected := map[[2]string]bool{}
	for name, team := range s.teams {
		selected[[2]string{"", name}] = selector.Matches(labels.Set{"team": team})
	}
	return selected, nil
}

func (s scene) view() *view {
	s.Objects = s
	return newView(s.Input, newFilter(context.Background(), s.filter, s.Input), s.all)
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

func render(t *testing.T, s scene) string {
	t.Helper()
	reply := httptest.NewRecorder()
	query := url.Values{"q": {s.filter}}
	if s.Objects = s; s.all {
		query.Set("all", "1")
	}
	Serve(reply, httptest.NewRequest(http.MethodGet, "/?"+query.Encode(), nil), s.Input)
	if reply.Code != http.StatusOK || !strings.HasPrefix(reply.Header().Get("Content-Security-Policy"), "default-src 'none';") {
		t.Fatalf("got %d with %v:\n%s", reply.Code, reply.Header(), reply.Body)
	}
	return reply.Body.String()
}

var hidden = regexp.MustCompile(`(?s)<style>.*</style>|<script>.*</script>|<[^>]*>`)

// words is what a reader sees.
func words(t *testing.T, s scene) string {
	t.Helper()
	return strings.Join(strings.Fields(html.UnescapeString(hidden.ReplaceAllString(render(t, s), " "))), " ")
}

func TestThePageSays(t *testing.T) {
	jobs := func(s *scene, state ttl.RuleState, counts ...ttl.Count) {
		state.Rule = "jobs"
		for i := range counts {
			counts[i].Rule = "jobs"
		}
		s.TTL = ttl.Snapshot{Rules: []ttl.RuleState{state}, Counts: counts}
	}
	unready := func(name, cause string) []health.Status {
		return []health.Status{{ID: state.ID{Rule: name}, Cause: cause}}
	}
	failed := func(reason string, ago time.Duration) func(*scene) {
		return func(s *scene) {
			jobs(s, ttl.RuleState{})
			s.Rules = []health.Status{{ID: state.ID{Rule: "jobs"}, Ready: true, FailedAt: map[string]time.Time{reason: now.Add(-ago)}}}
		}
	}
	invalid := ttl.Expiry{ID: state.ID{Rule: "jobs"}, Invalid: true}
	const calm, one = "Nothing needs attention", "One thing needs attention "
	for name, test := range map[string]struct {
		change func(*scene)
		want   []string
	}{
		"with nothing to do": {func(*scene) {}, []string{"Leader", calm, "Nothing has a deadline"}},
		"on a node":          {func(s *scene) { s.Node = "worker-1" }, []string{"Node worker-1"}},
		"on a standby with a bad config": {
			func(s *scene) { s.Leader, s.Lease, s.ConfigProblem = false, "own/tidemark", "f:1: bad" },
			[]string{"This replica is a standby", "own/tidemark", one + "Config Refused"},
		},
		"of the cause of a bad config":     {func(s *scene) { s.ConfigProblem = "f:2: aftr: unknown key" }, []string{one, "f:2: aftr: unknown key"}},
		"of a webhook with no certificate": {func(s *scene) { s.WebhookProblem = "no certificate" }, []string{one + "Webhook Not ready", "admits nothing: no certificate"}},
		"on a standby, who leads":          {func(s *scene) { s.Leader, s.LeaderName = false, "pod-a_x" }, []string{"The leader is pod-a_x"}},
		"on a replica that cannot lead":    {func(s *scene) { s.Leader, s.LeaseProblem = false, "forbidden" }, []string{one + "Lease Unusable", "forbidden"}},
		"of what a sweep will take": {func(s *scene) {
			s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "runs"}, Kind: "Run", NextRound: now.Add(3 * time.Second), Upcoming: map[sweep.Batch]int{{Deadline: now.Add(3 * time.Second)}: 5}}}
		}, []string{"Going within a day 5", "Run first of 5 runs in 3 s", "The sweep runs runs in 3 s"}},
		"of a sweep that knows of nothing yet": {
			func(s *scene) {
				s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "old"}, NextRound: now.Add(time.Second)}}
			},
			[]string{"Nothing that Tidemark has seen has a deadline", "The sweep old runs in 1 s"},
		},
		"of more than it lists": {func(s *scene) {
			*s = leader(slices.Repeat([]ttl.Expiry{expiry("jobs", "a", day)}, 10)...)
			s.ShowNames = true
		}, []string{"and 3 more"}},
		"of the last deletions": {
			func(s *scene) { s.recent = []ttl.Deleted{{Rule: "jobs", Kind: "Job", At: now.Add(-time.Minute)}} },
			[]string{"When Job jobs 60 s ago"},
		},
		"of a rule with two kinds": {func(s *scene) {
			due, terminating := expiry("jobs", "b", 0), expiry("jobs", "c", 0)
			terminating.Terminating = true
			s.upcoming = append(slices.Repeat([]ttl.Expiry{expiry("jobs", "a", day)}, 1233), due, terminating, terminating)
			jobs(s, ttl.RuleState{AnyKind: true},
				ttl.Count{Kind: "Job", Deleted: 5, LastDeletion: now.Add(-time.Minute)},
				ttl.Count{Kind: "Pod", Deleted: 6, LastDeletion: now.Add(-time.Hour)})
		}, []string{calm, "jobs Ready any 1,234 1 0 0 2 11 60 s ago", "with a deadline 1,234"}},
		"of a rule that starts": {func(s *scene) { jobs(s, ttl.RuleState{}); s.Rules = unready("jobs", "starting") }, []string{calm, "jobs Starting"}},
		"of a broken rule that also has invalid values": {
			func(s *scene) {
				*s = leader(invalid)
				jobs(s, ttl.RuleState{})
				s.Rules = unready("jobs", "no such kind")
			},
			[]string{one + "jobs Not ready", "no such kind"},
		},
		"of a dry run with invalid values": {func(s *scene) { *s = leader(invalid); jobs(s, ttl.RuleState{DryRun: true}) }, []string{one, "jobs dry run Invalid values"}},
		"of a rule that is a moment late":  {func(s *scene) { *s = leader(expiry("jobs", "a", -time.Minute)); jobs(s, ttl.RuleState{}) }, []string{calm, "Job jobs now"}},
		"of a rule that is behind": {
			func(s *scene) {
				*s = leader(expiry("jobs", "a", -time.Hour), expiry("jobs", "b", -5*time.Minute))
				jobs(s, ttl.RuleState{})
			},
			[]string{one + "jobs Behind", "due for 60 min"},
		},
		"of a halted rule": {
			func(s *scene) {
				*s = leader(heldBy(deletion.Halted))
				jobs(s, ttl.RuleState{Halted: true})
				s.Stops.Halts = []state.HaltStatus{{Halt: state.Halt{ID: state.ID{Rule: "jobs"}, Halt: brake.Halt{Objects: 150, Limit: "over 100"}}, Fix: "tidemark approve jobs"}}
			},
			[]string{one + "jobs Halted", "Going within a day 0", "150 are waiting", "run: tidemark approve jobs"},
		},
		"of a halted sweep": {
			func(s *scene) {
				s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "runs"}, Halted: true, Hold: deletion.Holdf(deletion.Halted, "halted"), Upcoming: map[sweep.Batch]int{{Deadline: now}: 5}}}
			},
			[]string{one + "runs Halted", "Going within a day 0", "first of 5 runs held: halted"},
		},
		"of a pause, under which no rule is behind": {
			func(s *scene) {
				*s = leader(heldBy(deletion.Paused))
				jobs(s, ttl.RuleState{})
				s.Stops.Pauses = []state.PauseStatus{{Pause: state.Pause{Reason: "audit"}, Fix: "tidemark resume"}}
			},
			[]string{one + "Deleting Paused", "audit", "To go on: tidemark resume", "Going within a day 0", "jobs Paused"},
		},
		"of a held object, which is not going": {
			func(s *scene) {
				*s = leader(heldBy("kept"))
				jobs(s, ttl.RuleState{}, ttl.Count{Kind: "Job"})
			},
			[]string{"Going within a day 0", "jobs held: kept now", "jobs Ready Job 1 0 1 "},
		},
		"of orphans in their grace period": {
			func(s *scene) {
				s.Externals = []controller.Status{{ID: state.ID{Rule: "disk"}, Kind: "Pod", Orphans: 2, Waiting: []external.Wait{
					{Items: 1, Until: now.Add(10 * time.Minute)}, {Items: 1, Until: now.Add(2 * day)},
				}}}
			},
			[]string{"Going within a day 1", "with a deadline 2", "Data of Pod first of 2 disk in 10 min"},
		},
		"of an object that outlasts a pause": {
			func(s *scene) {
				e := expiry("jobs", "a", 40*time.Second)
				e.Hold = &deletion.Hold{Reason: deletion.Paused, Until: now.Add(20 * time.Second)}
				*s = leader(e)
			},
			[]string{"Going within a day 1", "Job jobs in 40 s"},
		},
		"of real and dry-run objects apart, and how many a line stands for": {
			func(s *scene) {
				dry := expiry("trial", "a", time.Minute)
				dry.DryRun = true
				*s = leader(append(slices.Repeat([]ttl.Expiry{dry}, 25), slices.Repeat([]ttl.Expiry{expiry("jobs", "b", time.Minute)}, 23)...)...)
			},
			[]string{"23 +25 0–15m", "Job first of 23 jobs"},
		},
		"of a list of deletions that is cut": {
			func(s *scene) {
				s.recent, s.History.Since = slices.Repeat([]ttl.Deleted{{Rule: "jobs", Kind: "Job", At: now}}, 11), now.Add(-time.Hour)
			},
			[]string{"2026-03-01 12:00:00 UTC and 4 more; show up to 1,000", "since 2026-03-01 11:00:00 UTC", "tidemark history"},
		},
		"of one outage, once": {
			func(s *scene) {
				s.Rules = slices.Concat(unready("a", "no route"), unready("b", "no route"), unready("c", "no route"))
			},
			[]string{one + "a Not ready and 2 more for the same cause", "no route b Not ready The same cause as a."},
		},
		"of an object that a pause only puts off": {func(s *scene) {
			e := heldBy(deletion.Paused)
			e.Hold.Until = now.Add(20 * time.Second)
			*s = leader(e)
			jobs(s, ttl.RuleState{})
		}, []string{calm, "Going within a day 1", "Job jobs in 20 s", "jobs Ready 1 0 1 "}},
		"of a rule's held objects and its others, apart": {
			func(s *scene) { *s = leader(heldBy("forbidden"), heldBy("forbidden"), expiry("jobs", "b", day)) },
			[]string{"Job jobs in 24 h Job first of 2 jobs held: forbidden now"},
		},
		"of a rule that has deleted nothing for as long as it remembers": {func(s *scene) { jobs(s, ttl.RuleState{}) }, []string{"none in 60 min"}},
		"of a deletion by the last leader": {func(s *scene) {
			jobs(s, ttl.RuleState{})
			s.recent = []ttl.Deleted{{Rule: "jobs", At: now.Add(-time.Minute)}}
		}, []string{"jobs Ready 0 0 0 0 0 0 60 s ago"}},
		"of a label that cannot be looked up": {func(s *scene) { s.filter = "team=data" }, []string{one + "Filter Incomplete", "is forbidden"}},
		"of a label that is none":             {func(s *scene) { s.filter = "=<b>" }, []string{one + "Filter Incomplete", "no label selector"}},
		"of a clock that is off":              {func(s *scene) { s.Skew = map[string]time.Duration{"eu": -time.Minute, "us": time.Second} }, []string{one + "eu · Clock Off", "60 s"}},
		"of a certificate near its end":       {func(s *scene) { s.Certificate = now.Add(3 * day) }, []string{one + "Certificate Expiring", "in 3 days"}},
		"of a tenant's halt":                  {func(s *scene) { s.TTL.ExpiryRules = []ttl.ExpiryRuleCounts{{Ready: 5, Halted: 1}} }, []string{one + "ExpiryRules Stopped", "Halted: 1."}},
		"of objects that come back":           {func(s *scene) { jobs(s, ttl.RuleState{}, ttl.Count{Recreated: 1}) }, []string{one + "jobs Recreated"}},
		"of a state that cannot be used":      {func(s *scene) { s.Stops.Problem = "it is damaged" }, []string{one + "State Unavailable", "it is damaged"}},
		"of a rule that could not start":      {func(s *scene) { s.Rules = unready("bucket", "no credentials") }, []string{one, "bucket Not ready no credentials"}},
		"of a rule that never ends its start": {func(s *scene) {
			s.Rules = []health.Status{{ID: state.ID{Rule: "jobs"}, Cause: "starting", UnreadySince: now.Add(-time.Hour)}}
		}, []string{one + "jobs Not ready", "starting for 60 min"}},
		"of deletions that fail":      {failed(health.ReasonDelete, time.Minute), []string{one + "jobs Failing"}},
		"of a failure that is over":   {failed(health.ReasonDelete, time.Hour), []string{calm}},
		"of clocks that cannot start": {failed(health.ReasonPatch, time.Second), []string{one + "jobs Failing", "no clock starts"}},
		"of lost Events":              {failed(health.ReasonEvent, time.Second), []string{one + "jobs Events lost"}},
		"of an object that does not go": {func(s *scene) {
			stuck, fresh := expiry("jobs", "a", -2*time.Hour), expiry("jobs", "b", -time.Minute)
			stuck.Terminating, fresh.Terminating = true, true
			*s = leader(stuck, fresh)
			jobs(s, ttl.RuleState{})
		}, []string{one + "jobs Stuck terminating", "deadline: 1.", "Going within a day 0"}},
		"of a rule that may read no kind":   {func(s *scene) { jobs(s, ttl.RuleState{AnyKind: true, Skipped: 40}) }, []string{"jobs 40 kinds forbidden"}},
		"of warnings that reach nobody":     {func(s *scene) { s.NotificationFailedAt = now }, []string{one + "Warnings Failing"}},
		"of an archive that only grows":     {func(s *scene) { s.PruneProblem = "access denied" }, []string{one + "Archive Growing", "access denied"}},
		"of an external without a cluster":  {func(s *scene) { s.Stranded = []string{"no cluster eu"} }, []string{one + "Outside data Idle", "no cluster eu"}},
		"of quotas that cannot be followed": {func(s *scene) { s.Webhooks = []quota.Snapshot{{Cluster: "eu", Problem: "forbidden"}} }, []string{one + "eu · Quotas Out of date", "forbidden"}},
		"of reviews that fail":              {func(s *scene) { s.Webhooks = []quota.Snapshot{{FailedAt: now.Add(-time.Minute)}} }, []string{one + "Reviews Failing", "60 s ago"}},
		"of deletions while etcd is full": {func(s *scene) {
			jobs(s, ttl.RuleState{})
			s.Leader, s.Interim, s.LeaseProblem = false, true, "database space exceeded"
		}, []string{one + "etcd Full", "Do not restart", "jobs Ready"}},
		"of a pause on a node": {func(s *scene) {
			s.Node, s.Stops.Pauses = "worker-1", []state.PauseStatus{{Fix: "tidemark resume"}}
		}, []string{"with your own rights: tidemark resume"}},
		"of sweeps": {func(s *scene) {
			s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "a"}, Off: true}, {ID: state.ID{Rule: "b"}, Invalid: 1}, {ID: state.ID{Rule: "c"}, Failures: []string{"etl"}, Deleted: 7}}
		}, []string{"2 things need attention b Invalid values c Failing", "a Off", "by this leader 7"}},
		"of externals, the gravest first": {func(s *scene) {
			s.Externals = []controller.Status{{ID: state.ID{Rule: "a"}, Held: 1}, {ID: state.ID{Rule: "b"}, Failing: 1}, {ID: state.ID{Rule: "c"}, Halted: "the root has no marker"}}
			s.Rules = unready("c", "halted")
		}, []string{"3 things need attention c Halted a Owner replaced b Failing", "the root has no marker"}},
		"of a cluster that is down, only that": {func(s *scene) {
			jobs(s, ttl.RuleState{})
			s.Rules, s.Fleet.Clusters = unready("jobs", "unreachable"), []fleet.Cluster{{Cause: "refused"}}
			s.ConfigProblem = "bad"
		}, []string{"2 things need attention This cluster Down Config Refused", "jobs Not ready"}},
		"of a large fleet, the trouble": {func(s *scene) {
			for i := range 1500 {
				s.Fleet.Clusters = append(s.Fleet.Clusters, fleet.Cluster{Name: fmt.Sprint("c", i), Up: i < 1490, Cause: fmt.Sprint("no route to ", i)})
			}
		}, []string{"10 things need attention c1490 Down", "c1495 Down and more below", "Down c1499 Up c0", "Up c89 and 1,400 more"}},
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
func filled(text, object string) scene {
	s := leader(ttl.Expiry{ID: state.ID{Cluster: text, Rule: text}, Kind: text, Key: kube.Key{Namespace: object, Name: object}})
	s.Version, s.Node, s.LeaseProblem, s.WebhookProblem, s.ConfigProblem = text, text, text, text, text
	s.recent = []ttl.Deleted{{Cluster: text, Rule: text, Kind: text, Key: kube.Key{Name: object}}}
	s.Rules = []health.Status{{ID: state.ID{Cluster: text, Rule: text}, Cause: text}, {ID: state.ID{Rule: text}, Cause: text}}
	s.TTL = ttl.Snapshot{Rules: []ttl.RuleState{{ID: state.ID{Cluster: text, Rule: text}}}, Counts: []ttl.Count{{ID: state.ID{Cluster: text, Rule: text}, Kind: text}}}
	s.Sweeps = []sweep.Status{{ID: state.ID{Cluster: text, Rule: text}, Kind: text, Failures: []string{object}}}
	s.Externals = []controller.Status{{ID: state.ID{Cluster: text, Rule: text}, Kind: text, Halted: text, Problems: []external.Problem{
		{Item: external.Item{ID: object}, Reason: object}, {Item: external.Item{Owner: external.Owner{Name: object}}},
	}}}
	s.Quotas = []quota.Status{{Cluster: text, Namespace: text, Name: text, Cause: text}}
	s.Fleet = fleet.Snapshot{Clusters: []fleet.Cluster{{Name: text, Cause: text}}, Problems: []string{text}}
	return s
}

func TestAFilterNarrowsTheWholePageAndListsNoName(t *testing.T) {
	in := func(namespace, rule, name string) ttl.Expiry {
		e := expiry(rule, name, time.Hour)
		e.Key.Namespace = namespace
		return e
	}
	s := leader(in("etl", "jobs", "report"), in("hr", "jobs", "audit"), in("hr", "pods", "payroll"))
	s.teams = map[string]string{"hr": "people", "etl": "data", "web": "web"}
	s.TTL.Rules = []ttl.RuleState{{ID: state.ID{Rule: "jobs"}}, {ID: state.ID{Rule: "pods"}}}
	s.Sweeps = []sweep.Status{{ID: state.ID{Rule: "runs"}, Upcoming: map[sweep.Batch]int{{Namespace: "etl", Deadline: now}: 10}}}
	s.Externals = []controller.Status{{ID: state.ID{Rule: "disk"}, Waiting: []external.Wait{{Owner: external.Owner{Namespace: "hr"}, Items: 100}}}}
	s.Quotas = []quota.Status{{Namespace: "hr", Name: "cpu"}, {Name: "gpus", Group: "data"}}
	s.recent = append(slices.Repeat([]ttl.Deleted{{Rule: "jobs", Key: kube.Key{Namespace: "etl", Name: "other"}}}, 10),
		ttl.Deleted{Rule: "pods", Key: kube.Key{Namespace: "hr", Name: "payslip"}})
	const people = "102 going, 1 gone: jobs 1, pods 1, disk, cpu"
	for filter, want := range map[string]string{
		"": "113 going, 11 gone: jobs 2, pods 1, runs, disk, cpu, gpus for data", "hr": people, "team=people": people,
		"team=data": "11 going, 10 gone: jobs 1, runs, gpus for data", "jobs": "2 going, 10 gone: jobs 2",
		"payroll": "1 going, 0 gone: pods 1", "hr/payroll": "1 going, 0 gone: pods 1", "payslip": "0 going, 1 gone: pods 0",
		"pay": "0 going, 0 gone: ", "etl/payroll": "0 going, 0 gone: ", "team=web": "0 going, 0 gone: ",
	} {
		s.filter = filter
		v, rows := s.view(), []string{}
		for _, table := range v.Tables {
			for _, r := range table.Rows {
				if table.ID == "rules" {
					r.Name += " " + r.Cells[0].Text
				}
				rows = append(rows, r.Name)
			}
		}
		if got := fmt.Sprintf("%d going, %d gone: %s", v.Timeline.WithinDay, len(v.Recent)+v.Earlier, strings.Join(rows, ", ")); got != want {
			t.Errorf("%q leaves %q, want %q", filter, got, want)
		}
		for _, name := range []string{"payroll", "payslip", "audit"} {
			if !strings.Contains(filter, name) && strings.Contains(render(t, s), name) {
				t.Errorf("%q lists %s", filter, name)
			}
		}
	}
}

func TestAnOutageIsToldOnceWithANextStep(t *testing.T) {
	const cause = "cannot reach the API server"
	s := leader()
	s.Fleet.Clusters, s.Stops.Problem, s.WebhookProblem, s.LeaseProblem = []fleet.Cluster{{Cause: cause}}, cause, cause, cause
	for i := range 14 {
		id := state.ID{Rule: fmt.Sprint("rule-", i)}
		s.Rules, s.TTL.Rules = append(s.Rules, health.Status{ID: id, Cause: fmt.Sprint(i, cause)}), append(s.TTL.Rules, ttl.RuleState{ID: id})
	}
	got := words(t, s)
	if strings.Count(got, cause) != 1 || !strings.Contains(got, "One thing needs attention This cluster Down") || !strings.Contains(got, "kubectl get") {
		t.Error(got)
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
