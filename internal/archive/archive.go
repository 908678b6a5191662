package archive

import (
	"context"
	"io"
	"time"

	"filippo.io/age"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/location"
)

// store holds files by key: a path with slashes, below its root.
type store interface {
	// put returns once the file would outlast a crash. No reader sees a part of it.
	put(ctx context.Context, key string, data []byte) error
	open(ctx context.Context, key string) (io.ReadCloser, error)
	// remove takes a file that is absent as removed.
	remove(ctx context.Context, key string) error
	// top lists the names of the root's files and folders.
	top(ctx context.Context) ([]string, error)
	// walk visits every file below a folder.
	walk(ctx context.Context, folder string, visit func(key string) error) error
	// locate names a key for a person.
	locate(key string) string
}

// Archive is the records in one place. It is safe for concurrent use.
type Archive struct {
	store
	keep       time.Duration
	recipients []age.Recipient
	// keepsSecrets is true if the store takes Secrets whole, without recipients.
	keepsSecrets bool
}

// Open touches neither disk nor network.
func Open(c *config.Archive) (a *Archive, err error) {
	a = &Archive{store: directory(c.Directory), keep: time.Duration(c.Keep)}
	if s := c.S3; s != nil {
		b, err := location.NewBucket(location.BucketConfig{Endpoint: s.Endpoint, Region: s.Region, Bucket: s.Bucket, Prefix: s.Prefix})
		if err != nil {
			return nil, err
		}
		a.store = s3{b}
	}
	a.recipients, err = c.PublicKeys()
	return a, err
}
