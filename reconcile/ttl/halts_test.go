package ttl

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/test/kubetest"
)

// installation is a server in memory with a state, on which leaders come and go.
type installation struct {
	*sharedCluster
	store state.Store
}

// withInstallation starts with twenty things that are an hour old.
func withInstallation(t *testing.T, test func(*installation)) {
	t.Helper()
	withState(t, func(in *installation) {
		in.fill("a", 20)
		pass(time.Hour)
		test(in)
	})
}

func withState(t *testing.T, test func(*installation), more ...kube.Resource) {
	t.Helper()
	withTenants(t, func(s *sharedCluster) {
		test(&installation{s, state.Store{Client: s.connect().Client, Namespace: "own"}})
	}, more...)
}

func (in *installation) fill(namespace string, count int) {
	for i := range count {
		in.Put(things, "{metadata: {namespace: %s, name: t%d}}", namespace, i)
	}
}

func (in *installation) start(text string) {
	in.restart()
	in.reload(text)
}

func (in *installation) reload(text string) {
	in.loadConfig(text)
	pass(2 * time.Second)
}

func (in *installation) once(text string, force bool) error {
	options, stop := in.process()
	defer stop()
	c := parse(in.t, text)
	options.Control.Install(c.Installed())
	options.Control.Await(in.t.Context())
	options.Force, options.WritesStatus = force, options.Control.Unattended()
	return errors.Join(Once(in.t.Context(), options, c), options.Control.RecordPass(in.t.Context()))
}

func (in *installation) edit(change func(*state.State)) {
	in.t.Helper()
	if err := in.store.Update(in.t.Context(), func(s *state.State) error { change(s); return nil }); err != nil {
		in.t.Fatal(err)
	}
	pass(2 * time.Second)
}

func (in *installation) approve() { in.edit(func(s *state.State) { s.Halts[0].Approved = true }) }

// expect checks how many DELETEs have been sent, and how many halts are stored.
func (in *installation) expect(deletes, halts int) {
	in.t.Helper()
	state, err := in.store.Read(in.t.Context())
	if err != nil {
		in.t.Fatal(err)
	}
	if sent := in.Count("delete", things.Name); sent != deletes || len(state.Halts) != halts {
		in.t.Fatalf("%d DELETEs and the halts %+v, want %d and %d halts", sent, state.Halts, deletes, halts)
	}
}

func limited(name, after string) string {
	return fmt.Sprintf("ttl: [{name: %s, %s, after: %s, maxNewlyOverdue: 5}]", name, thing, after)
}

func strict(keys string) string {
	return fmt.Sprintf("ttl: [{name: r, %s, %s}]", thing, keys)
}

func (in *installation) halt() {
	in.t.Helper()
	in.start(limited("r", "7d"))
	in.reload(limited("r", "7m"))
	in.expect(0, 1)
}

func TestWhatAHaltOutlasts(t *testing.T) {
	t.Parallel()
	for what, happen := range map[string]func(*installation){
		"a restart":                      func(in *installation) { in.start(limited("r", "7m")) },
		"a restart with another mistake": func(in *installation) { in.start(limited("r", "6m")) },
		"a restart under another name":   func(in *installation) { in.start(limited("other", "7m")) },
		"a restart after most objects were rescued": func(in *installation) {
			for i := range 19 {
				in.Put(things, "{metadata: {namespace: a, name: t%d, labels: {%s: 'true'}}}", i, kube.KeepKey)
			}
			in.start(limited("r", "7m"))
		},
		"a restart while the state cannot be read": func(in *installation) {
			in.Hook(func(_ context.Context, r kubetest.Request) int {
				return map[string]int{"configmaps": http.StatusInternalServerError}[r.Resource]
			})
			in.start(limited("r", "7m"))
			pass(time.Minute)
			in.Hook(nil)
		},
		"a restart of the API server, which at first refuses everything": func(in *installation) {
			ready := time.Now().Add(10 * time.Second)
			in.Hook(func(context.Context, kubetest.Request) int {
				return map[bool]int{true: http.StatusForbidden}[time.Now().Before(ready)]
			})
			in.start(limited("r", "7m"))
		},
		"the deletion of the state, and a restart": func(in *installation) {
			in.Delete(kinds.ConfigMaps, "own", state.Name(0))
			pass(time.Second)
			in.start(limited("r", "7m"))
		},
		"a damaged state that is then deleted": func(in *installation) {
			in.stop()
			in.Put(kinds.ConfigMaps, `{metadata: {namespace: own, name: tidemark-state}, data: {halts: '[{"rule":"r","dig'}}`)
			in.start(limited("r", "7m"))
			pass(time.Minute)
			in.Delete(kinds.ConfigMaps, "own", state.Name(0))
		},
		"once": func(in *installation) {
			if err := in.once(limited("r", "7m"), false); err == nil || !strings.Contains(err.Error(), "tidemark approve r") {
				in.t.Errorf("once gave %v", err)
			}
		},
		"the approval of an earlier mistake": func(in *installation) {
			in.stop()
			in.approve()
			in.start(limited("r", "6m"))
		},
	} {
		t.Run(what, func(t *testing.T) {
			withInstallation(t, func(in *installation) {
				in.halt()
				happen(in)
				pass(time.Minute)
				if in.expect(0, 1); !TakeSnapshot([]*Engine{in.engine}, false).Rules[0].Halted {
					t.Error("the metric shows no halt")
				}
			})
		})
	}
}

