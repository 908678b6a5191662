package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/state"
)

const (
	// maxWrites is how many of a Namespace's contents are written at once.
	maxWrites = 8
	// discardTimeout bounds the removal of a record whose DELETE was refused.
	discardTimeout = 10 * time.Second
	// wastedBytesPerSecond is how fast a Namespace that keeps failing may be written, up to a pause of maxPause.
	wastedBytesPerSecond = 64 << 10
	maxPause             = 15 * time.Minute
)

type attempt struct {
	recorder *Recorder
	cluster  *cluster.Cluster
	target   deletion.Object
	// shared is what the records of a Namespace and of its contents have in common.
	shared Header
	// archive is nil if the config has none, and shelf if the rule has no undo.
	archive *Archive
	shelf   *shelf
	// keys are the files that may have been written to the archive.
	keys []string
	// contentBytes is the size of the records of a Namespace's contents.
	contentBytes int
	// whole is true once all is stored, and needed once a DELETE of this version may have landed.
	whole, needed bool
}

func (r *Recorder) Safeguard(c *cluster.Cluster, object deletion.Object, cause Cause) deletion.Safeguard {
	return &attempt{recorder: r, cluster: c, target: object, shared: Header{Cause: cause}}
}

// Safeguard is the recorder's, with the bin for whatever the archive does not take.
func (b *Bin) Safeguard(r *Recorder, object deletion.Object, cause Cause, terms Terms) deletion.Safeguard {
	return &attempt{recorder: r, cluster: b.Cluster, target: object, shared: Header{Cause: cause}, shelf: &shelf{Bin: b, terms: terms}}
}

func (a *attempt) Prepare(ctx context.Context) (err error) {
	r, target := a.recorder, a.target
	a.shared.Time = a.cluster.Now().UTC()
	a.shared.Cluster, _ = a.cluster.Workspaces.Path(target.Key.Workspace)
	last := r.failureOf(target.UID)
	if hold := last.pause.At(a.shared.Time); hold != nil {
		return hold
	}
	if a.archive, err = r.Archive(); err == nil {
		err = a.write(ctx)
	}
	if apierrors.IsConflict(err) || kube.IsGone(err, target.Resource, target.Key.Name) || err != nil && ctx.Err() != nil {
		return err
	}
	if r.count(state.ID{Cluster: a.shared.Cluster, Rule: a.shared.Rule}, err); err != nil {
		return deletion.Faultf("archive", "cannot archive %s %s, so it stays: %w", target.Resource.Kind, target.Key, err)
	}
	a.whole = true
	if earlier := last.unanswered; earlier != nil {
		// Its DELETE had not landed when the object was read just now. At the same version, it still can.
		a.needed = earlier.target.ResourceVersion == target.ResourceVersion
		r.remember(target.UID, failure{at: a.shared.Time})
		earlier.discard(ctx)
	}
	return nil
}

// write stores the very version that the DELETE names as its precondition.
func (a *attempt) write(ctx context.Context) error {
	client, target := a.cluster.Client, a.target
	object, err := a.unchanged(client.GetCached(ctx, target.Resource, target.Key, target.ResourceVersion))
	if err != nil {
		return err
	}
	header := a.header(target.Resource, object)
	key := newKey(&header)
	if header.IsNamespace() {
		if header.Contents, err = a.writeContents(ctx, folderOf(key)); err != nil {
			return err
		}
		// If it has begun to terminate meanwhile, some of its contents may have been missed.
		if _, err := a.unchanged(client.GetMeta(ctx, target.Resource, target.Key)); err != nil {
			return err
		}
	}
	file, err := a.file(key, header, object)
	if err == nil {
		err = a.shelf.commit(ctx)
	}
	if err != nil || a.archive == nil {
		return err
	}
	return a.archive.put(ctx, key, file)
}

