package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/internal/keep"
)

type round struct {
	*Sweeper
	health   *health.Rule
	resource kube.Resource
	// listed is whether any list succeeded, and swept whether any namespace was swept.
	listed, swept bool
	// broken has the scopes whose list failed.
	broken map[string]bool
	// brake is how that stood when the round began, and hold is what has kept the round from deleting.
	brake state.Status
	tally brake.Tally
	hold  *deletion.Hold
	// parents has what the check of each parent has said.
	parents map[kinds.Parent]*deletion.Hold
	finder  *keep.Finder
	// fault is the first check that could not do its work.
	fault *deletion.Hold

	// backlog has the namespaces that have yet to be swept, and found has the figures of the status.
	backlog map[string]backlog
	found   Status
	// deleted counts the objects of the namespace whose turn it is.
	deleted      int
	firstInvalid string
	failures     []error
	failed       int
	// unready is the first failure that only an operator can mend.
	unready error
}

// maxBatches bounds Status.Upcoming. Further objects are counted by the hour alone.
const maxBatches = 10_000

// backlog is what is due in one namespace.
type backlog struct {
	objects int
	values  map[group]sets.Set[string]
}

func (s *Sweeper) newRound(status *health.Rule) *round {
	return &round{
		Sweeper: s, health: status, broken: map[string]bool{}, finder: keep.Snapshot(s.cluster), parents: map[kinds.Parent]*deletion.Hold{},
		backlog: map[string]backlog{}, found: Status{Upcoming: map[Batch]int{}},
	}
}

