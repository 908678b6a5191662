package location

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
)

type BucketConfig struct {
	Endpoint string // a URL; empty is AWS
	Region   string
	Bucket   string
	Prefix   string
	// Credentials are the usual chain when nil.
	Credentials *credentials.Credentials
}

// RequestTimeout bounds a request for one object, so that a server which hangs shows as a failure.
const RequestTimeout = time.Minute

// Bucket is a connection. The keys of its methods are those below Root.
type Bucket struct {
	Client *minio.Client
	Name   string
	// Root is the prefix, and ends in a slash.
	Root string
}

// NewBucket makes no request.
func NewBucket(c BucketConfig) (*Bucket, error) {
	if err := cmp.Or(CheckEndpoint(c.Endpoint), CheckBucket(c.Bucket), CheckPrefix(c.Prefix)); err != nil {
		return nil, err
	}
	u, _ := url.Parse(cmp.Or(c.Endpoint, DefaultEndpoint)) // checked above
	options := &minio.Options{
		Creds:      c.Credentials,
		Secure:     u.Scheme == "https",
		Region:     cmp.Or(c.Region, os.Getenv("AWS_REGION")),
		MaxRetries: 3, // callers have their own, longer back-off
	}
	if options.Creds == nil {
		transport, err := minio.DefaultTransport(options.Secure)
		if err != nil {
			return nil, err
		}
		chain := newChain(os.Getenv)
		options.Creds, options.Transport = credentials.New(chain), explaining{transport, chain}
	}
	client, err := minio.New(u.Host, options)
	if err != nil {
		return nil, err
	}
	client.SetS3EnableDualstack(!strings.EqualFold(os.Getenv("AWS_USE_DUALSTACK_ENDPOINT"), "false"))
	return &Bucket{client, c.Bucket, strings.TrimSuffix(c.Prefix, "/") + "/"}, nil
}

// Each visits the keys of a listing, or returns why it could not see them all.
func (b *Bucket) Each(ctx context.Context, opts minio.ListObjectsOptions, do func(key string) error) error {
	listed := b.Locate(opts.Prefix)
	opts.Prefix, opts.FetchOwner = b.Root+opts.Prefix, new(false)
	for object := range b.Client.ListObjectsIter(ctx, b.Name, opts) {
		if object.Err != nil {
			return fmt.Errorf("list %s: %w", listed, object.Err)
		}
		if !strings.HasPrefix(object.Key, opts.Prefix) {
			return fmt.Errorf("list %s: the server answered with %q, which is outside it", listed, object.Key)
		}
		if err := do(object.Key[len(b.Root):]); err != nil {
			return err
		}
	}
	return ctx.Err() // a cancelled listing just ends
}

func (b *Bucket) Open(ctx context.Context, key string) (io.ReadCloser, error) {
	body, _, _, err := minio.Core{Client: b.Client}.GetObject(ctx, b.Name, b.Root+key, minio.GetObjectOptions{})
	return body, err
}

func (b *Bucket) Put(ctx context.Context, key string, document []byte) error {
	ctx, cancel := context.WithTimeout(ctx, RequestTimeout)
	defer cancel()
	// A bucket with object lock takes no upload without a digest.
	opts := minio.PutObjectOptions{ContentType: "application/json", SendContentMd5: true}
	_, err := b.Client.PutObject(ctx, b.Name, b.Root+key, bytes.NewReader(document), int64(len(document)), opts)
	return err
}

// Locate names a key for a person.
func (b *Bucket) Locate(key string) string { return "s3://" + b.Name + "/" + b.Root + key }
