package ttl

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/times"
)

// No config in this file has a safety key.

const (
	meant = "ttl: [{name: r, THINGS, after: 30d}]"
	typo  = "ttl: [{name: r, THINGS, after: 30m}]"
)

// editedNow is the managedFields of an edit that sets a label or an annotation.
func editedNow(section, key string) string {
	const fields = "managedFields: [{manager: kubectl-edit, operation: Update, time: '%s', fieldsV1: {'f:metadata': {'f:%s': {'f:%s': {}}}}}]"
	return fmt.Sprintf(fields, time.Now().UTC().Format(time.RFC3339), section, key)
}

func TestAWrongRuleDeletesNothingUntilItIsApproved(t *testing.T) {
	t.Parallel()
	dry := strings.Replace(typo, "30m", "30m, dryRun: true", 1)
	for what, slip := range map[string]func(*installation){
		"at a first start":               func(in *installation) { in.start(typo) },
		"at a restart":                   func(in *installation) { in.start(meant); in.start(typo) },
		"at a reload":                    func(in *installation) { in.start(meant); in.reload(typo) },
		"after a dry run":                func(in *installation) { in.start(dry); in.reload(typo) },
		"through a dry run":              func(in *installation) { in.start(typo); in.reload(dry); in.reload(typo) },
		"through a dry run and restarts": func(in *installation) { in.start(typo); in.start(dry); in.start(typo) },
		"after a rename":                 func(in *installation) { in.start(typo); in.reload(strings.Replace(typo, "name: r", "name: s", 1)) },
		"in once": func(in *installation) {
			if err := in.once(typo, false); err == nil || !strings.Contains(err.Error(), "150 are waiting") {
				in.t.Errorf("once gave %v", err)
			}
			in.start(typo)
		},
	} {
		t.Run(what, func(t *testing.T) {
			withState(t, func(in *installation) {
				in.fill("a", 150)
				pass(time.Hour)
				slip(in)
				pass(10 * time.Minute)
				in.expect(0, 1)
				in.approve()
				in.expect(150, 0)
			})
		})
	}
}

func TestOnceTakesTheBacklogOfARuleThatItHasAccepted(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		in.fill("a", 150)
		for range 2 {
			if err := in.once(typo, false); err != nil {
				t.Error(err)
			}
			pass(time.Hour)
		}
		in.expect(150, 0)
	})
}

func TestAReloadOverThirtyTwoNamespacesHalts(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		const rule = "ttl: [{name: r, apiVersion: v1, kind: Namespace, selector: env=preview, after: %s}]"
		for i := range 32 {
			in.preview(fmt.Sprint("pr-", i))
		}
		in.start(fmt.Sprintf(rule, "30d"))
		in.approve()
		pass(time.Hour)
		in.reload(fmt.Sprintf(rule, "30m"))
		pass(10 * time.Minute)
		in.running.gone(kube.Namespaces, "")
		if in.approve(); len(in.Objects(kube.Namespaces)) > 0 {
			t.Error("one approval was not enough")
		}
	})
}

func TestAPauseFollowsARenamedRule(t *testing.T) {
	t.Parallel()
	for what, rename := range map[string]func(*installation, string){"a reload": (*installation).reload, "a restart": (*installation).start} {
		t.Run(what, func(t *testing.T) {
			withState(t, func(in *installation) {
				in.fill("a", 150)
				in.start(typo)
				in.edit(func(s *state.State) { s.Pause(state.Pause{Rule: "r"}) })
				rename(in, strings.Replace(typo, "name: r", "name: s", 1))
				pass(time.Hour)
				in.expect(0, 0)
				in.edit(func(s *state.State) { s.Resume("s") })
				in.expect(150, 0)
			})
		})
	}
}

func TestOlderNamespacesThatAreLabelledGetTheirTTLAndTheirWarning(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		const rule = "ttl: [{name: r, apiVersion: v1, kind: Namespace, selector: env=preview, after: 3d, notifyBefore: 4h}]"
		for i := range 12 {
			in.Put(kube.Namespaces, "{metadata: {name: old-%d}}", i)
		}
		in.stop()
		pass(30 * times.Day)
		in.start(rule)
		in.approve()
		for i := range 12 {
			in.Put(kube.Namespaces, "{metadata: {name: old-%d, labels: {env: preview}, %s}}", i, editedNow("labels", "env"))
		}
		pass(time.Hour)
		in.stop()
		pass(3*times.Day - 2*time.Hour)
		in.start("alertmanager: {urls: ['http://am']}\n" + rule)
		if pass(59 * time.Minute); len(in.engine.AlertGroups()) != 12 {
			t.Errorf("the warnings are %+v", in.engine.AlertGroups())
		}
		in.running.gone(kube.Namespaces, "")
		if pass(2 * time.Minute); len(in.Objects(kube.Namespaces)) > 0 {
			t.Error("they outlive their TTL")
		}
	})
}