func TestWhatEndsAHalt(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		happen  func(*installation)
		deletes int
	}{
		"an approval":                          {(*installation).approve, 20},
		"an approval after a restart":          {func(in *installation) { in.start(limited("r", "7m")); in.approve() }, 20},
		"an approval while there is no leader": {func(in *installation) { in.stop(); in.approve(); in.start(limited("r", "7m")) }, 20},
		"mending the rule":                     {func(in *installation) { in.reload(limited("r", "8d")) }, 0},
		"mending it with a restart":            {func(in *installation) { in.start(limited("r", "8d")) }, 0},
		"removing it":                          {func(in *installation) { in.reload(limited("other", "7d")) }, 0},
		"once --force": {func(in *installation) {
			if err := in.once(limited("r", "7m"), true); err != nil {
				in.t.Error(err)
			}
		}, 20},
	} {
		t.Run(what, func(t *testing.T) {
			withInstallation(t, func(in *installation) {
				in.halt()
				c.happen(in)
				pass(3 * time.Second)
				in.expect(c.deletes, 0)
			})
		})
	}
}

func TestAnApprovalDoesNotCoverTheSameMistakeMadeAgain(t *testing.T) {
	t.Parallel()
	withInstallation(t, func(in *installation) {
		in.halt()
		stored, _ := in.store.Read(in.t.Context())
		in.reload(limited("r", "7d"))
		in.reload(limited("r", "7m"))
		in.edit(func(s *state.State) { s.Halts[0], s.Halts[0].Approved = stored.Halts[0], true })
		in.expect(0, 1)
	})
}

func TestAReloadIsCheckedByTheNextLeaderIfThisOneDiesWhileCounting(t *testing.T) {
	t.Parallel()
	withInstallation(t, func(in *installation) {
		in.start(limited("r", "7d"))
		in.Hook(func(ctx context.Context, r kubetest.Request) int {
			if r.Verb == "list" && r.Resource == things.Name {
				<-ctx.Done()
			}
			return 0
		})
		in.reload(limited("r", "7m"))
		in.Hook(nil)
		in.start(limited("r", "7m"))
		in.expect(0, 1)
	})
}

func TestTheStrictBrake(t *testing.T) {
	t.Parallel()
	for what, c := range map[string]struct {
		happen         func(*installation)
		deletes, halts int
	}{
		"halts a first start":                {func(in *installation) { in.start(strict("after: 7m")) }, 0, 1},
		"halts a change with a restart":      {func(in *installation) { in.start(strict("after: 7d")); in.start(strict("after: 7m")) }, 0, 1},
		"halts a reload under the old limit": {func(in *installation) { in.start(strict("after: 7d")); in.reload(strict("after: 7m")) }, 0, 1},
		"gives way to the rule's own limit": {func(in *installation) {
			in.start(strict("after: 7m"))
			in.reload(strict("after: 7m, maxNewlyOverdue: 100"))
		}, 20, 0},
		"takes a backlog for a backlog": {func(in *installation) {
			in.start(strict("after: 2h"))
			in.stop()
			pass(2 * time.Hour)
			in.start(strict("after: 2h"))
		}, 20, 0},
		"lets half of what the rule covers pass": {func(in *installation) {
			for i := range 20 {
				in.Put(things, "{metadata: {namespace: a, name: new%d}}", i)
			}
			in.start(strict("after: 7m"))
		}, 20, 0},
		"halts the removal of a rule that shielded the objects": {func(in *installation) {
			in.start(strict("after: 7d}, {name: rest, after: 7m, " + thing))
			in.start(strings.Replace(strict("after: 7m"), "name: r", "name: rest", 1))
		}, 0, 1},
		"binds once": {func(in *installation) {
			if err := in.once(strict("after: 7m"), false); err == nil || !strings.Contains(err.Error(), "tidemark once --rule r --force") {
				in.t.Errorf("once gave %v", err)
			}
		}, 0, 1},
		"is off under brake: none":               {func(in *installation) { in.start("brake: none\n" + strict("after: 7m")) }, 20, 0},
		"counts a rule's own limit at a restart": {func(in *installation) { in.start(limited("r", "7d")); in.start(limited("r", "7m")) }, 0, 1},
	} {
		t.Run(what, func(t *testing.T) {
			withInstallation(t, func(in *installation) {
				c.happen(in)
				in.expect(c.deletes, c.halts)
			})
		})
	}
}

func TestAPauseOutlastsARestartAndEndsOnTime(t *testing.T) {
	t.Parallel()
	withInstallation(t, func(in *installation) {
		in.start(limited("r", "2h"))
		in.edit(func(s *state.State) { s.Pause(state.Pause{Rule: "r", Until: time.Now().Add(3 * time.Hour)}) })
		pass(2 * time.Hour)
		in.start(limited("r", "2h"))
		pass(time.Hour - 6*time.Second)
		in.expect(0, 0)
		pass(2 * time.Second)
		in.expect(20, 0)
	})
}

func TestWithoutTheRightToTheStateNothingIsDeleted(t *testing.T) {
	t.Parallel()
	// A sweep of ConfigMaps brings the right to list them, and no other.
	for _, allowed := range []string{"", "list"} {
		withInstallation(t, func(in *installation) {
			in.Hook(func(_ context.Context, r kubetest.Request) int {
				return map[bool]int{true: http.StatusForbidden}[r.Resource == "configmaps" && r.Verb != allowed]
			})
			in.start("brake: none\n" + strict("after: 7m"))
			if sent, stops := in.Count("delete", things.Name), in.engine.Control.Snapshot(); sent != 0 || stops.Available {
				t.Errorf("with the right to %q there are %d DELETEs, and %+v", allowed, sent, stops)
			}
		})
	}
}
