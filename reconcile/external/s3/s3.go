// Package s3 provides the prefixes and objects below a prefix of a bucket.
package s3

import (
	"context"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
)

const (
	// The limits on a request for one object, and on a List or Delete, which may take thousands.
	shortTimeout = time.Minute
	longTimeout  = 30 * time.Minute

	maxMarkerSize = 64 << 10
)

// Provider never names a version, so in a versioned bucket it only adds delete markers.
type Provider struct {
	bucket *location.Bucket
	layout *location.Layout
}

var (
	_ external.Finder = (*Provider)(nil)
	_ external.Marker = (*Provider)(nil)
)

// New makes no request.
func New(c location.BucketConfig, l *location.Layout) (*Provider, error) {
	b, err := location.NewBucket(c)
	if err != nil {
		return nil, err
	}
	return &Provider{b, l}, nil
}

// List descends one level of the layout at a time, so it never reads the keys inside an item.
func (p *Provider) List(ctx context.Context, found func(external.Item)) error {
	ctx, cancel := context.WithTimeout(ctx, longTimeout)
	defer cancel()
	return p.list(ctx, "", 0, found)
}

func (p *Provider) list(ctx context.Context, parent string, depth int, found func(external.Item)) error {
	return p.bucket.Each(ctx, minio.ListObjectsOptions{Prefix: p.bucket.Root + parent}, func(key string) error {
		id, isPrefix := strings.CutSuffix(key[len(p.bucket.Root):], "/")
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
	path, named, ok := p.layout.Path(location.Owner(owner))
	item := external.Item{ID: path, Owner: external.Owner(named)}
	if !ok {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	key, err := p.anyKey(ctx, item)
	if key == "" {
		return nil, err
	}
	return []external.Item{item}, nil
}

// MarkerLocation is the marker's URL.
func (p *Provider) MarkerLocation() string { return p.bucket.URL(p.bucket.Root + location.MarkerName) }

// ReadMarker returns nil if the root has no marker. A missing bucket is an error.
func (p *Provider) ReadMarker(ctx context.Context) ([]byte, error) {
	ctx, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	body, err := p.bucket.Open(ctx, p.bucket.Root+location.MarkerName)
	if location.IsNoSuchKey(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer body.Close()
	return io.ReadAll(io.LimitReader(body, maxMarkerSize))
}

// WriteMarker replaces the marker.
func (p *Provider) WriteMarker(ctx context.Context, marker []byte) error {
	ctx, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	return p.bucket.Put(ctx, p.bucket.Root+location.MarkerName, marker)
}

// Versioned reports whether the bucket is known to keep what is deleted.
func (p *Provider) Versioned(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, shortTimeout)
	defer cancel()
	versioning, err := p.bucket.Client.GetBucketVersioning(ctx, p.bucket.Name)
	return err == nil && versioning.Enabled() && len(versioning.ExcludedPrefixes) == 0
}
