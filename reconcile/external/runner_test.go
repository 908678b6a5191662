package external_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/reconcile/external"
)

var errDown = errors.New("down")

func down() error { return errDown }

func TestAWatchedDeletionIsFollowedAfterExactlyTheGracePeriod(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.owned("run-1", "run-10", "run-1-old")
		w.orphans("missed")
		opts := defaults()
		opts.Every = 0
		w.start(p, opts)
		w.remove("run-1")
		w.after(grace - time.Millisecond)
		w.put("written-late", owner("run-1", ""))
		if s := w.status(); s.Orphans != 1 {
			t.Errorf("%+v does not show the orphan", s)
		}
		w.expect("run-1", "written-late", "run-10", "run-1-old", "missed")
		w.after(time.Millisecond)
		w.expect("run-10", "run-1-old", "missed")
		w.after(24 * time.Hour)
		w.expect("run-10", "run-1-old", "missed")
		if s := w.status(); s.Deleted != 2 || s.Orphans != 0 || s.Rounds != 0 {
			t.Errorf("status is %+v", s)
		}
	})
}

func TestARoundFindsWhatWasMissedWithNoReadOfALiveOwner(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.owned("a", "b")
		w.orphans("missed")
		w.start(p, defaults())
		w.after(delay + grace - time.Millisecond)
		w.expect("a", "b", "missed")
		w.after(time.Millisecond)
		w.expect("a", "b")
		if s := w.status(); w.count("get") != 1 || s.Items != 2 || s.Rounds != 3 {
			t.Errorf("%d live reads; status is %+v", w.count("get"), s)
		}
	})
}

func TestItemsThatNoListingHadAreNotTakenOffItsCount(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.owned("a", "b", "c")
		opts := defaults()
		opts.Grace, opts.Every = time.Second, time.Hour
		w.start(p, opts)
		w.after(delay)
		w.owned("brief-1", "brief-2")
		w.remove("brief-1", "brief-2")
		w.after(time.Minute)
		if w.expect("a", "b", "c"); w.status().Items != 3 {
			t.Errorf("it counts %d items", w.status().Items)
		}
	})
}

func TestAnOwnerCreatedBetweenTheTwoListsLeavesNoOrphan(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.hook("list items", func() error { w.owned("between"); return nil })
		w.hook("list owners", func() error { w.owned("after"); return nil })
		plan, err := w.newRunner(p, defaults()).Plan(t.Context())
		if err != nil || len(plan.Orphans) != 0 {
			t.Errorf("got %+v, %v", plan, err)
		}
	})
}

func TestAnOwnerThatComesBackKeepsItsData(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		w.owned("seen", "unseen", "twice")
		opts := defaults()
		opts.Every = 0
		w.start(p, opts)
		w.remove("seen", "unseen", "twice")
		w.after(grace / 2)
		w.create("seen", "new")
		w.owned("unseen")
		w.create("twice", "new")
		w.remove("twice")
		w.after(grace - time.Millisecond)
		w.expect("seen", "unseen", "twice")
		w.after(time.Millisecond)
		w.expect("seen", "unseen")
	})
}

func TestAReturnThatOnlyARoundSawBeginsTheGracePeriodAnew(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		w.owned("a")
		w.start(p, defaults())
		w.remove("a")
		w.after(time.Minute)
		w.owned("a")
		w.after(grace - 2*time.Minute)
		w.change(func() { delete(w.owners, "a") })
		w.after(grace)
		w.expect("a")
		w.after(every)
		w.expect()
	})
}

// slow takes an hour over each deletion.
type slow struct{ store }

func (s slow) Delete(ctx context.Context, item external.Item) error {
	select {
	case <-time.After(time.Hour):
		return s.store.Delete(ctx, item)
	case <-ctx.Done():
		return ctx.Err()
	}
}

func TestAnOwnerThatComesBackStopsADeletionUnderWay(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ external.Provider) {
		w.orphans("watched", "listed", "gone")
		w.start(slow{store{w}}, defaults())
		w.after(delay + grace + time.Minute)
		w.create("watched", "new")
		w.owned("listed")
		w.after(2 * time.Hour)
		w.expect("watched", "listed")
		if s := w.status(); s.Orphans+s.Failing+len(s.Errors) != 0 {
			t.Errorf("status is %+v", s)
		}
	})
}

