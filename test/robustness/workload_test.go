package robustness

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark/tidemark/test/rig"
)

// story is the life of one object. A request that fails may cut it short: the
// history records what was stored, not what was meant.
type story struct {
	*world
	dice
	// ctx ends the pauses of a story, but not its requests, whose outcome must be known before the final check.
	ctx  context.Context
	name string
}

// runWorkload starts stories at a steady pace until ctx ends, and waits for them.
func (w *world) runWorkload(ctx context.Context, seed uint64) {
	jobs, notes := w.steady.Client(rig.Job(expiringNamespace, "")), w.steady.Client(rig.ConfigMap(expiringNamespace, ""))
	owners := w.steady.Client(rig.Ref("v1", "Secret", ownerNamespace, ""))
	parcels := []dynamic.NamespaceableResourceInterface{w.steady.Resource(parcelAPI, "Parcel"), w.shaky.Resource(parcelAPI, "Parcel")}

	crates := w.steady.Resource(parcelAPI, "Crate")

	var stories sync.WaitGroup
	defer stories.Wait()
	var count uint64
	begin := func(kind string, tell func(story)) {
		count++
		s := story{world: w, dice: newDice(seed, firstStoryStream+count), ctx: ctx, name: fmt.Sprintf("%s-%d", kind, count)}
		stories.Go(func() { tell(s) })
	}
	for tick := 0; pause(ctx, 250*time.Millisecond); tick++ {
		begin("job", func(s story) { s.expiringJob(jobs) })
		begin("note", func(s story) { s.expiringNote(notes) })
		begin("crate", func(s story) { s.crate(crates) })
		if tick%4 == 0 {
			begin("owner", func(s story) { s.owner(owners) })
		}
		// Parcels come in racing bursts, with lulls in which the quotas drain.
		if tick%4 == 0 && tick%64 < 40 {
			for range 12 {
				begin("parcel", func(s story) { s.parcel(pick(s.dice, parcels...)) })
			}
		}
	}
}

func withTTL(o *rig.Object, ttl time.Duration) *rig.Object {
	o.SetAnnotations(map[string]string{ttlKey: ttl.String()})
	return o
}

func (s story) expiringJob(client dynamic.ResourceInterface) {
	job, err := client.Create(s.t.Context(), rig.Job(expiringNamespace, s.name), metav1.CreateOptions{})
	if err != nil || !pause(s.ctx, s.between(0, 2*time.Second)) {
		return
	}
	job.Object["status"] = rig.JobStatus(rig.Succeeded, time.Now())
	if job, err = client.UpdateStatus(s.t.Context(), job, metav1.UpdateOptions{}); err == nil {
		s.reprieve(client, job, rig.Job(expiringNamespace, s.name))
	}
}

func (s story) expiringNote(client dynamic.ResourceInterface) {
	note := withTTL(rig.ConfigMap(expiringNamespace, s.name), s.between(2*time.Second, 6*time.Second))
	if note, err := client.Create(s.t.Context(), note, metav1.CreateOptions{}); err == nil {
		s.reprieve(client, note, rig.ConfigMap(expiringNamespace, s.name))
	}
}

// reprieve may save an object at about its last moment. Later it lets the survivor go.
func (s story) reprieve(client dynamic.ResourceInterface, o, successor *rig.Object) {
	due, _ := deadline(o)
	if !pause(s.ctx, time.Until(due)+s.between(-time.Second, 200*time.Millisecond)) {
		return
	}
	annotate := func(key, value string) {
		_ = s.patch(client, `{"metadata": {"annotations": {%q: %q}}}`, key, value)
	}
	switch s.IntN(8) {
	case 0:
		annotate(ttlKey, "1h")
	case 1:
		annotate(ttlKey, "12s")
	case 2:
		annotate(ttlKey, "soon")
	case 3:
		annotate(keepKey, "true")
	case 4:
		s.delete(client, o)
		o, _ = client.Create(s.t.Context(), successor, metav1.CreateOptions{})
	default:
		return
	}
	if o != nil && pause(s.ctx, 30*time.Second) {
		s.delete(client, o)
	}
}

