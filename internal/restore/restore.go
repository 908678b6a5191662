// Package restore creates objects again from their records in the archive. It overwrites nothing: the only objects
// that it changes are its own copies, and the accounts that the cluster puts into a restored Namespace.
package restore

import (
	"context"
	"io"
	"slices"
	"time"

	"filippo.io/age"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

const (
	// maxRequests is how many objects are restored at once.
	maxRequests = 32
	// batchSize is how many are restored before their results are told, in order.
	batchSize = 256
)

// outcome is what became of a record that did not fail.
type outcome int

const (
	// restored is also the outcome of a manifest that was only prepared.
	restored outcome = iota
	// exists is an object whose name is taken.
	exists
	// regenerated is a part of a Namespace that a controller makes again.
	regenerated
	// runsAgain is an object that was not created, since that may repeat its work.
	runsAgain
	// redacted is a Secret whose data was never stored.
	redacted
)

// Restorer serves one call of Run.
type Restorer struct {
	Archive    *archive.Archive
	Identities []age.Identity
	// Cluster may be nil with PrepareOnly.
	Cluster     *cluster.Cluster
	PrepareOnly bool
	// NoKeep leaves out the mark that keeps a rule from taking an object again.
	NoKeep bool
	// Named is true if one object was asked for by name.
	Named bool
	// With PrepareOnly, Stdout gets nothing but manifests.
	Stdout, Stderr io.Writer
	// Skipped is told of each file that cannot be read.
	Skipped func(error)

	tally

	// These change only between batches.

	// pending are the records that are still to be tried.
	pending map[identity]bool
	// unlinked are the objects that were created before their owners.
	unlinked []*task
	// namespaces are those that come back with their contents.
	namespaces map[string]*task
	// namesFree is true if the last batch was a whole one, and met no object that exists.
	namesFree bool
}

// identity is a deleted object, as an owner reference names it. Objects of one UID can differ in kind and name.
type identity struct {
	uid        types.UID
	kind, name string
}

func identityOf(e archive.Entry) identity { return identity{e.UID, e.Kind, e.Name} }

func identitiesOf(owners []metav1.OwnerReference) (all []identity) {
	for _, owner := range owners {
		all = append(all, identity{owner.UID, owner.Kind, owner.Name})
	}
	return all
}

// task is one record on its way back.
type task struct {
	archive.Entry
	manifest
	outcome  outcome
	err      error
	resource kube.Resource
	// uid is that of the object in the cluster, if it is the restored one.
	uid types.UID
	// unfinished is true while that has yet to get its field managers, and perhaps its owners.
	unfinished bool
}

func (t *task) key() kube.Key { return kube.Key{Namespace: t.Namespace, Name: t.Name} }

// Run restores the entries, and the contents of those that are Namespaces. One that fails stops no other.
func (r *Restorer) Run(ctx context.Context, entries []archive.Entry) error {
	r.namespaces, r.regenerated.Objects, r.progressAt = map[string]*task{}, map[string]int{}, time.Now()
	r.expect(entries)
	wave, entries := shared.Partition(entries, ofKinds(stages[0]))
	r.restoreWave(ctx, wave)
	// Into a Namespace that exists go the contents that it lacks, so that a restore can be repeated.
	for _, e := range wave {
		if e.IsNamespace() && r.namespaces[e.Name] != nil {
			contents, err := r.Archive.Contents(ctx, e, r.Skipped)
			if entries = append(entries, contents...); err != nil {
				r.tell(&task{Entry: e, err: err})
			}
		}
	}
	// What a rule had taken earlier gives way to a namesake that went with the Namespace.
	entries = archive.Latest(entries, fullName)
	r.expect(entries)
	for _, kinds := range stages[1:] {
		wave, entries = shared.Partition(entries, ofKinds(kinds))
		r.restoreWave(ctx, wave)
	}
	r.restoreDependentsFirst(ctx, entries)
	r.settle(ctx, nil)
	return r.sumUp()
}

func (r *Restorer) expect(entries []archive.Entry) {
	r.pending = map[identity]bool{}
	for _, e := range entries {
		r.pending[identityOf(e)] = true
	}
}

// restoreWave restores objects of which none needs another.
func (r *Restorer) restoreWave(ctx context.Context, entries []archive.Entry) {
	for batch := range slices.Chunk(entries, batchSize) {
		if ctx.Err() != nil {
			return
		}
		tasks := shared.Map(batch, maxRequests, func(e archive.Entry) *task {
			t := &task{Entry: e}
			t.err = r.attempt(ctx, t)
			return t
		})
		for _, t := range tasks {
			if delete(r.pending, identityOf(t.Entry)); t.IsNamespace() && t.err == nil {
				r.namespaces[t.Name] = t
			}
		}
		r.namesFree = len(tasks) == batchSize && !slices.ContainsFunc(tasks, func(t *task) bool { return t.outcome == exists })
		r.settle(ctx, tasks)
		r.progress(len(r.pending))
	}
}

// settle finishes and reports the tasks, and earlier ones, that wait for no owner.
func (r *Restorer) settle(ctx context.Context, tasks []*task) {
	ready, waiting := shared.Partition(slices.Concat(tasks, r.unlinked), func(t *task) bool {
		return !t.unfinished || !slices.ContainsFunc(identitiesOf(t.owners), func(owner identity) bool { return r.pending[owner] })
	})
	r.unlinked = waiting
	for i, err := range shared.Map(ready, maxRequests, func(t *task) error { return r.finish(ctx, t) }) {
		if err != nil {
			ready[i].lack("it lacks its field managers, and any owner that came after it, until you run this again: %v", err)
		}
		r.tell(ready[i])
	}
}

// isContent reports whether an object comes back as a part of its Namespace.
func (r *Restorer) isContent(t *task) bool {
	return t.WithNamespace && r.namespaces[t.Namespace] != nil
}

func (r *Restorer) attempt(ctx context.Context, t *task) error {
	deleted, err := r.Archive.Object(ctx, t.Entry, r.Identities)
	if err != nil {
		return err
	}
	switch t.manifest = *newManifest(deleted); {
	case r.isContent(t) && t.madeByCluster(t.Resource):
		t.outcome = regenerated
		return nil
	case t.Redacted && !t.isAccountToken():
		t.outcome = redacted
		return nil
	case r.NoKeep || t.WithNamespace:
		t.renewExpiry(t.Time)
	default: // The mark keeps the rule from taking it again.
		t.set("metadata.labels", kube.KeepKey, "true")
		t.kept = true
	}
	r.linkOwners(ctx, t)
	switch volume := r.linkVolume(ctx, t); {
	case t.runsAgain:
		t.outcome = runsAgain
	case volume != "":
		return r.createOnVolume(ctx, t, volume)
	case !r.PrepareOnly:
		return r.create(ctx, t)
	}
	return nil
}
