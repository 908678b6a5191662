package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
)

// batchSize is the most keys that S3 deletes in one request.
const batchSize = 1000

var errStop = errors.New("seen enough")

// Delete removes every key of an item. A key that is refused does not stop the
// others, and fails the item.
func (p *Provider) Delete(ctx context.Context, item external.Item) error {
	if err := p.layout.Check(item.ID, location.Owner(item.Owner)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()

	if err := p.refuseMarkerAbove(ctx, item); err != nil {
		return err
	}
	b := batcher{Provider: p}
	if err := p.keys(ctx, item, 0, func(key string) error { return b.add(ctx, key) }); err != nil {
		return err
	}
	if err := b.flush(ctx); err != nil {
		return err
	}
	if b.refused > 0 {
		return fmt.Errorf("%d keys were refused; the first was %w", b.refused, b.refusal)
	}
	// The client hides some refusals, and a writer may still be at work.
	key, err := p.anyKey(ctx, item)
	if key != "" {
		return fmt.Errorf("%s is still there after its deletion", p.bucket.URL(key))
	}
	return err
}

// refuseMarkerAbove refuses an item that lies in another root, below this one.
func (p *Provider) refuseMarkerAbove(ctx context.Context, item external.Item) error {
	for parent := path.Dir(item.ID); parent != "."; parent = path.Dir(parent) {
		key := p.bucket.Root + parent + "/" + location.MarkerName
		_, err := p.bucket.Client.StatObject(ctx, p.bucket.Name, key, minio.StatObjectOptions{})
		if !location.IsNoSuchKey(err) {
			return fmt.Errorf("%s %w", p.bucket.URL(key), cmp.Or(err, location.ErrNestedRoot))
		}
	}
	return nil
}

// keys visits an item's keys. The slash after the ID keeps run-1 from taking run-10.
func (p *Provider) keys(ctx context.Context, item external.Item, pageSize int, do func(key string) error) error {
	key := p.bucket.Root + item.ID
	if p.layout.TakesFiles() {
		_, err := p.bucket.Client.StatObject(ctx, p.bucket.Name, key, minio.StatObjectOptions{})
		if err == nil {
			err = do(key)
		}
		if err != nil && !location.IsNoSuchKey(err) {
			return fmt.Errorf("%s: %w", p.bucket.URL(key), err)
		}
	}
	return p.bucket.Each(ctx, minio.ListObjectsOptions{Prefix: key + "/", Recursive: true, MaxKeys: pageSize}, do)
}

// anyKey returns one key of an item, or "" if it has none.
func (p *Provider) anyKey(ctx context.Context, item external.Item) (found string, err error) {
	err = p.keys(ctx, item, 1, func(key string) error {
		found = key
		return errStop
	})
	if found != "" {
		return found, nil
	}
	return "", err
}

// batcher deletes keys a request's worth at a time.
type batcher struct {
	*Provider
	batch   []minio.ObjectInfo
	refused int
	refusal error // the first
}

func (b *batcher) add(ctx context.Context, key string) error {
	// A marker sorts before the items beside it, so this comes in time for them.
	if strings.HasSuffix(key, "/"+location.MarkerName) {
		return fmt.Errorf("%s %w", b.bucket.URL(key), location.ErrNestedRoot)
	}
	// A server that is backed by files could resolve such a key to another item's.
	if slices.Contains(strings.Split(key, "/"), "..") {
		b.refuse(key, errors.New(`a key with ".." in its path is never deleted; delete it yourself`))
		return nil
	}
	if b.batch = append(b.batch, minio.ObjectInfo{Key: key}); len(b.batch) < batchSize {
		return nil
	}
	return b.flush(ctx)
}

func (b *batcher) flush(ctx context.Context) error {
	results, err := b.bucket.Client.RemoveObjectsWithIter(ctx, b.bucket.Name, slices.Values(b.batch), minio.RemoveObjectsOptions{})
	if err != nil {
		return err
	}
	for result := range results {
		if result.Err != nil {
			b.refuse(result.ObjectName, result.Err)
		}
	}
	b.batch = b.batch[:0]
	return ctx.Err()
}

func (b *batcher) refuse(key string, err error) {
	b.refused++
	b.refusal = cmp.Or(b.refusal, fmt.Errorf("%s: %w", b.bucket.URL(key), err))
}