// unchanged passes on the result of a read, unless that is not the version to be deleted.
func (a *attempt) unchanged(object *kube.Object, err error) (*kube.Object, error) {
	if err == nil && (object.UID != a.target.UID || object.ResourceVersion != a.target.ResourceVersion) {
		err = apierrors.NewConflict(a.target.Resource.GroupResource(), object.Name, errors.New("it changed before it was archived"))
	}
	return object, kube.WithHint(err)
}

// writeContents holds no more than maxWrites objects at a time.
func (a *attempt) writeContents(ctx context.Context, folder string) (count int, err error) {
	kinds, err := a.cluster.Discovery.NamespaceContents(ctx)
	if err != nil {
		return 0, err
	}
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(maxWrites)
	defer func() { err = cmp.Or(puts.Wait(), err) }()
	query := kube.Query{Workspace: a.target.Key.Workspace, Namespace: a.target.Key.Name, Content: true}
	for _, kind := range kinds {
		if _, err := a.cluster.Client.List(ctx, kind, query, func(object *kube.Object) error {
			count++
			header := a.header(kind, object)
			key := folder + "/" + fileName(&header)
			file, err := a.file(key, header, object)
			if a.contentBytes += len(file); err == nil && a.archive != nil {
				puts.Go(func() error { return a.archive.put(ctx, key, file) })
			}
			return cmp.Or(err, ctx.Err())
		}); err != nil {
			return 0, fmt.Errorf("its %s: %w", kind, kube.WithHint(err))
		}
	}
	return count, nil
}

func (a *attempt) header(resource kube.Resource, object *kube.Object) Header {
	h := a.shared
	h.APIVersion, h.Kind, h.Resource = resource.APIVersion(), resource.Kind, resource.Name
	h.Namespace, h.Name, h.UID, h.ResourceVersion = object.Namespace, object.Name, object.UID, object.ResourceVersion
	return h
}

// file returns the record of an object, as the archive is to have it. What that cannot take whole goes on the shelf.
func (a *attempt) file(key string, h Header, object *kube.Object) (file []byte, err error) {
	content, redacted := object.Manifest(), a.archive != nil && a.archive.recipients == nil && h.isSecret()
	if a.shelf != nil && (a.archive == nil || redacted) {
		if file, err = encode(h, content, nil); err == nil {
			err = a.shelf.add(key, file)
		}
	}
	if err != nil || a.archive == nil {
		return file, err
	}
	a.keys, h.Redacted = append(a.keys, key), redacted
	return encode(h, content, a.archive.recipients)
}

func (a *attempt) Finish(ctx context.Context, err error) {
	if err == nil {
		return
	}
	f := a.recorder.failureOf(a.target.UID)
	f.at = a.cluster.Now()
	f.pause = cmp.Or(a.pause(err, f.at), f.pause)
	if a.whole && (a.needed || !deletion.Stayed(err)) {
		f.unanswered = a
	} else {
		a.discard(ctx)
	}
	a.recorder.remember(a.target.UID, f)
}

// pause is the wait after a Namespace was written in vain, in step with its size.
func (a *attempt) pause(err error, now time.Time) *deletion.Hold {
	wait, hold := min(time.Duration(a.contentBytes/wastedBytesPerSecond)*time.Second, maxPause), deletion.HoldIn(err)
	noLongerWanted := errors.Is(err, deletion.ErrWithdrawn) || apierrors.IsConflict(err) || hold != nil && hold.Fault == nil
	if wait == 0 || noLongerWanted {
		return nil
	}
	pause := *cmp.Or(hold, deletion.Faultf("archive", "its last DELETE failed: %s", err.Error()))
	pause.Until = now.Add(wait)
	return &pause
}

// discard removes the records, a Namespace's own first, so that history does not tell of a deletion that never was.
func (a *attempt) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	var err error
	for _, key := range slices.Backward(a.keys) {
		if err = a.archive.remove(ctx, key); err != nil {
			break
		}
	}
	if err = errors.Join(err, a.shelf.withdraw(ctx)); err != nil && a.whole {
		a.cluster.Log.Warn("Cannot remove the record of a deletion that did not happen", "object", a.target.Key.String(), "err", err)
	}
}
