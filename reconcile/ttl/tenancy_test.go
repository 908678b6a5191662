package ttl

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/test/kubetest"
)

const delegating = "name: r, THINGS, after: 10m, delegate: {minAfter: 10s, maxAfter: 20m}"

// sharedCluster is a cluster with tenants, whose engine can be restarted.
type sharedCluster struct {
	*running
	stop func()
	// name is that of the cluster for the next process.
	name string
}

func withTenants(t *testing.T, test func(*sharedCluster), more ...kube.Resource) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(midnight))
		server := kubetest.New(t, append(more, things, kube.Pods, kube.Namespaces, kinds.ConfigMaps, ExpiryRules)...)
		s := &sharedCluster{running: &running{Server: server, t: t}, stop: func() {}}
		defer func() { s.stop() }()
		test(s)
	})
}

// start runs a new engine, as after a restart.
func (s *sharedCluster) start(rules ...string) {
	s.restart()
	s.load(rules...)
}

// restart replaces the leader with a new process, which has yet to be given a config.
func (s *sharedCluster) restart() {
	s.stop()
	options, stopFollowing := s.process()
	s.configs, s.engine = make(chan *config.Config), NewEngine(options)
	var work sync.WaitGroup
	ctx, cancel := context.WithCancel(s.t.Context())
	engine, configs := s.engine, s.configs
	work.Go(func() { engine.Run(ctx, configs) })
	s.record = sync.OnceFunc(func() { work.Go(func() { options.Control.Record(ctx) }) })
	s.stop = sync.OnceFunc(func() {
		close(configs)
		cancel()
		work.Wait()
		stopFollowing()
	})
}

func (s *sharedCluster) connect() *cluster.Cluster {
	c, err := cluster.New(s.Config(), cluster.Options{Name: s.name})
	if err != nil {
		s.t.Fatal(err)
	}
	return c
}

func (s *sharedCluster) process() (_ Options, stop func()) {
	options := optionsOn(s.connect())
	options.WritesStatus = true
	return options, options.Control.Follow(state.Store{Client: options.Cluster.Client, Namespace: "own"}, options.Cluster.Informers)
}

func (s *sharedCluster) stored(namespace, name string) (r v1alpha1.ExpiryRule) {
	for _, object := range s.Objects(ExpiryRules) {
		if object.GetNamespace() == namespace && object.GetName() == name {
			if err := runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &r); err != nil {
				s.t.Fatal(err)
			}
		}
	}
	return r
}

// rule creates or edits an ExpiryRule for things, and keeps its status as an API server would.
func (s *sharedCluster) rule(namespace, name, spec string) {
	old := s.stored(namespace, name)
	status, _ := json.Marshal(old.Status) //nolint:errchkjson // It was read from JSON.
	if !strings.Contains(spec, "kind:") {
		spec += ", kind: Thing"
	}
	s.Put(ExpiryRules, "{metadata: {namespace: %s, name: %s, generation: %d}, spec: {%s}, status: %s}", namespace, name, old.Generation+1, spec, status)
	pass(2 * time.Second)
}

func (s *sharedCluster) labelled(namespace, labels string, names ...string) {
	for _, name := range names {
		s.Put(things, "{metadata: {namespace: %s, name: %q, labels: {%s}}}", namespace, name, labels)
	}
}

// gone checks every DELETE so far, in any order.
func (s *sharedCluster) gone(want string) {
	s.t.Helper()
	var names []string
	for _, request := range s.Requests("delete", things.Name) {
		names = append(names, request.Name)
	}
	if got := strings.Join(slices.Sorted(slices.Values(names)), " "); got != want {
		s.t.Fatalf("at %s deleted %q, want %q", time.Since(midnight), got, want)
	}
}

// says checks a condition, written as "STATUS REASON: MESSAGE".
func (s *sharedCluster) says(namespace, name, kind, want string) {
	s.t.Helper()
	got := "nothing"
	if c := meta.FindStatusCondition(s.stored(namespace, name).Status.Conditions, kind); c != nil {
		got = fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
	}
	if !strings.Contains(got, want) {
		s.t.Fatalf("%s of %s is %q, want %q", kind, name, got, want)
	}
}

func (s *sharedCluster) until(d time.Duration) { pass(time.Until(midnight.Add(d))) }