func TestATTLThatIsPutOnAnOldObjectCountsFromThatEdit(t *testing.T) {
	t.Parallel()
	for annotation, lives := range map[string]time.Duration{
		"tidemark.dev/ttl: 7d": 7 * times.Day, "tidemark.dev/ttl: 31d": times.Day, "tidemark.dev/ttl: 0s": 0, "tidemark.dev/expires: 2026-03-02": 0,
	} {
		withState(t, func(in *installation) {
			const rule = "ttl: [{name: r, kind: '*'}]"
			in.Put(statefulSets, "{metadata: {namespace: a, name: db}}")
			pass(30 * times.Day)
			in.start(rule)
			key, _, _ := strings.Cut(annotation, ":")
			in.Put(statefulSets, "{metadata: {namespace: a, name: db, annotations: {%s}, %s}}", annotation, editedNow("annotations", key))
			if pass(time.Second); lives > 0 {
				in.stop()
				pass(lives - time.Minute)
				in.start(rule)
				in.running.gone(statefulSets, "")
				pass(time.Minute)
			}
			in.running.gone(statefulSets, "db")
		}, statefulSets)
	}
}

func TestTheClocksOfAnUnusedRuleRunOutToAnApproval(t *testing.T) {
	t.Parallel()
	const rule = "ttl: [{name: r, apiVersion: v1, kind: PersistentVolumeClaim, unused: true, after: %s}]"
	for what, slip := range map[string]func(*installation){
		"a new rule": func(in *installation) { in.start(fmt.Sprintf(rule, "30m")) },
		"an edit": func(in *installation) {
			in.start(fmt.Sprintf(rule, "30d"))
			in.approve()
			in.reload(fmt.Sprintf(rule, "30m"))
		},
	} {
		t.Run(what, func(t *testing.T) {
			withState(t, func(in *installation) {
				for i := range 120 {
					in.claim(fmt.Sprint("c", i))
				}
				slip(in)
				pass(time.Hour)
				in.start(fmt.Sprintf(rule, "30m"))
				in.running.gone(kinds.Claims, "")
				if halts := in.halts(); len(halts) != 1 || halts[0].Objects != 120 {
					t.Errorf("the halts are %+v", halts)
				}
				if in.approve(); len(in.Objects(kinds.Claims)) > 0 {
					t.Error("one approval was not enough")
				}
			}, kinds.Referrers(kinds.Claims.Kind)...)
		})
	}
}

const delegated = "ttl: [{name: r, THINGS, after: 1h, delegate: {maxAfter: 30d}}]"

func TestATenantsSlipWaitsForAnApproval(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		in.start(delegated)
		in.rule("a", "ci", "after: 2d")
		in.fill("a", 90)
		pass(3 * time.Hour)
		in.rule("a", "ci", "after: 2h")
		pass(10 * time.Minute)
		in.says("a", "ci", "Halted", "True TooManyOverdue")
		in.expect(0, 1)
		in.approve()
		pass(time.Minute)
		in.expect(90, 0)
	})
}

func TestTheNextLeaderKnowsOfAnExpiryRuleThatWasJustDeleted(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		in.start(delegated)
		in.rule("a", "ci", "after: 30d")
		in.fill("a", 30)
		pass(2 * time.Hour)
		in.Delete(ExpiryRules, "a", "ci")
		pass(3 * time.Second)
		in.start(delegated)
		pass(10 * time.Minute)
		in.expect(0, 1)
		in.approve()
		pass(time.Minute)
		in.expect(30, 0)
	})
}

func TestWhatAskedToGoNeedsNoApproval(t *testing.T) {
	t.Parallel()
	jobs := kube.Resource{Group: "batch", Version: "v1", Name: "jobs", Kind: "Job", Namespaced: true}
	withState(t, func(in *installation) {
		const done = "status: {conditions: [{type: Complete, status: 'True', lastTransitionTime: '2026-03-01T00:00:00Z'}]}"
		for i := range 150 {
			in.Put(jobs, "{metadata: {namespace: a, name: j%d, annotations: {tidemark.dev/ttl: 1m}}, %s}", i, done)
		}
		pass(time.Hour)
		in.start("ttl: [{name: jobs, preset: job}, {name: claims, apiVersion: v1, kind: PersistentVolumeClaim, since: creation, after: 30d}]")
		if in.Count("delete", "jobs") != 150 || in.Count("get", "jobs") > 0 {
			t.Errorf("it took %d DELETEs and %d GETs", in.Count("delete", "jobs"), in.Count("get", "jobs"))
		}
		in.Put(kinds.Claims, "{metadata: {namespace: a, name: new, annotations: {tidemark.dev/ttl: 1m}}}")
		pass(time.Minute)
		in.running.gone(kinds.Claims, "new")
	}, jobs, kinds.Claims)
}