func TestAWatchedOwnerWhoseItemsCannotBeLookedUpIsReported(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ external.Provider) {
		w.owned("a")
		w.hook("find", down)
		opts := defaults()
		opts.Every = 0
		w.start(finder{store{w}}, opts)
		w.remove("a")
		w.after(time.Hour)
		if s := w.status(); s.Failing != 1 || s.Problems[0].Item.Owner.Name != "a" {
			t.Errorf("status is %+v", s)
		}
		w.hook("find", nil)
		w.after(time.Hour)
		w.expect()
	})
}

func TestTheLiveReadIsRepeatedAfterAWaitAtTheGate(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.orphans("a")
		opts := defaults()
		opts.Gate = func(ctx context.Context, _ external.Item, remove func(context.Context) error) error {
			time.Sleep(time.Minute)
			w.owned("a")
			return remove(ctx)
		}
		if err := w.newRunner(p, opts).Once(t.Context()); err != nil {
			t.Fatal(err)
		}
		w.expect("a")
	})
}

func TestAnyFailureDeletesNothingAndHeals(t *testing.T) {
	for _, call := range []string{"identity", "read marker", "list items", "list owners", "get"} {
		t.Run(call, func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, p external.Provider) {
				w.owned("a")
				w.orphans("b")
				w.hook(call, down)
				if err := w.newRunner(p, defaults()).Once(t.Context()); !errors.Is(err, errDown) {
					t.Errorf("Once returned %v", err)
				}
				w.start(p, defaults())
				w.after(time.Hour)
				w.expect("a", "b")
				step := map[string]string{"identity": "marker", "read marker": "marker", "list items": "list", "list owners": "list", "get": "delete"}[call]
				if s := w.status(); s.Err == nil && s.Failing == 0 || s.Errors[step] == 0 || len(s.Errors) != 1 {
					t.Errorf("%+v is silent", s)
				}
				if n := w.count(call); n > 100 {
					t.Errorf("%d attempts in an hour", n)
				}
				w.hook(call, nil)
				w.after(time.Hour)
				w.expect("a")
				if s := w.status(); s.Err != nil || s.Failing != 0 {
					t.Errorf("%+v has not healed", s)
				}
			})
		})
	}
}

func TestAnItemThatFailsOrHangsBlocksNoOther(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		w.orphans("fails", "hangs", "plain")
		w.put("sibling", owner("fails", ""))
		release := make(chan struct{})
		w.hook("delete fails", down)
		w.hook("delete hangs", func() error { <-release; return nil })
		w.start(p, defaults())
		w.after(delay + grace)
		w.orphans("later")
		w.after(time.Hour)
		close(release)
		w.after(0)
		w.expect("fails")
		if n := w.count("delete fails"); n < 10 || n > 25 {
			t.Errorf("%d attempts in an hour", n)
		}
		if s := w.status(); s.Failing != 1 || s.Problems[0].Item.ID != "fails" || !strings.Contains(s.Problems[0].Reason, "down") {
			t.Errorf("status is %+v", s)
		}
	})
}

func TestAnOwnerRestoredWithANewUIDHoldsItsData(t *testing.T) {
	for _, interval := range []time.Duration{0, every} {
		inWorld(t, func(t *testing.T, w *world, p external.Provider) {
			w.change(func() { w.owners["a"] = "old" })
			w.put("a/old", owner("a", "old"))
			opts := defaults()
			opts.Every = interval
			w.start(p, opts)
			w.remove("a")
			w.create("a", "new")
			w.after(time.Hour)
			w.expect("a/old")
			if s := w.status(); s.Held != 1 || s.Orphans != 0 || !strings.Contains(s.Problems[0].Reason, "another UID") {
				t.Errorf("status is %+v", s)
			}
			w.change(func() { delete(w.items, "a/old") })
			if w.after(time.Hour); w.status().Held != 0 {
				t.Error("the item is still reported after a person has removed it")
			}
		})
	}
}

func TestUnfitItemsAreRefusedAndReported(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, p external.Provider) {
		unfit := []string{"", "/", "..", "a/../b", "."}
		for _, id := range unfit {
			w.put(id, owner("gone", ""))
		}
		w.put("nameless", owner("", ""))
		w.put("padded", owner("live ", ""))
		w.put("no such namespace", external.Owner{Namespace: "NS", Name: "shared"})
		w.owned("shared")
		w.change(func() { w.items["shared again"] = external.Item{ID: "shared", Owner: owner("gone", "")} })
		w.orphans("fit")
		w.runner = w.newRunner(p, defaults())
		if err := w.runner.Once(t.Context()); err == nil || !strings.Contains(err.Error(), "10 listed items are unfit") {
			t.Errorf("Once returned %v", err)
		}
		w.expect(append(unfit, "nameless", "padded", "no such namespace", "shared", "shared again")...)
	})
}