func TestWhichDeadlineAnObjectGets(t *testing.T) {
	t.Parallel()
	const never = 0
	for name, test := range map[string]struct {
		admin, metadata string
		rules           []string
		want            time.Duration
	}{
		"no rule":                        {want: 10 * time.Minute},
		"shorter":                        {rules: []string{"after: 1m"}, want: time.Minute},
		"longer":                         {rules: []string{"after: 15m"}, want: 15 * time.Minute},
		"below minAfter":                 {rules: []string{"after: 1s"}, want: 10 * time.Second},
		"above maxAfter":                 {rules: []string{"after: forever"}, want: 20 * time.Minute},
		"not selected":                   {rules: []string{"after: 1m, selector: app=other"}, want: 10 * time.Minute},
		"another kind":                   {rules: []string{"after: 1m, kind: Thing.example.com"}, want: 10 * time.Minute},
		"with its group":                 {rules: []string{"after: 1m, kind: Thing.example.org"}, want: time.Minute},
		"the latest of equals":           {rules: []string{"after: 2m", "after: 3m", "after: 1m"}, want: 3 * time.Minute},
		"the highest priority":           {rules: []string{"after: 3m", "after: 1m, priority: 1", "after: 2m"}, want: time.Minute},
		"an annotation beats it":         {rules: []string{"after: 1m"}, metadata: "annotations: {tidemark.dev/ttl: 2m}", want: 2 * time.Minute},
		"keep beats it":                  {rules: []string{"after: 1m"}, metadata: "annotations: {tidemark.dev/keep: 'true'}", want: never},
		"a bad annotation keeps":         {rules: []string{"after: 1m"}, metadata: "annotations: {tidemark.dev/ttl: junk}", want: never},
		"it beats afterField":            {admin: "afterField: .spec.ttl, delegate: {maxAfter: 20m}", rules: []string{"after: 1m"}, want: time.Minute},
		"the admin's rule must match":    {admin: "after: 1m, selector: app=other, delegate: {maxAfter: 20m}", rules: []string{"after: 1m"}, want: never},
		"the admin's rule must delegate": {admin: "after: 5m", rules: []string{"after: 1m"}, want: 5 * time.Minute},
		"the admin gives no TTL":         {admin: "delegate: {maxAfter: 20m}", rules: []string{"after: 1m"}, want: time.Minute},
		"keepLast ends at maxAfter":      {rules: []string{"after: 1m, keepLast: {count: 1}"}, want: 20 * time.Minute},
		"the admin's keepLast stays":     {admin: "after: 5m, keepLast: {count: 1}, delegate: {maxAfter: 20m}", rules: []string{"after: 1m"}, want: never},
		"a bad after keeps":              {rules: []string{"after: 1 month", "after: 1m"}, want: 20 * time.Minute},
		"a bad after keeps no other":     {rules: []string{"after: 1 month, selector: app=other"}, want: 10 * time.Minute},
		"a bad selector keeps all":       {rules: []string{"after: 1m, selector: 'a b'"}, want: 20 * time.Minute},
		"a bad groupBy keeps":            {rules: []string{"after: 1m, keepLast: {count: 1, groupBy: {lable: a}}"}, want: 20 * time.Minute},
		"a spec of wrong types keeps":    {rules: []string{"after: [1m]", "after: 1m, priority: 9"}, want: 20 * time.Minute},
		"an unknown outcome keeps":       {rules: []string{"after: 1m, outcome: failed"}, want: 20 * time.Minute},
		"a bad rule never shortens":      {admin: "delegate: {maxAfter: 20m}", rules: []string{"after: junk", "after: 1m"}, want: never},
		"a dry run keeps":                {rules: []string{"after: 1m, dryRun: true"}, want: 20 * time.Minute},
		"a dry run never shortens":       {admin: "after: 25m, delegate: {maxAfter: 20m}", rules: []string{"after: 1m, dryRun: true"}, want: 25 * time.Minute},
		"a dry run gives no TTL":         {admin: "delegate: {maxAfter: 20m}", rules: []string{"after: 1m, dryRun: true"}, want: never},
		"the admin's dry run holds":      {admin: "after: 5m, dryRun: true, delegate: {maxAfter: 20m}", rules: []string{"after: 1m"}, want: never},
	} {
		t.Run(name, func(t *testing.T) {
			withTenants(t, func(s *sharedCluster) {
				s.Put(things, "{metadata: {namespace: a, name: x, labels: {app: ci}, %s}, spec: {ttl: 4m}}", test.metadata)
				s.rule("b", "elsewhere", "after: 10s, priority: 99")
				for i, spec := range test.rules {
					s.rule("a", fmt.Sprint("rule", i), spec)
				}
				if test.admin == "" {
					s.start(delegating)
				} else {
					s.start("name: r, THINGS, " + test.admin)
				}
				if s.until(cmp.Or(test.want, 21*time.Minute) - time.Millisecond); test.want != never {
					s.gone("")
					pass(time.Millisecond)
					s.gone("x")
				} else {
					s.gone("")
				}
			})
		})
	}
}

