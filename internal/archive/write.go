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
)

const (
	// maxWrites is how many of a Namespace's contents are written at once.
	maxWrites = 8
	// discardTimeout bounds the removal of a record whose DELETE was refused.
	discardTimeout = 10 * time.Second
)

// attempt is the record of one try at deleting an object.
type attempt struct {
	*Archive
	cluster  *cluster.Cluster
	recorder *Recorder
	// shelf is nil without undo.
	shelf    *shelf
	deletion deletion.Object
	// shared is what the records of a Namespace and of its contents have in common.
	shared Header
	// keys are the files that may have been written.
	keys []string
	// whole is true once all is stored, and needed once a DELETE of this version may have landed.
	whole, needed bool
	// written is the size of the files.
	written int
}

// write stores the very version that the DELETE names as its precondition.
func (a *attempt) write(ctx context.Context) error {
	d := a.deletion
	object, err := a.unchanged(a.cluster.Client.GetCached(ctx, d.Resource, d.Key, d.ResourceVersion))
	if err != nil {
		return err
	}
	header := a.header(d.Resource, object)
	key := newKey(&header)
	if header.IsNamespace() {
		if header.Contents, err = a.writeContents(ctx, folderOf(key)); err != nil {
			return err
		}
		// If it has begun to terminate meanwhile, some of its contents may have been missed.
		if _, err := a.unchanged(a.cluster.Client.GetMeta(ctx, d.Resource, d.Key)); err != nil {
			return err
		}
	}
	file, err := a.file(key, header, object)
	if err != nil {
		return err
	}
	return a.put(ctx, key, file)
}

// unchanged passes on the result of a read, unless that is not the version to be deleted.
func (a *attempt) unchanged(object *kube.Object, err error) (*kube.Object, error) {
	d := a.deletion
	if err == nil && (object.UID != d.UID || object.ResourceVersion != d.ResourceVersion) {
		err = apierrors.NewConflict(d.Resource.GroupResource(), d.Key.Name, errors.New("it changed before it was archived"))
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
	query := kube.Query{Workspace: a.deletion.Key.Workspace, Namespace: a.deletion.Key.Name, Content: true}
	for _, kind := range kinds {
		if _, err := a.cluster.Client.List(ctx, kind, query, func(object *kube.Object) error {
			count++
			header := a.header(kind, object)
			key := folder + "/" + fileName(&header)
			file, err := a.file(key, header, object)
			if err == nil {
				puts.Go(func() error { return a.put(ctx, key, file) })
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

// file returns the record that is about to be written at a key.
func (a *attempt) file(key string, h Header, object *kube.Object) ([]byte, error) {
	content, err := object.Content()
	if err != nil {
		return nil, err
	}
	a.keys = append(a.keys, key)
	encoder := encode
	if a.keepsSecrets {
		encoder = encodeWhole
	}
	file, err := encoder(h, content, a.recipients)
	a.written += len(file)
	return file, err
}

// discard removes the files, a Namespace's own first, so that history does not tell of a deletion that never was.
func (a *attempt) discard(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), discardTimeout)
	defer cancel()
	for i, key := range slices.Backward(a.keys) {
		if err := a.remove(ctx, key); err != nil {
			if a.whole && i == len(a.keys)-1 {
				a.cluster.Log.Warn("Cannot remove the record of a deletion that did not happen", "record", a.locate(key), "err", err)
			}
			return
		}
	}
}
