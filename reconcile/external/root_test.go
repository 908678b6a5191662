package external_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/reconcile/external"
)

func TestAnUnmarkedRootIsAdoptedOnlyIfEmptyOrMostlyOwned(t *testing.T) {
	for _, c := range []struct {
		owned, orphans int
		adopted        bool
	}{{0, 0, true}, {2, 1, true}, {1, 1, false}, {0, 1, false}} {
		t.Run(fmt.Sprintf("%d owned and %d not", c.owned, c.orphans), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, p external.Provider) {
				owned, orphans := names("owned", c.owned), names("orphan", c.orphans)
				w.marker = nil
				w.owned(owned...)
				w.orphans(orphans...)
				w.start(p, defaults())
				w.after(time.Hour)
				if !c.adopted {
					w.expect(slices.Concat(owned, orphans)...)
					w.expectHalt("write " + marked + " to the marker (the shelf)")
					w.change(func() { w.marker = []byte("\ufeff" + marked + "\r\n") })
					w.after(time.Hour)
				}
				w.expect(owned...)
				w.expectHalt("")
				if got := strings.Trim(string(w.marker), "\ufeff\r\n"); got != marked {
					t.Errorf("the marker is %s", got)
				}
			})
		})
	}
}

func TestNamesakesWithOtherUIDsDoNotMakeARootOurs(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		w.marker = nil
		w.owners["a"] = "here"
		w.put("a", owner("a", "elsewhere"))
		w.start(p, defaults())
		w.expectHalt("no marker")
	})
}

func TestItemsThatLackTheirOwnersNamespaceAreRefusedAndDoNotMakeARootEmpty(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.marker = nil
		w.owners["a"] = "uid"
		w.put("a", external.Owner{Name: "a"})
		plan, err := w.newRunner(p, defaults()).Plan(t.Context())
		if err != nil || len(plan.Orphans) != 0 || len(plan.Kept) != 1 || !strings.Contains(plan.Kept[0].Reason, "namespace") ||
			!strings.Contains(plan.Halted, "0 of its 1 items") {
			t.Errorf("got %+v, %v", plan, err)
		}
	})
}

func TestAnotherClustersRootIsNeverChangedEvenByForce(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ external.Provider) {
		p := ensurer{store{w}}
		w.identity = "other"
		w.owned("a", "b", "c")
		w.orphans("d")
		if err := w.newRunner(p, defaults()).Force(t.Context()); !errors.Is(err, external.ErrHalted) {
			t.Errorf("Force returned %v", err)
		}
		w.start(p, defaults())
		w.remove("a")
		w.create("e", "uid")
		w.after(time.Hour)
		w.expect("a", "b", "c", "d")
		w.expectHalt(`replace the marker (the shelf) with {"version":1,"cluster":"other"}`)
		if string(w.marker) != marked {
			t.Errorf("the marker is %s", w.marker)
		}
		if n := w.count("list owners"); n > int(time.Hour/every)+2 {
			t.Errorf("a halted root was surveyed %d times in an hour", n)
		}
	})
}

func TestAdoptingARootByHandDoesNotPassTheBrake(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		w.marker = nil
		w.orphans(names("a", 20)...)
		w.start(p, defaults())
		w.after(time.Hour)
		w.change(func() { w.marker = []byte(marked) })
		w.after(time.Hour)
		w.expect(names("a", 20)...)
		w.expectHalt("20 of 20")
	})
}