func TestIgnoredOwnersAreLeftAlone(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		w.owned("skip-watched")
		w.orphans("skip-missed", "other")
		opts := defaults()
		opts.Ignore = func(o external.Owner) bool { return strings.HasPrefix(o.Name, "skip") }
		w.start(p, opts)
		w.remove("skip-watched")
		w.after(time.Hour)
		w.expect("skip-watched", "skip-missed")
	})
}

func TestADryRunWritesNothing(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ external.Provider) {
		w.marker = nil
		w.owned("a", "b", "c")
		w.orphans("missed")
		opts := defaults()
		opts.DryRun = true
		w.start(ensurer{store{w}}, opts)
		w.remove("a")
		w.create("d", "uid")
		w.after(time.Hour)
		if n := w.count("delete") + w.count("ensure") + w.count("write"); n != 0 || w.status().Orphans != 2 || w.count("get") != 2 {
			t.Errorf("%d writes, %d live reads; status is %+v", n, w.count("get"), w.status())
		}
	})
}

func TestEnsureIsCalledForEachLiveOwnerAndRetried(t *testing.T) {
	inWorld(t, func(t *testing.T, w *world, _ external.Provider) {
		w.change(func() { w.owners["listed"] = "uid" })
		w.hook("ensure flaky", down)
		w.start(ensurer{store{w}}, defaults())
		w.create("watched", "uid")
		w.create("flaky", "uid")
		w.after(0)
		w.expect("watched")
		w.after(time.Hour)
		w.expect("watched", "listed")
		w.create("watched", "uid")
		w.hook("ensure flaky", nil)
		w.change(func() { delete(w.items, "listed") })
		w.after(time.Hour)
		w.expect("watched", "listed", "flaky")
		if n := w.count("ensure watched"); n != 1 {
			t.Errorf("an owner with its item was ensured %d times", n)
		}
	})
}

func TestResetForgetsWatchedDeletions(t *testing.T) {
	inWorld(t, func(_ *testing.T, w *world, p external.Provider) {
		all := names("a", 20)
		w.owned(all...)
		w.start(p, defaults())
		w.remove(all...)
		w.runner.Reset()
		w.after(time.Hour)
		w.expect(all...)
		w.expectHalt("20 of 20")
	})
}

func TestUnderChurnAndFaultsNothingGoesEarlyAndEveryOrphanGoesInTheEnd(t *testing.T) {
	for seed := range uint64(20) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			inWorld(t, func(t *testing.T, w *world, p external.Provider) {
				random := rand.New(rand.NewPCG(seed, 0))
				all, calls := names("o", 8), []string{"get", "find", "list items", "list owners", "read marker", "identity"}
				goneAt := map[string]time.Time{}
				for _, name := range all {
					w.hook("delete "+name, func() error {
						w.change(func() {
							if _, live := w.owners[name]; live || time.Since(goneAt[name]) < grace {
								t.Errorf("%s went early: live is %t, gone for %s", name, live, time.Since(goneAt[name]))
							}
						})
						return nil
					})
				}
				stop := w.start(p, defaults())
				for step := range 400 {
					name := all[random.IntN(len(all))]
					var live bool
					w.change(func() { _, live = w.owners[name] })
					switch roll := random.IntN(20); {
					case roll == 0:
						stop()
						stop = w.start(p, defaults())
					case roll < 3:
						w.hook(calls[random.IntN(len(calls))], down)
					case roll < 10:
						w.hook(calls[random.IntN(len(calls))], nil)
					case !live:
						w.create(name, fmt.Sprint(step))
						w.orphans(name)
					case roll < 15:
						w.change(func() { goneAt[name] = time.Now() })
						w.remove(name)
					default:
						w.change(func() { goneAt[name] = time.Now(); delete(w.owners, name) })
					}
					w.after(time.Duration(random.Int64N(int64(3 * time.Minute))))
				}
				for _, call := range calls {
					w.hook(call, nil)
				}
				w.after(time.Hour)
				var live []string
				for name := range w.owners {
					live = append(live, name)
				}
				w.expect(live...)
			})
		})
	}
}

func TestOptionsThatWouldRemoveAGuardAreRefused(t *testing.T) {
	for _, opts := range []external.Options{
		{},
		{Grace: grace, Every: -1},
		{Grace: grace, Brake: &external.Brake{Percent: 101}},
	} {
		if _, err := external.NewRunner(store{}, cluster{}, opts); err == nil {
			t.Errorf("%+v was accepted", opts)
		}
	}
}
