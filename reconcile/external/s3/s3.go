// Package s3 provides the prefixes and objects below a prefix of a bucket.
package s3

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
)

const (
	// longTimeout bounds a List or a Delete, which may take thousands of requests.
	longTimeout   = 30 * time.Minute
	maxMarkerSize = 64 << 10
)

// Provider never names a version, so in a versioned bucket it only adds delete markers.
type Provider struct {
	bucket *location.Bucket
	layout *location.Layout
}

var errStop = errors.New("seen enough")

// New makes no request.
func New(c location.BucketConfig, l *location.Layout) (*Provider, error) {
	b, err := location.NewBucket(c)
	return &Provider{b, l}, err
}

// List descends one level of the layout at a time, so it never reads the keys inside an item.
func (p *Provider) List(ctx context.Context, found func(external.Item)) error {
	ctx, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	return p.list(ctx, "", 0, found)
}

func (p *Provider) list(ctx context.Context, parent string, depth int, found func(external.Item)) error {
	return p.bucket.Each(ctx, minio.ListObjectsOptions{Prefix: parent}, func(key string) error {
		id, isPrefix := strings.CutSuffix(key, "/")
		if len(id) <= len(parent) || !p.layout.Fits(depth, id[len(parent):]) {
			return nil
		}
		if depth+1 < p.layout.Depth() {
			if isPrefix {
				return p.list(ctx, id+"/", depth+1, found)
			}
		} else if owner, ok := p.layout.Owner(id); ok && (isPrefix || p.layout.TakesFiles()) {
			found(external.Item{ID: id, Owner: external.Owner(owner)})
		}
		return nil
	})
}

// Find looks at the one path that an owner can have.
func (p *Provider) Find(ctx context.Context, owner external.Owner) ([]external.Item, error) {
	id, named, ok := p.layout.Path(location.Owner(owner))
	if !ok {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, location.RequestTimeout)
	defer cancel()
	if key, err := p.anyKey(ctx, id); key == "" {
		return nil, err
	}
	return []external.Item{{ID: id, Owner: external.Owner(named)}}, nil
}

// Delete removes every key of an item, a thousand at a time. A key that is refused does not stop the others, and fails the item.
func (p *Provider) Delete(ctx context.Context, item external.Item) error {
	ctx, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	if err := p.layout.Check(item.ID, location.Owner(item.Owner)); err != nil {
		return err
	}
	for parent := path.Dir(item.ID); parent != "."; parent = path.Dir(parent) {
		if nested, err := p.has(ctx, parent+"/"+location.MarkerName); nested || err != nil {
			return cmp.Or(err, fmt.Errorf("%s/%s %w", p.bucket.Locate(parent), location.MarkerName, location.ErrNestedRoot))
		}
	}
	var refusal, unlisted error
	refused := 0
	refuse := func(key string, err error) {
		refused, refusal = refused+1, cmp.Or(refusal, fmt.Errorf("%s: %w", p.bucket.Locate(key), err))
	}
	results, err := p.bucket.Client.RemoveObjectsWithIter(ctx, p.bucket.Name, func(yield func(minio.ObjectInfo) bool) {
		if unlisted = p.keys(ctx, item.ID, 0, func(key string) error {
			switch {
			case strings.HasSuffix(key, "/"+location.MarkerName): // A marker sorts before the items beside it, so this is in time for them.
				return fmt.Errorf("%s %w", p.bucket.Locate(key), location.ErrNestedRoot)
			case slices.Contains(strings.Split(key, "/"), ".."): // A server that is backed by files could resolve it to another item's.
				refuse(key, errors.New(`a key with ".." in its path is never deleted; delete it yourself`))
			case !yield(minio.ObjectInfo{Key: p.bucket.Root + key}):
				return errStop
			}
			return nil
		}); unlisted != nil {
			cancel() // The keys that are not yet sent stay.
		}
	}, minio.RemoveObjectsOptions{})
	if err != nil {
		return err
	}
	for result := range results {
		if result.Err != nil {
			refuse(strings.TrimPrefix(result.ObjectName, p.bucket.Root), result.Err)
		}
	}
	if unlisted != nil && !errors.Is(unlisted, errStop) {
		return unlisted
	} else if refused > 0 {
		return fmt.Errorf("%d keys were refused; the first was %w", refused, refusal)
	}
	// The client hides some refusals, and a writer may still be at work.
	key, err := p.anyKey(ctx, item.ID)
	if key != "" {
		return fmt.Errorf("%s is still there after its deletion", p.bucket.Locate(key))
	}
	return err
}

func (p *Provider) has(ctx context.Context, key string) (bool, error) {
	_, err := p.bucket.Client.StatObject(ctx, p.bucket.Name, p.bucket.Root+key, minio.StatObjectOptions{})
	if err != nil && !isNoSuchKey(err) {
		return false, fmt.Errorf("%s: %w", p.bucket.Locate(key), err)
	}
	return err == nil, nil
}

// isNoSuchKey reports whether the bucket exists and the object does not.
func isNoSuchKey(err error) bool { return minio.ToErrorResponse(err).Code == minio.NoSuchKey }

// keys visits an item's keys. The slash after the ID keeps run-1 from taking run-10.
func (p *Provider) keys(ctx context.Context, id string, pageSize int, do func(key string) error) error {
	if p.layout.TakesFiles() {
		isFile, err := p.has(ctx, id)
		if isFile {
			err = do(id)
		}
		if err != nil {
			return err
		}
	}
	return p.bucket.Each(ctx, minio.ListObjectsOptions{Prefix: id + "/", Recursive: true, MaxKeys: pageSize}, do)
}

// anyKey returns one key of an item, or else "" and why there may be one all the same.
func (p *Provider) anyKey(ctx context.Context, id string) (found string, err error) {
	err = p.keys(ctx, id, 1, func(key string) error {
		found = key
		return errStop
	})
	return found, err
}

// MarkerLocation is the marker's URL.
func (p *Provider) MarkerLocation() string { return p.bucket.Locate(location.MarkerName) }

// ReadMarker returns nil if the root has no marker. A missing bucket is an error.
func (p *Provider) ReadMarker(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, location.RequestTimeout)
	defer cancel()
	body, err := p.bucket.Open(ctx, location.MarkerName)
	if isNoSuchKey(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxMarkerSize))
}

// WriteMarker replaces the marker.
func (p *Provider) WriteMarker(ctx context.Context, marker []byte) error {
	return p.bucket.Put(ctx, location.MarkerName, marker)
}

// Versioned reports whether the bucket is known to keep what is deleted.
func (p *Provider) Versioned(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, location.RequestTimeout)
	defer cancel()
	versioning, err := p.bucket.Client.GetBucketVersioning(ctx, p.bucket.Name)
	return err == nil && versioning.Enabled() && len(versioning.ExcludedPrefixes) == 0
}