func TestAClusterOrRootSwappedDuringTheGracePeriodDeletesNothing(t *testing.T) {
	for name, swap := range map[string]func(*world){
		"cluster": func(w *world) { w.identity = "other" },
		"root":    func(w *world) { w.marker = []byte(`{"version":1,"cluster":"other"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
				w.owned("a")
				opts := defaults()
				opts.Every = 0
				w.start(p, opts)
				w.remove("a")
				w.after(grace - time.Second)
				w.change(func() { swap(w) })
				w.after(time.Hour)
				w.expect("a")
				w.expectHalt("belongs to cluster")
			})
		})
	}
}

func TestAMarkerThatCannotBeReadOrWrittenDeletesNothing(t *testing.T) {
	for _, marker := range []string{"", "{", `{"version":2,"cluster":"ours"}`, `{"version":1}`, "unwritable"} {
		inWorld(t, func(t *testing.T, w *world, p external.Provider) {
			if w.marker = []byte(marker); marker == "unwritable" {
				w.marker = nil
				w.hook("write marker", down)
			}
			w.owned("a", "b", "c")
			w.orphans("d")
			w.start(p, defaults())
			w.remove("a")
			w.after(time.Hour)
			w.expect("a", "b", "c", "d")
			if err := w.status().Err; err == nil || !strings.Contains(err.Error(), "the shelf") {
				t.Errorf("%q: the error is %v", marker, err)
			}
		})
	}
}

func TestTheBrakeTripsOnlyPastBothLimits(t *testing.T) {
	for _, c := range []struct {
		owned, orphans int
		brake          *external.Brake
		halts          bool
	}{
		{0, 10, nil, false},
		{11, 11, nil, false},
		{10, 11, nil, true},
		{8, 2, &external.Brake{Percent: 10, Items: 1}, true},
		{0, 50, &external.Brake{Percent: 100}, false},
	} {
		inWorld(t, func(t *testing.T, w *world, p external.Provider) {
			w.owned(names("owned", c.owned)...)
			w.orphans(names("orphan", c.orphans)...)
			opts := defaults()
			opts.Brake = c.brake
			err := w.newRunner(p, opts).Once(t.Context())
			if deleted := w.count("delete"); errors.Is(err, external.ErrHalted) != c.halts || c.halts && deleted != 0 || !c.halts && deleted != c.orphans {
				t.Errorf("%+v: deleted %d, and returned %v", c, deleted, err)
			}
		})
	}
}

func TestAHaltOutlastsARestartAndAPartialRestore(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		all := names("a", 20)
		w.orphans(all...)
		stop := w.start(p, defaults())
		w.after(time.Hour)
		stop()

		w.owned(all[:18]...)
		w.start(p, defaults())
		w.expectHalt("20 of 20")
		w.remove(all[0])
		w.after(time.Hour)
		w.expect(all...)

		w.owned(all[18:]...)
		w.after(time.Hour)
		w.expectHalt("")
		w.expect(all[1:]...)
	})
}

func TestAHaltThatCannotBeStoredOutlastsAPartialRestore(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		all := names("a", 20)
		w.orphans(all...)
		w.hook("write marker", down)
		w.start(p, defaults())
		w.after(time.Hour)
		w.owned(all[:18]...)
		w.after(time.Hour)
		w.expect(all...)
		w.expectHalt("looked ownerless")
		w.owned(all...)
		w.after(time.Hour)
		w.expectHalt("")
	})
}

func TestOwnersRestoredWithNewUIDsDoNotOutweighThoseYetToCome(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		all := names("a", 40)
		for i, name := range all {
			if w.put(name, owner(name, "old")); i < 25 {
				w.owners[name] = "restored"
			}
		}
		w.start(p, defaults())
		w.after(time.Hour)
		w.expect(all...)
		w.expectHalt("15 of 15")
	})
}

func TestWatchedDeletionsDoNotTripTheBrakeEvenWhenTheWatchLags(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		all := names("a", 50)
		w.orphans(all...)
		w.start(p, defaults())
		w.after(delay + time.Second)
		w.remove(all...)
		w.after(grace)
		w.expectHalt("")
		w.expect()
	})
}

func TestForcePassesTheBrakeOneTime(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.orphans(names("a", 20)...)
		w.start(p, defaults())
		w.after(time.Hour)

		began := time.Now()
		if err := w.newRunner(p, defaults()).Force(t.Context()); err != nil || time.Since(began) < grace {
			t.Fatalf("Force returned %v after %s", err, time.Since(began))
		}
		w.expect()
		w.after(every)
		w.expectHalt("")

		w.orphans(names("b", 20)...)
		w.after(time.Hour)
		w.expect(names("b", 20)...)
		w.expectHalt("20 of 20")
	})
}

func TestForceAdoptsAnUnmarkedRoot(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.marker = nil
		w.orphans("a")
		if err := w.newRunner(p, defaults()).Force(t.Context()); err != nil || string(w.marker) != marked {
			t.Errorf("Force returned %v, and left the marker %s", err, w.marker)
		}
		w.expect()
	})
}

func TestTheStoredFormatOfVersion1IsReadAndWritten(t *testing.T) {
	fixture, err := os.ReadFile("testdata/marker-v1.json")
	if err != nil {
		t.Fatal(err)
	}
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		time.Sleep(time.Until(time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)))
		w.owned("a")
		w.orphans(names("b", 11)...)
		_ = w.newRunner(p, defaults()).Once(t.Context())
		if string(w.marker)+"\n" != string(fixture) {
			t.Errorf("wrote %s", w.marker)
		}
		w.marker = fixture
		w.owned(names("b", 10)...)
		w.start(p, defaults())
		w.expectHalt("11 of 12 items looked ownerless at 2026-03-01T12:00:00Z")
	})
}
