package sweep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/reconcile/internal/keep"
)

// round is one pass over all namespaces.
type round struct {
	*Sweeper
	health   *health.Rule
	resource kube.Resource
	// listed is whether any list succeeded.
	listed bool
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

	backlog            map[string]*backlog // by namespace
	due, kept, invalid int
	upcoming           map[Batch]int // what is not due yet
	firstInvalid       string
	// annotated are the objects that only their annotation or a check keeps, by namespace. With
	// partial, there may be others: a list broke, or they were too many to remember.
	annotated  map[string][]annotated
	partial    bool
	remembered int
	failures   []error
	failed     int
	// unready is the first failure that only an operator can mend.
	unready error
}

// maxRemembered bounds the names in round.annotated, and the deadlines in round.upcoming.
const maxRemembered = 10_000

// annotated is an object that a selector would pick, unless it is left out by name.
type annotated struct {
	name  string
	group group
	value string
}

// backlog is what is due in one namespace.
type backlog struct {
	objects int
	values  map[group]map[string]bool
}

func (s *Sweeper) newRound(status *health.Rule) *round {
	return &round{Sweeper: s, health: status, broken: map[string]bool{}, finder: keep.Snapshot(s.cluster), parents: map[kinds.Parent]*deletion.Hold{},
		backlog: map[string]*backlog{}, annotated: map[string][]annotated{}, upcoming: map[Batch]int{}}
}

func (r *round) run(ctx context.Context) error {
	began := time.Now()
	r.brake = r.guard.Status(r.cluster.Now())
	var err error
	if r.resource, err = r.resolve(ctx); err != nil {
		if ctx.Err() == nil {
			r.fail(ctx, reasonList, "", err)
			r.health.Report("list", err)
			r.finish(began)
		}
		return err
	}
	for _, scope := range r.scopesIn(r.In) {
		// What a broken list has shown is due all the same.
		if err := r.decideAll(ctx, scope, func(o *kube.Object, d decision) { r.note(ctx, o, d) }); err != nil {
			r.fail(ctx, reasonList, scope, err)
			r.partial, r.broken[scope] = true, true
		} else {
			r.listed = true
		}
	}
	r.listed = r.listed || r.failed == 0
	if ctx.Err() == nil {
		r.health.Report("list", r.unready)
	}
	r.unready = nil

	if ctx.Err() == nil && r.passBrake() {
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
	r.finish(began)
	return errors.Join(r.failures...)
}

// scopesIn narrows scopes to one namespace, unless that is "".
func (r *round) scopesIn(namespace string) []string {
	switch {
	case namespace == "":
		return r.scopes()
	case r.resource.Namespaced && r.covers(namespace):
		return []string{namespace}
	}
	return nil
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
	for _, check := range r.finder.Family(deletion.Object{Resource: r.resource, Key: o.Key, UID: o.UID}, keep.OwnersOf(o)) {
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
		err = fmt.Errorf("%s is not in any namespace; remove namespaces from the sweep", resource.Kind)
	}
	return resource, err
}

// decideAll decides on each object of a namespace, or of all for "".
func (r *round) decideAll(ctx context.Context, scope string, visit func(*kube.Object, decision)) error {
	query := kube.Query{Namespace: scope}
	r.finder.Wide = scope == ""
	if r.Selector != nil {
		query.LabelSelector = r.Selector.String()
	}
	_, err := r.cluster.Client.List(ctx, r.resource, query, func(o *kube.Object) error {
		if d, ok := r.decide(o, r.cluster.Now()); ok {
			visit(o, d)
		}
		return nil
	})
	return kube.WithHint(err)
}

func (r *round) note(ctx context.Context, o *kube.Object, d decision) {
	r.count(o, d)
	if d = r.thaw(d, r.cluster.Now()); d.state == plan.Due && r.holdOf(ctx, o) != nil {
		d.state = plan.Held
	}
	switch d.state {
	case plan.Held:
		r.kept++
		r.remember(o, d)
	case plan.Invalid:
		if r.invalid++; r.invalid == 1 {
			r.firstInvalid = o.String() + ": " + r.reason(d)
		}
	case plan.Due:
		b := r.backlog[o.Namespace]
		if b == nil {
			b = &backlog{values: map[group]map[string]bool{}}
			r.backlog[o.Namespace] = b
		}
		if b.values[d.group] == nil {
			b.values[d.group] = map[string]bool{}
		}
		b.values[d.group][d.value] = true
		b.objects++
		r.due++
	case plan.Scheduled:
		batch := Batch{o.Namespace, d.deadline.UTC()}
		if len(r.upcoming) >= maxRemembered && r.upcoming[batch] == 0 {
			batch = Batch{Deadline: batch.Deadline.Truncate(time.Hour)}
		}
		r.upcoming[batch]++
	}
}

func (r *round) remember(o *kube.Object, d decision) {
	if _, labelled := o.Labels[kube.KeepKey]; labelled && !d.group.keepFalse {
		return
	}
	if r.remembered++; r.remembered > maxRemembered {
		r.partial = true
		return
	}
	r.annotated[o.Namespace] = append(r.annotated[o.Namespace], annotated{o.Name, d.group, d.value})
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
	r.mu.Lock()
	defer r.mu.Unlock()
	s := &r.status
	if r.invalid > 0 && r.invalid != s.Invalid {
		r.log.Warn("Keeping objects that no label dates; `tidemark plan` lists them", "objects", r.invalid, "first", r.firstInvalid)
	}
	if r.failed == 0 {
		s.Rounds++
	} else {
		s.FailedRounds++
	}
	s.LastRound, s.Seconds = time.Now(), time.Since(began).Seconds()
	s.Due, s.Kept, s.Invalid, s.Failures = r.due, r.kept, r.invalid, nil
	if s.Upcoming = r.upcoming; r.dryRun || r.hold != nil {
		for namespace, b := range r.backlog {
			s.Upcoming[Batch{namespace, s.LastRound}] += b.objects
		}
	}
	for _, err := range r.failures {
		s.Failures = append(s.Failures, err.Error())
	}
}