func TestKeepLastLetsTheDisplacedGo(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.start(delegating)
		s.rule("a", "ci", "after: 1m, keepLast: {count: 1, groupBy: {label: app}}")
		s.labelled("a", "app: one", "first")
		s.labelled("a", "app: two", "alone")
		pass(2 * time.Minute)
		s.gone("")
		s.labelled("a", "app: one", "second")
		pass(time.Second)
		s.gone("first")
	})
}

func TestAnEditListsOneNamespace(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.rule("a", "ci", "after: 2m")
		s.start(delegating, "name: pods, preset: pod, after: 1m, delegate: {maxAfter: 1d}")
		s.rule("a", "ci", "after: 3m")
		lists := s.Requests("list", things.Name)
		if len(lists) != 2 || lists[1].Namespace != "a" || s.Count("list", "pods") != 1 {
			t.Errorf("listed %v, and Pods %d times", lists, s.Count("list", "pods"))
		}
	})
}

// mistaken has an edit that made three objects overdue, with a limit of two.
func mistaken(s *sharedCluster) {
	s.labelled("a", "app: ci", "a1", "a2", "a3")
	s.labelled("a", "app: other", "other")
	s.labelled("b", "app: ci", "b1")
	s.start(delegating + ", maxNewlyOverdue: 1")
	s.rule("a", "ci", "after: 15m, selector: app=ci, maxNewlyOverdue: 2")
	s.until(2 * time.Minute)
	s.rule("a", "ci", "after: 1m, selector: app=ci, maxNewlyOverdue: 2")
	s.says("a", "ci", "Halted", "True TooManyOverdue: A change of this rule made 3 objects overdue")
	s.gone("")
}

func TestAMistakenEditHaltsThatRuleAloneUntilItsOwnerLiftsIt(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		mistaken(s)
		s.until(11 * time.Minute)
		s.gone("b1 other")
		if got := TakeSnapshot([]*Engine{s.engine}, false); got.Rules[0].Halted || got.Counts[0].Overdue != 0 || got.Counts[0].Held[deletion.OfTenant] != 3 ||
			got.ExpiryRules[0] != (ExpiryRuleCounts{Halted: 1}) {
			t.Errorf("got %+v", got)
		}
		s.rule("a", "ci", "after: 1m, selector: app=ci, maxNewlyOverdue: 3")
		s.gone("a1 a2 a3 b1 other")
		s.says("a", "ci", "Halted", "False")
	})
}

func TestAHaltOutlastsARestartAReloadAndARescue(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		mistaken(s)
		s.labelled("a", "app: ci, tidemark.dev/keep: 'true'", "a1", "a2")
		s.start(delegating)
		s.load(delegating + ", notifyBefore: 1s")
		pass(10 * time.Second)
		s.gone("")
		s.says("a", "ci", "Halted", "True")
		s.Delete(things, "a", "a3")
		pass(10 * time.Second)
		s.says("a", "ci", "Halted", "False")
	})
}

func TestAHaltOutlastsTheRankingOfAReload(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.labelled("a", "app: one", "a1", "a2")
		s.labelled("a", "app: two", "b1", "b2")
		s.start(delegating)
		s.until(2 * time.Minute)
		s.rule("a", "ci", "after: 1m, keepLast: {count: 1, groupBy: {label: app}}, maxNewlyOverdue: 1")
		s.load(delegating + ", notifyBefore: 1s")
		pass(10 * time.Second)
		s.gone("")
		s.says("a", "ci", "Halted", "True")
	})
}

func TestCorrectingAMistakeEndsTheHalt(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		mistaken(s)
		s.rule("a", "ci", "after: 3m, selector: app=ci, maxNewlyOverdue: 2")
		s.says("a", "ci", "Halted", "False")
		s.gone("")
		s.until(3 * time.Minute)
		s.gone("a1 a2 a3")
	})
}

func TestAnEditWhileNoLeaderRunsIsChecked(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.labelled("a", "", "a1", "a2")
		s.labelled("b", "", "b1", "b2")
		s.start(delegating)
		s.rule("a", "ci", "after: 15m, maxNewlyOverdue: 1")
		s.rule("b", "ci", "after: 1m, maxNewlyOverdue: 1")
		s.stop()
		s.until(2 * time.Minute)
		s.rule("a", "ci", "after: 1m, maxNewlyOverdue: 1")
		s.start(delegating)
		s.gone("b1 b2") // A mere backlog.
		s.says("a", "ci", "Halted", "True")
	})
}

