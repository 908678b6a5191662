package archive

import (
	"context"
	"maps"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
)

// Recorder archives the deletions of a process, in the archive of whichever config is in force.
type Recorder struct {
	spec func() *config.Archive

	mu      sync.Mutex
	opened  *config.Archive
	archive *Archive
	writes  map[Source]Writes
	retries retries
}

// Source is a rule on a cluster.
type Source struct{ Cluster, Rule string }

// Writes counts the deletions whose record was stored, and those whose record could not be.
type Writes struct{ Stored, Failed uint64 }

// NewRecorder takes a function that returns nil while the config has no archive.
func NewRecorder(spec func() *config.Archive) *Recorder {
	return &Recorder{spec: spec, writes: map[Source]Writes{}}
}

// Writes returns the counts so far.
func (r *Recorder) Writes() map[Source]Writes {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.writes)
}

// On reports whether there is an archive. A nil recorder has none.
func (r *Recorder) On() bool { return r != nil && r.spec() != nil }

// Archive is nil if there is none.
func (r *Recorder) Archive() (*Archive, error) {
	spec := r.spec()
	if spec == nil {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if spec != r.opened {
		opened, err := Open(spec)
		if err != nil {
			return nil, err
		}
		r.opened, r.archive = spec, opened
	}
	return r.archive, nil
}

// Safeguard returns what archives one object, for one attempt.
func (r *Recorder) Safeguard(c *cluster.Cluster, object deletion.Object, cause Cause) deletion.Safeguard {
	return &attempt{recorder: r, cluster: c, deletion: object, shared: Header{Cause: cause}}
}

// Prepare implements deletion.Safeguard.
func (a *attempt) Prepare(ctx context.Context) (err error) {
	r, d := a.recorder, a.deletion
	a.shared.Time = a.cluster.Now().UTC()
	if hold := r.retries.hold(d.UID).At(a.shared.Time); hold != nil {
		return hold
	}
	a.shared.Cluster, _ = a.cluster.Workspaces.Path(d.Key.Workspace)
	if a.Archive, err = r.Archive(); err == nil {
		a.Archive = a.shelf.beside(a.Archive)
	}
	if a.Archive != nil && err == nil {
		err = a.write(ctx)
	} else if err == nil {
		return nil
	}
	if apierrors.IsConflict(err) || kube.IsGone(err, d.Resource, d.Key.Name) || err != nil && ctx.Err() != nil {
		return err
	}
	r.count(Source{a.shared.Cluster, a.shared.Rule}, err)
	if err != nil {
		return deletion.Faultf("archive", "cannot archive %s %s, so it stays: %w", d.Resource.Kind, d.Key, err)
	}
	a.whole = true
	if earlier := r.retries.take(d.UID); earlier != nil {
		// Its DELETE had not landed when the object was read just now. At the same version, it still can.
		a.needed = earlier.deletion.ResourceVersion == d.ResourceVersion
		earlier.discard(ctx)
	}
	return nil
}

func (r *Recorder) count(source Source, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	writes := r.writes[source]
	if err == nil {
		writes.Stored++
	} else {
		writes.Failed++
	}
	r.writes[source] = writes
}