func TestARuleForEveryKindDeletesNothingBeforeItHasCountedThemAll(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		for i := range 8 {
			in.Put(things, "{metadata: {namespace: a, name: t%d, annotations: {tidemark.dev/ttl: 1m}}}", i)
			in.Put(kube.Pods, "{metadata: {namespace: a, name: p%d, annotations: {tidemark.dev/ttl: 1m}}}", i)
		}
		pass(time.Hour)
		in.on("list", kube.Pods, func() int { time.Sleep(10 * time.Second); return 0 })
		in.start("ttl: [{name: r, kind: '*'}]")
		pass(time.Minute)
		in.expect(0, 1)
		in.Hook(nil)
		in.approve()
		in.expect(8, 0)
	})
}

func TestRulesThatAreRenamedTogetherKeepTheirOwnPauseAndHalt(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		config := func(number int, after string, dry bool) string {
			const rules = "ttl: [{name: a%d, THINGS, namespaces: [a], after: 1h}, {name: b%[1]d, THINGS, namespaces: [b], after: %s, dryRun: %t}]"
			return fmt.Sprintf(rules, number, after, dry)
		}
		in.start(config(0, "7d", false))
		in.edit(func(s *state.State) { s.Pause(state.Pause{Rule: "a0"}) })
		in.fill("a", 12)
		in.fill("b", 12)
		pass(2 * time.Hour)
		in.reload(config(0, "7m", false))
		in.reload(config(0, "7m", true))
		in.reload(config(0, "7m", false))
		in.expect(0, 1)
		in.reload(config(1, "7m", false))
		stops := in.engine.Control.Snapshot()
		if in.expect(0, 2); !stops.Paused("a1") || stops.Paused("b1") {
			t.Errorf("got %+v", stops)
		}
	})
}

func TestTheAdminsDryRunDoesNotEndATenantsHalt(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		in.start(delegated)
		for _, namespace := range []string{"a", "b", "c"} {
			in.rule(namespace, "ci", "after: 2d")
			in.fill(namespace, 20)
		}
		pass(3 * time.Hour)
		in.rule("a", "ci", "after: 2h")
		in.reload(strings.Replace(delegated, "after: 1h", "after: 1h, dryRun: true", 1))
		pass(time.Minute)
		in.reload(delegated)
		pass(time.Minute)
		in.expect(0, 1)
	})
}

func TestAPauseFollowsARuleThatOnlyOnceRuns(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		in.fill("a", 1)
		if err := in.once(typo, false); err != nil {
			t.Error(err)
		}
		in.edit(func(s *state.State) { s.Pause(state.Pause{Rule: "r"}) })
		pass(time.Hour)
		_ = in.once(strings.Replace(typo, "name: r", "name: s", 1), false)
		in.expect(0, 0)
	})
}

func TestAClusterThatJoinsAFleetIsCounted(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		in.name = "eu"
		in.start(typo)
		in.stop()
		in.fill("a", 150)
		pass(time.Hour)
		in.name = "us"
		for range 2 {
			in.start(typo)
			in.expect(0, 1)
		}
		in.approve()
		in.expect(150, 0)

		// From then on its backlog is a mere backlog.
		in.stop()
		in.fill("b", 150)
		pass(time.Hour)
		in.start(typo)
		in.expect(300, 0)
	})
}

func TestAHaltOfOnceOutlastsARescueUntilItIsApproved(t *testing.T) {
	t.Parallel()
	withState(t, func(in *installation) {
		in.fill("a", 20)
		pass(time.Hour)
		_ = in.once(typo, false)
		for i := range 15 {
			in.Delete(things, "a", fmt.Sprint("t", i))
		}
		if err := in.once(typo, false); err == nil || !strings.Contains(err.Error(), "tidemark approve r") {
			t.Errorf("once gave %v", err)
		}
		in.expect(0, 1)
		in.approve()
		if err := in.once(typo, false); err != nil {
			t.Error(err)
		}
		in.expect(5, 0)
	})
}

func TestWithoutADaemonOnceKeepsTheHaltsOfExpiryRules(t *testing.T) {
	t.Parallel()
	for what, slip := range map[string]func(*installation){
		"an edit":    func(in *installation) { in.rule("a", "ci", "after: 2h") },
		"a deletion": func(in *installation) { in.Delete(ExpiryRules, "a", "ci") },
	} {
		t.Run(what, func(t *testing.T) {
			withState(t, func(in *installation) {
				once := func(deletes, halts int) {
					if err := in.once(delegated, false); err != nil {
						t.Error(err)
					}
					in.expect(deletes, halts)
				}
				in.rule("a", "ci", "after: 2d")
				in.fill("a", 30)
				once(0, 0)
				pass(3 * time.Hour)
				slip(in)
				once(0, 1)
				for i := range 25 {
					in.Delete(things, "a", fmt.Sprint("t", i))
				}
				once(0, 1)
				in.approve()
				once(5, 0)
			})
		})
	}
}