func TestObjectsThatAreHandedBackAreUnderTheTenantsBrake(t *testing.T) {
	t.Parallel()
	for name, mistake := range map[string]func(*sharedCluster){
		"a deletion": func(s *sharedCluster) { s.Delete(ExpiryRules, "a", "ci") },
		"an edit":    func(s *sharedCluster) { s.rule("a", "ci", "after: 15m, selector: app=typo, maxNewlyOverdue: 1") },
		"a deletion while no leader runs": func(s *sharedCluster) {
			s.stop()
			s.Delete(ExpiryRules, "a", "ci")
			s.start(delegating)
		},
		"an edit, and a restart": func(s *sharedCluster) {
			s.rule("a", "ci", "after: 15m, selector: app=typo, maxNewlyOverdue: 1")
			s.start(delegating)
		},
	} {
		t.Run(name, func(t *testing.T) {
			withTenants(t, func(s *sharedCluster) {
				s.labelled("a", "app: ci", "a1", "a2")
				s.start(delegating + ", maxNewlyOverdue: 0")
				s.rule("a", "ci", "after: 15m, maxNewlyOverdue: 1")
				s.until(2 * time.Minute)
				s.labelled("b", "", "b1")
				s.until(11 * time.Minute)
				mistake(s)
				s.until(13 * time.Minute)
				if s.gone("b1"); TakeSnapshot([]*Engine{s.engine}, false).ExpiryRules[0].Halted != 1 {
					t.Error("no halt is counted")
				}
				s.rule("a", "ci", "after: 15m")
				s.until(15 * time.Minute)
				s.gone("a1 a2 b1")
			})
		})
	}
}

func TestTheHaltOfADeletedRuleOutlastsARescueAndARestart(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.labelled("a", "", "a1", "a2")
		s.start(delegating)
		s.rule("a", "ci", "after: 15m, maxNewlyOverdue: 1")
		s.until(11 * time.Minute)
		s.Delete(ExpiryRules, "a", "ci")
		pass(time.Minute)
		s.labelled("a", "tidemark.dev/keep: 'true'", "a1")
		s.start(delegating)
		pass(time.Minute)
		s.gone("")
		s.Delete(things, "a", "a2")
		if pass(time.Minute); s.engine.Control.Tenancies("") != nil {
			t.Errorf("the state still has %v", s.engine.Control.Tenancies(""))
		}
	})
}

func TestTheAdminsEditIsUnderTheAdminsBrake(t *testing.T) {
	t.Parallel()
	for name, edit := range map[string]string{"lower bounds": ", delegate: {maxAfter: 1m}", "no more delegation": ""} {
		t.Run(name, func(t *testing.T) {
			withTenants(t, func(s *sharedCluster) {
				const admin = "name: r, THINGS, after: 1m, maxNewlyOverdue: 1"
				s.start(admin + ", delegate: {maxAfter: 1d}")
				for _, namespace := range []string{"a", "b"} {
					s.rule(namespace, "ci", "after: 15m")
					s.labelled(namespace, "", "x")
				}
				s.until(2 * time.Minute)
				s.load(admin + edit)
				s.rule("a", "ci", "after: 15m, maxNewlyOverdue: 1000")
				if s.gone(""); !TakeSnapshot([]*Engine{s.engine}, false).Rules[0].Halted {
					t.Error("the admin's rule is not halted")
				}
			})
		})
	}
}

func TestNothingIsDeletedWhileTheExpiryRulesAreUnknown(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		refuse := func() {
			s.Hook(func(_ context.Context, r kubetest.Request) int {
				if r.Resource == ExpiryRules.Name {
					return http.StatusForbidden
				}
				return 0
			})
			s.CutWatches()
		}
		s.labelled("a", "", "longer")
		s.labelled("b", "", "plain")
		s.labelled("c", "", "undelegated")
		s.rule("a", "ci", "after: 3m")
		refuse()
		s.start("name: c, THINGS, after: 1m, namespaces: [c]", "name: r, THINGS, after: 1m, delegate: {maxAfter: 1h}")
		s.until(2 * time.Minute)
		if s.gone("undelegated"); s.engine.Health.Snapshot("")[1].Ready {
			t.Error("the rule is ready")
		}
		s.Hook(nil)
		pass(10 * time.Second)
		s.gone("plain undelegated")
		refuse()
		s.until(5 * time.Minute)
		s.gone("plain undelegated")
		s.Hook(nil)
		pass(10 * time.Second)
		s.gone("longer plain undelegated")
	})
}

