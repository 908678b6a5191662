package related

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

type Feature struct {
	schedule.Passive
	*Index
	schedule *schedule.Schedule
	// clocks are by the name of a rule with since.activity, so that they outlast an edit of it.
	clocks map[kube.Key]map[string]*activityClock
	// following belongs to whoever calls Watch.
	following map[config.RelatedKind]*informer.Subscription
}

// New returns the feature with an empty Index, for Watch to fill or for Read to replace.
func New(b *schedule.Schedule) *Feature {
	return &Feature{
		Index: newIndex(b.Resource), schedule: b,
		clocks: map[kube.Key]map[string]*activityClock{}, following: map[config.RelatedKind]*informer.Subscription{},
	}
}

// Observe implements schedule.Feature. A Namespace's clock goes on from the one that it had before.
func (f *Feature) Observe(object *kube.Object, choices []policy.Decision, now policy.Instant) (remember bool) {
	before := f.clocks[object.Key]
	f.Forget(object.Key)
	for _, v := range choices {
		if v.Rule.Unused {
			f.enrol(object)
		}
		if remember = remember || v.Rule.Reads != nil; v.Rule.Since.Activity == nil {
			continue
		}
		clock := &activityClock{edited: f.schedule.EditedAt(object, &v), recorded: recordedOn(object, now)}
		clock.life, _ = f.schedule.Lifetime(v.Rule, object, now.Time()) // The decision has the error.
		if known := before[v.Rule.Name]; known != nil {
			clock.past, clock.latest = known.past, known.latest
		}
		if f.clocks[object.Key] == nil {
			f.clocks[object.Key] = map[string]*activityClock{}
		}
		f.clocks[object.Key][v.Rule.Name] = clock
	}
	return remember
}

func (f *Feature) Forget(key kube.Key) {
	delete(f.clocks, key)
	delete(f.applications, key)
}

func (f *Feature) Resolve(key kube.Key, choices []policy.Decision, now policy.Instant) (resolved []policy.Decision) {
	if !slices.ContainsFunc(choices, func(v policy.Decision) bool { return v.Rule.Reads != nil }) {
		return choices
	}
	for _, v := range choices {
		r := v.Rule
		used := len(f.used(r, key)) > 0
		if used {
			f.schedule.Used(key, r, now)
		}
		switch problem := f.Problem(r.Reads); {
		case problem != nil:
			v = policy.Decision{Rule: r, State: policy.Undecided, Problem: new(problem.Error())}
		case used:
			continue
		case r.Since.Activity != nil && v.State == policy.Scheduled:
			v = f.clocks[key][r.Name].retime(v, f.Activity(r, key, now), now)
		}
		resolved = append(resolved, v)
	}
	return resolved
}

// Watch starts and stops informers until they are those of some kinds. changed is called under the schedule's lock
// whenever a kind may have become known or unknown. Only one goroutine may call Watch, and without that lock.
func (f *Feature) Watch(all *informer.Informers, related []config.RelatedKind, changed func(error)) {
	for kind, subscription := range f.following {
		if !slices.Contains(related, kind) {
			subscription.Close()
			delete(f.following, kind)
			f.schedule.Update(func(policy.Instant) {
				f.forget(f.byKind[kind])
				delete(f.byKind, kind)
			})
		}
	}
	for _, kind := range related {
		if f.following[kind] != nil {
			continue
		}
		var v *kindIndex
		f.schedule.Update(func(policy.Instant) { v = f.open(kind) })
		f.following[kind] = all.Follow(kind.APIVersion, kind.Kind, informer.Want{Content: f.needsContent()}, func(event informer.Event) {
			var l link
			if event.Type == informer.Changed {
				l = f.linkOf(event.Resource, event.Object)
			}
			f.schedule.Update(func(now policy.Instant) {
				if f.handle(v, event, l, now) {
					changed(event.Err)
				}
			})
		})
	}
}

// handle reports whether the event was about the kind as a whole.
func (f *Feature) handle(v *kindIndex, event informer.Event, l link, now policy.Instant) bool {
	known := v.problem == nil
	switch event.Type {
	case informer.Changed, informer.Deleted:
		for _, key := range f.put(v, event.Object.Key, l) {
			f.schedule.ReviewObject(key, now)
		}
		return false
	case informer.Listing:
		f.forget(v)
		v.problem = cmp.Or(v.problem, kube.ErrStarting) // That of the last list stays, so that a rule's cause does not come and go.
	case informer.Synced, informer.Broken, informer.Resumed:
		v.problem = cmp.Or(event.Err, f.admits(event.Resource))
	default:
		return false
	}
	if known != (v.problem == nil) {
		f.schedule.ReviewAll(now)
	}
	return true
}