func (s story) patch(client dynamic.ResourceInterface, format string, args ...any) error {
	_, err := client.Patch(s.t.Context(), s.name, types.MergePatchType, fmt.Appendf(nil, format, args...), metav1.PatchOptions{})
	return err
}

// delete claims the deletion only if it did not find the object gone, so that the daemon's are all judged.
func (s story) delete(client dynamic.ResourceInterface, o *rig.Object) {
	err := client.Delete(s.t.Context(), s.name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)})
	if !apierrors.IsNotFound(err) {
		s.record(func(h *history) { h.ownDeletions[o.GetUID()] = true })
	}
}

func parcel(namespace, name string, size int, ttl time.Duration) *rig.Object {
	o := withTTL(rig.Ref(parcelAPI, "Parcel", namespace, name), ttl)
	o.Object["spec"] = map[string]any{"size": int64(size)}
	return o
}

func (s story) parcel(resource dynamic.NamespaceableResourceInterface) {
	wanted := parcel(pick(s.dice, tenants...), s.name, 1+s.IntN(6), s.between(3*time.Second, 9*time.Second))
	client := resource.Namespace(wanted.GetNamespace())
	stored, err := client.Create(s.t.Context(), wanted, metav1.CreateOptions{})
	s.countAdmission(err)
	if err != nil || !pause(s.ctx, s.between(0, 3*time.Second)) {
		return
	}
	switch s.IntN(6) {
	case 0, 1:
		_ = s.patch(client, `{"spec": {"size": %d}}`, s.IntN(12))
	case 2:
		s.delete(client, stored)
	case 3:
		_, _ = client.Create(s.t.Context(), wanted, metav1.CreateOptions{})
	}
}

func (s story) countAdmission(err error) {
	s.record(func(h *history) {
		if err == nil {
			h.admitted++
		} else if isDenial(err) {
			h.refused++
		}
	})
}

func refusesInDryRun(ctx context.Context, client dynamic.ResourceInterface, o *rig.Object) bool {
	_, err := client.Create(ctx, o, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	return isDenial(err)
}

// isDenial is false for a request that was only told to wait because it could not be decided.
func isDenial(err error) bool {
	return apierrors.IsForbidden(err) && !strings.Contains(err.Error(), "could not be checked")
}

// owner has a directory, and may be replaced within the grace period before it goes for good.
func (s story) owner(client dynamic.ResourceInterface) {
	create := func() bool {
		_, err := client.Create(s.t.Context(), rig.Ref("v1", "Secret", ownerNamespace, s.name), metav1.CreateOptions{})
		return err == nil
	}
	leave := func() {
		s.recordItem(s.name, func(it *item) { it.absences = append(it.absences, absence{from: time.Now()}) })
		_ = client.Delete(s.t.Context(), s.name, metav1.DeleteOptions{})
	}
	if !create() {
		return
	}
	if err := s.makeItem(s.name); err != nil {
		s.t.Error(err)
	}
	if !pause(s.ctx, s.between(time.Second, 8*time.Second)) {
		return
	}
	leave()
	if s.IntN(2) == 0 || !pause(s.ctx, s.between(0, grace*3/4)) || !create() {
		return
	}
	s.recordItem(s.name, func(it *item) { it.absences[0].until = time.Now() })
	// A short life between two absences could pass unseen by a correct daemon.
	if pause(s.ctx, time.Minute) {
		leave()
	}
}

// pause reports whether the whole time passed before ctx ended.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// Each goroutine draws from its own stream of the seed, so that timing cannot change what it draws.
const (
	processStream = iota
	networkStream
	firstStoryStream
)

type dice struct{ *rand.Rand }

func newDice(seed, stream uint64) dice { return dice{rand.New(rand.NewPCG(seed, stream))} }

func (d dice) between(low, high time.Duration) time.Duration {
	return (low + time.Duration(d.Int64N(int64(high-low)))).Round(time.Millisecond)
}

func pick[E any](d dice, choices ...E) E { return choices[d.IntN(len(choices))] }

// shuffled deals every card once, so that even a short run meets every fault.
func shuffled[E any](d dice, cards []E) []E {
	deck := make([]E, len(cards))
	for i, j := range d.Perm(len(cards)) {
		deck[i] = cards[j]
	}
	return deck
}
