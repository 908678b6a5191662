// Package restore creates objects again from their records in the archive. It overwrites nothing: the only objects
// that it changes are its own copies, and the accounts that the cluster puts into a restored Namespace.
package restore

import (
	"context"
	"slices"

	"filippo.io/age"
	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/cluster"
)

const (
	// maxRequests is how many objects are restored at once.
	maxRequests = 32
	// batchSize is how many are restored before their results are told, in order.
	batchSize = 256
)

// Outcome is what became of one record.
type Outcome int

// The outcomes.
const (
	// Restored is also the outcome of a manifest that was only prepared.
	Restored Outcome = iota
	// Exists is an object whose name is taken.
	Exists
	// Regenerated is a part of a Namespace that a controller makes again.
	Regenerated
	// RunsAgain is an object that was not created, since that may repeat its work.
	RunsAgain
	// Redacted is a Secret whose data was never stored.
	Redacted
	Failed
)

// Result is the end of one record.
type Result struct {
	archive.Entry
	Outcome Outcome
	// Manifest is set if the record could be read, and Notes say how the object differs from what was deleted.
	Manifest *unstructured.Unstructured
	Notes    []string
	// Incomplete is true if something of the object has not come back.
	Incomplete bool
	// Kept is true if it was marked to keep.
	Kept bool
	// Err is set for Failed.
	Err error
}

// Restorer serves one call of Run.
type Restorer struct {
	Archive    *archive.Archive
	Identities []age.Identity
	// Cluster may be nil with PrepareOnly.
	Cluster     *cluster.Cluster
	PrepareOnly bool
	// NoKeep leaves out the mark that keeps a rule from taking an object again.
	NoKeep bool
	Report *Report
	// Skipped is told of each file that cannot be read.
	Skipped func(error)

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

// task is one record on its way back.
type task struct {
	archive.Entry
	*manifest
	outcome Outcome
	err     error
	// uid is that of the object in the cluster, if it is the restored one.
	uid types.UID
	// unfinished is true while that has yet to get its field managers, and perhaps its owners.
	unfinished bool
}

// Run restores the entries, and the contents of those that are Namespaces. One that fails stops no other.
func (r *Restorer) Run(ctx context.Context, entries []archive.Entry) {
	r.pending, r.namespaces = map[identity]bool{}, map[string]*task{}
	r.expect(entries)
	first := byStage(entries)
	r.restoreWave(ctx, first[0])
	rest := slices.Concat(first[1:]...)
	// Into a Namespace that exists go the contents that it lacks, so that a restore can be repeated.
	for _, e := range first[0] {
		if e.IsNamespace() && r.namespaces[e.Name] != nil {
			contents, err := r.Archive.Contents(ctx, e, r.Skipped)
			if err != nil {
				r.Report.add(Result{Entry: e, Outcome: Failed, Err: err})
			}
			rest = append(rest, contents...)
		}
	}
	// What a rule had taken earlier gives way to a namesake that went with the Namespace.
	rest = archive.Latest(rest, fullName)
	clear(r.pending)
	r.expect(rest)
	staged := byStage(rest)
	for _, wave := range staged[:len(stages)] {
		r.restoreWave(ctx, wave)
	}
	custom := staged[len(stages)]
	for _, wave := range dependentsFirst(custom, r.ownersOf(ctx, custom)) {
		r.restoreWave(ctx, wave)
	}
	r.settle(ctx, nil)
}

func (r *Restorer) expect(entries []archive.Entry) {
	for _, e := range entries {
		r.pending[identityOf(e)] = true
	}
}

// inParallel calls do with each number below n.
func inParallel(n int, do func(i int)) {
	var calls errgroup.Group
	calls.SetLimit(maxRequests)
	for i := range n {
		calls.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = calls.Wait() // None returns an error.
}

// restoreWave restores objects of which none needs another.
func (r *Restorer) restoreWave(ctx context.Context, entries []archive.Entry) {
	for batch := range slices.Chunk(entries, batchSize) {
		if ctx.Err() != nil {
			return
		}
		tasks := make([]*task, len(batch))
		inParallel(len(batch), func(i int) {
			t := &task{Entry: batch[i]}
			t.outcome, t.err = r.attempt(ctx, t)
			tasks[i] = t
		})
		for _, t := range tasks {
			delete(r.pending, identityOf(t.Entry))
			if t.IsNamespace() && t.outcome != Failed {
				r.namespaces[t.Name] = t
			}
		}
		r.namesFree = len(tasks) == batchSize && !slices.ContainsFunc(tasks, func(t *task) bool { return t.outcome == Exists })
		r.settle(ctx, tasks)
		r.Report.progress(len(r.pending))
	}
}

// settle finishes and reports the tasks, and earlier ones, that wait for no owner.
func (r *Restorer) settle(ctx context.Context, tasks []*task) {
	var ready, waiting []*task
	for _, t := range slices.Concat(tasks, r.unlinked) {
		if t.unfinished && slices.ContainsFunc(t.ownerIdentities(), func(owner identity) bool { return r.pending[owner] }) {
			waiting = append(waiting, t)
		} else {
			ready = append(ready, t)
		}
	}
	r.unlinked = waiting
	inParallel(len(ready), func(i int) {
		if t := ready[i]; t.unfinished {
			r.finish(ctx, t)
		}
	})
	for _, t := range ready {
		result := Result{Entry: t.Entry, Outcome: t.outcome, Err: t.err}
		if m := t.manifest; m != nil {
			result.Manifest, result.Notes, result.Incomplete, result.Kept = m.Unstructured, m.notes, m.incomplete, m.kept
		}
		r.Report.add(result)
	}
}

// ownersOf reads whom each entry belongs to. A record that cannot be read fails when its turn comes.
func (r *Restorer) ownersOf(ctx context.Context, entries []archive.Entry) [][]identity {
	owners := make([][]identity, len(entries))
	inParallel(len(entries), func(i int) {
		if deleted, err := r.Archive.Object(ctx, entries[i], r.Identities); err == nil {
			owners[i] = newManifest(deleted).ownerIdentities()
		}
	})
	return owners
}

// isContent reports whether an object comes back as a part of its Namespace.
func (r *Restorer) isContent(t *task) bool {
	return t.WithNamespace && r.namespaces[t.Namespace] != nil
}

func (r *Restorer) attempt(ctx context.Context, t *task) (Outcome, error) {
	deleted, err := r.Archive.Object(ctx, t.Entry, r.Identities)
	if err != nil {
		return Failed, err
	}
	m := newManifest(deleted)
	t.manifest = m
	switch {
	case r.isContent(t) && m.madeByCluster(t.Resource):
		return Regenerated, nil
	case t.Redacted && !m.isAccountToken():
		return Redacted, nil
	case r.NoKeep || t.WithNamespace:
		m.renewExpiry(t.Time)
	default:
		m.keep()
	}
	r.linkOwners(ctx, m)
	if m.kind() == "PersistentVolumeClaim" {
		r.linkVolume(ctx, m)
	}
	switch {
	case m.runsAgain:
		return RunsAgain, nil
	case r.PrepareOnly:
		return Restored, nil
	case m.retained != "":
		return r.createRetained(ctx, t)
	}
	return r.create(ctx, t)
}