func TestWithoutDelegateOrTheCRDNothingChanges(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.start("name: r, THINGS, after: 1h")
		if n := s.Count("list", ExpiryRules.Name) + s.Count("watch", ExpiryRules.Name); n > 0 {
			t.Errorf("%d requests", n)
		}
	})
	withEngine(t, func(r *running) {
		r.thing("a", "x")
		r.load("name: r, THINGS, after: 1m, delegate: {maxAfter: 1d}")
		pass(time.Minute)
		if r.sent("x"); r.Count("watch", ExpiryRules.Name) > 0 {
			t.Error("it watches a kind that is not served")
		}
	})
}

func TestTheStatusSaysWhatTheRuleDoes(t *testing.T) {
	t.Parallel()
	const admin = "name: r, THINGS, after: 10h, excludeNamespaces: [c], delegate: {minAfter: 10m, maxAfter: 20h}"
	withTenants(t, func(s *sharedCluster) {
		for i := range 12 {
			s.labelled("a", "app: ci", fmt.Sprintf("x%02d", i))
			pass(time.Second)
		}
		s.labelled("a", "app: dry", "dry")
		s.start(admin)
		s.rule("a", "ci", "after: 1s, selector: app=ci")
		s.rule("a", "dry", "after: 11m, selector: app=dry, dryRun: true")
		s.rule("a", "pods", "kind: Pod, after: 1h")
		s.rule("b", "bad", "after: 1 month")
		s.rule("c", "excluded", "after: 1h")
		s.says("a", "ci", "Ready", "True Clamped: Rule r allows 10m to 20h, counted from its creation, so 10m applies in place of 1s.")
		s.says("a", "pods", "Ready", "False NotDelegated: The administrator does not delegate Pod in this namespace. Delegated here: Thing.example.org.")
		s.says("b", "bad", "Ready", "False InvalidSpec: spec.after: ")
		s.says("c", "excluded", "Ready", "Delegated here: nothing.")
		if got := s.stored("a", "ci").Status; got.Tracked != 12 || len(got.Next) != 10 || got.Next[0].Name != "x00" || got.Next[9].Name != "x09" {
			t.Errorf("got %+v", got)
		}
		s.until(12 * time.Minute)
		if got := s.stored("a", "ci").Status; got.Tracked != 0 || len(got.Recent) != 10 || got.Recent[0].Name != "x11" {
			t.Errorf("got %+v", got)
		}
		if got := s.stored("a", "dry").Status; got.Overdue != 1 {
			t.Errorf("got %+v", got)
		}

		writes := s.Count("update", ExpiryRules.Name)
		pass(5 * time.Minute)
		s.start(admin)
		if pass(time.Minute); s.Count("update", ExpiryRules.Name) != writes {
			t.Error("a status was written although nothing changed")
		}
	})
}

func TestStatusesAreWrittenAtABoundedRate(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		for i := range 200 {
			s.Put(ExpiryRules, "{metadata: {namespace: n%d, name: ci, generation: 1}, spec: {kind: Thing, after: 1h}}", i)
		}
		s.start(delegating)
		if pass(time.Second); s.Count("update", ExpiryRules.Name) > 40 {
			t.Errorf("%d writes in two seconds", s.Count("update", ExpiryRules.Name))
		}
		pass(time.Minute)
		for i := range 600 {
			s.labelled("n0", "", fmt.Sprint("x", i))
			pass(100 * time.Millisecond)
		}
		if pass(time.Minute); s.Count("update", ExpiryRules.Name) > 200+13 || s.stored("n0", "ci").Status.Tracked != 600 {
			t.Errorf("%d writes", s.Count("update", ExpiryRules.Name))
		}
	})
}

func TestOnlyTheOldestRulesOfANamespaceApply(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.labelled("a", "", "x")
		s.start(delegating)
		for i := range policy.MaxExpiryRules {
			s.rule("a", fmt.Sprint("old", i), "after: 1h, selector: app=other")
		}
		s.rule("a", "new", "after: 10s")
		s.says("a", "new", "Ready", "False TooManyRules")
		pass(time.Minute)
		s.gone("")
		s.Delete(ExpiryRules, "a", "old0")
		pass(2 * time.Second)
		s.gone("x")
	})
}