func (r *round) run(ctx context.Context) error {
	began := time.Now()
	r.brake = r.guard.Status(r.cluster.Now())
	// What a broken list has shown is due all the same.
	r.decideAll(ctx, r.In, func(o *kube.Object, d decision) { r.note(ctx, o, d) }, func(scope string, err error) {
		r.fail(ctx, reasonList, scope, err)
		r.broken[scope] = true
	})
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.listed = r.listed || r.failed == 0
	r.health.Report("list", r.unready)
	if r.unready = nil; r.resource.Kind != "" && r.passBrake() {
		r.sweepAll(ctx)
	}
	if r.fault != nil {
		r.fail(ctx, health.ReasonDelete, "", r.fault)
		r.unready = cmp.Or[error](r.unready, r.fault)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	r.health.Report("delete", r.unready)
	if r.failed > maxFailures {
		r.failures = append(r.failures, fmt.Errorf("and %d more namespaces", r.failed-maxFailures))
	}
	r.update(func() { r.finish(began) })
	return errors.Join(r.failures...)
}

func (r *round) sweepAll(ctx context.Context) {
	for _, namespace := range slices.Sorted(maps.Keys(r.backlog)) {
		// Asking first spares a paused sweep its lists.
		if r.hold = r.guard.Hold(brake.ByRule); r.hold != nil {
			return
		}
		switch err := r.sweep(ctx, namespace); {
		case errors.Is(err, deletion.ErrWithdrawn):
			if hold := deletion.HoldIn(err); hold != nil && hold.Reason != deletion.Frozen {
				r.hold = hold
			}
			return
		case err != nil:
			r.fail(ctx, health.ReasonDelete, namespace, err)
		default:
			r.swept = true
		}
	}
}

// holdOf runs the checks for one object. A request by selector cannot, so what they hold is left out by name.
func (r *round) holdOf(ctx context.Context, o *kube.Object) (hold *deletion.Hold) {
	if parent, found := kinds.ParentOf(r.resource, o); found {
		if _, checked := r.parents[parent]; !checked {
			r.parents[parent] = deletion.ParentCheck(r.cluster.Client, parent, o.Key).Run(ctx)
		}
		hold = r.parents[parent]
	}
	object := deletion.Object{Resource: r.resource, Key: o.Key, UID: o.UID}
	for _, check := range r.finder.Checks(object, keep.OwnersOf(o), r.protected, true) {
		if hold == nil {
			hold = check.Run(ctx)
		}
	}
	if hold != nil && hold.Fault != nil {
		r.fault = cmp.Or(r.fault, hold)
	}
	return hold
}

func (s *Sweeper) resolve(ctx context.Context) (kube.Resource, error) {
	resource, err := s.cluster.Discovery.Resolve(ctx, string(s.APIVersion), s.Kind)
	if err == nil && !resource.Namespaced && s.Namespaces != nil {
		return kube.Resource{}, fmt.Errorf("%s is not in any namespace; remove namespaces from the sweep", resource.Kind)
	}
	return resource, err
}

// decideAll finds the kind, and decides on each of its objects within a namespace, or for "" in all.
func (r *round) decideAll(ctx context.Context, within string, visit func(*kube.Object, decision), failed func(scope string, _ error)) {
	var err error
	if r.resource, err = r.resolve(ctx); err != nil {
		failed("", err)
	}
	if err != nil || within != "" && !r.resource.Namespaced {
		return
	}
	var query kube.Query
	if r.Selector != nil {
		query.LabelSelector = r.Selector.String()
	}
	for _, query.Namespace = range r.scopes(within) {
		r.finder.Wide = query.Namespace == ""
		err := r.cluster.Client.Each(ctx, r.resource, query, func(o *kube.Object) {
			if d, ok := r.decide(o, r.cluster.Now()); ok {
				visit(o, d)
			}
		})
		if r.listed = r.listed || err == nil; err != nil {
			failed(query.Namespace, kube.WithHint(err))
		}
	}
}

func (r *round) note(ctx context.Context, o *kube.Object, d decision) {
	r.count(o, d)
	switch d = r.thaw(d, r.cluster.Now()); {
	case d.state == plan.Held || d.state == plan.Due && r.holdOf(ctx, o) != nil:
		r.found.Kept++
	case d.state == plan.Invalid:
		if r.found.Invalid++; r.firstInvalid == "" {
			r.firstInvalid = o.String() + ": " + r.reason(d)
		}
	case d.state == plan.Due:
		b := r.backlog[o.Namespace]
		if b.objects++; b.values == nil {
			b.values = map[group]sets.Set[string]{}
		}
		if b.values[d.group] == nil {
			b.values[d.group] = sets.New[string]()
		}
		b.values[d.group].Insert(d.value)
		r.backlog[o.Namespace] = b
		r.found.Due++
	default:
		batch := Batch{o.Namespace, d.deadline.UTC()}
		if len(r.found.Upcoming) >= maxBatches && r.found.Upcoming[batch] == 0 {
			batch = Batch{Deadline: batch.Deadline.Truncate(time.Hour)}
		}
		r.found.Upcoming[batch]++
	}
}

func (r *round) fail(ctx context.Context, reason, namespace string, err error) {
	if ctx.Err() != nil {
		return
	}
	r.health.CountError(reason)
	if namespace != "" {
		r.log.Warn("Cannot sweep a namespace; going on with the others", "namespace", namespace, "err", err)
		err = fmt.Errorf("namespace %s: %w", namespace, err)
	} else if reason == health.ReasonDelete {
		r.log.Warn("Cannot sweep everything that is due", "err", err)
	}
	if r.unready == nil && (reason == reasonList || errors.Is(err, errNotAllowed)) {
		r.unready = err
	}
	if r.failed++; r.failed <= maxFailures {
		r.failures = append(r.failures, err)
	}
}

func (r *round) finish(began time.Time) {
	s := &r.status
	if r.found.Invalid > 0 && r.found.Invalid != s.Invalid {
		r.log.Warn("Keeping objects that no label dates; `tidemark plan` lists them", "objects", r.found.Invalid, "first", r.firstInvalid)
	}
	if r.failed == 0 {
		s.Rounds++
	} else {
		s.FailedRounds++
	}
	s.LastRound, s.Seconds = time.Now(), time.Since(began).Seconds()
	s.Due, s.Kept, s.Invalid, s.Upcoming, s.Failures = r.found.Due, r.found.Kept, r.found.Invalid, r.found.Upcoming, nil
	for namespace, b := range r.backlog {
		s.Upcoming[Batch{namespace, s.LastRound}] += b.objects
	}
	if s.Hold = nil; errors.Is(r.unready, errNotAllowed) && !r.swept {
		s.Hold = deletion.Holdf("forbidden", "Tidemark may not delete them")
	}
	for _, err := range r.failures {
		s.Failures = append(s.Failures, err.Error())
	}
}
