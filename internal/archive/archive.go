package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"filippo.io/age"
	"github.com/minio/minio-go/v7"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/internal/state"
)

// reader has files by key: a path with slashes, below its root.
type reader interface {
	Open(ctx context.Context, key string) (io.ReadCloser, error)
	// top lists the names of the root's files and folders.
	top(ctx context.Context) ([]string, error)
	// walk visits every file below a folder.
	walk(ctx context.Context, folder string, visit func(key string) error) error
	// Locate names a key for a person.
	Locate(key string) string
}

type writer interface {
	// put returns once the file would outlast a crash. No reader sees a part of it.
	put(ctx context.Context, key string, data []byte) error
	// remove takes a file that is absent as removed.
	remove(ctx context.Context, key string) error
}

// Archive is the records in one place. It is safe for concurrent use.
type Archive struct {
	// Bin, if set, is asked for the Secrets that were archived without their data.
	Bin func() (*Archive, error)

	reader
	// writer is nil for the records of a bin.
	writer
	keep       time.Duration
	recipients []age.Recipient
}

// Open touches neither disk nor network.
func Open(c *config.Archive) (a *Archive, err error) {
	a = &Archive{reader: tree{os.DirFS(c.Directory), c.Directory}, writer: directory(c.Directory), keep: time.Duration(c.Keep)}
	if s := c.S3; s != nil {
		b, err := location.NewBucket(location.BucketConfig{Endpoint: s.Endpoint, Region: s.Region, Bucket: s.Bucket, Prefix: s.Prefix})
		if err != nil {
			return nil, err
		}
		a.reader, a.writer = bucket{b}, bucket{b}
	}
	a.recipients, err = c.PublicKeys()
	return a, err
}

// tree reads a directory, or a bin as it was at one moment.
type tree struct {
	files fs.FS
	root  string
}

func (t tree) Locate(key string) string { return filepath.Join(t.root, key) }

func (t tree) Open(_ context.Context, key string) (io.ReadCloser, error) {
	// Opening a pipe would wait for good.
	if info, err := fs.Stat(t.files, key); err == nil && !info.Mode().IsRegular() {
		return nil, errForeign
	} else if err == nil && info.Size() >= maxRecordBytes {
		return nil, errTooLarge
	}
	return t.files.Open(key)
}

func (t tree) top(context.Context) (names []string, err error) {
	entries, err := fs.ReadDir(t.files, ".")
	for _, entry := range entries {
		if entry.Name() != "lost+found" { // Every new ext4 volume has one.
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// walk goes on past a folder that it cannot read, and then returns why.
func (t tree) walk(_ context.Context, folder string, visit func(key string) error) error {
	var unread error
	err := fs.WalkDir(t.files, folder, func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			return visit(key)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			unread = cmp.Or(unread, err)
		}
		return nil
	})
	return cmp.Or(err, unread)
}

type bucket struct{ *location.Bucket }

func (b bucket) put(ctx context.Context, key string, data []byte) error {
	if err := b.Put(ctx, key, data); err != nil {
		return fmt.Errorf("%s: %w; check archive.s3 and the credentials", b.Locate(""), err)
	}
	return nil
}

func (b bucket) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, location.RequestTimeout)
	defer cancel()
	return b.Client.RemoveObject(ctx, b.Name, b.Root+key, minio.RemoveObjectOptions{})
}

func (b bucket) top(ctx context.Context) (names []string, err error) {
	err = b.Each(ctx, minio.ListObjectsOptions{}, func(key string) error {
		if key != "" {
			names = append(names, strings.TrimSuffix(key, "/"))
		}
		return nil
	})
	return names, err
}

func (b bucket) walk(ctx context.Context, folder string, visit func(key string) error) error {
	return b.Each(ctx, minio.ListObjectsOptions{Prefix: folder + "/", Recursive: true}, func(key string) error {
		if strings.HasSuffix(key, "/") { // Some servers list folders.
			return nil
		}
		return visit(key)
	})
}

// PruneInterval is the pause between two calls of Prune, and so how long a record may outlast archive.keep.
func (a *Archive) PruneInterval() time.Duration { return min(max(a.keep/10, time.Second), time.Hour) }

// Prune removes the records that are older than `keep`, behind the brake like any rule for data.
// It leaves every file that the archive did not write.
func (a *Archive) Prune(ctx context.Context, deleter *deletion.Deleter, guard *state.Guard, now time.Time) (removed int, err error) {
	status := guard.Status(now)
	if !status.Known {
		return 0, deletion.Holdf(deletion.Unknown, "the state is not known")
	}
	if status.Counts {
		// What has fallen due since the last two turns had its countdown.
		tally, sudden := brake.Tally{DataKind: "records"}, status.Cutoff.Add(-a.keep).Add(-2*a.PruneInterval())
		if err := a.olderThan(ctx, now.Add(-a.keep), func(_ string, at time.Time) error {
			if tally.Waiting++; at.Before(sudden) {
				tally.Sudden, tally.Data = tally.Sudden+1, tally.Data+1
			}
			return nil
		}); err != nil {
			return 0, err
		}
		guard.Count(tally, now)
	}
	gate := func() *deletion.Hold { return guard.Hold(brake.ByRule) }
	if hold := gate(); hold != nil {
		return 0, hold
	}
	var failure error
	err = a.olderThan(ctx, now.Add(-a.keep), func(key string, _ time.Time) error {
		target := deletion.Outside(func(ctx context.Context) error { return a.remove(ctx, key) })
		switch done, err := deleter.Delete(ctx, deletion.Request{Target: target, Gate: gate}); {
		case done:
			removed++
		case errors.Is(err, deletion.ErrWithdrawn):
			return err
		case err != nil && failure == nil:
			failure = a.about(key, err)
		}
		return nil
	})
	return removed, errors.Join(err, failure)
}

func (a *Archive) olderThan(ctx context.Context, cutoff time.Time, visit func(key string, at time.Time) error) error {
	names, err := a.top(ctx)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	for _, name := range names {
		if day, foreign := time.Parse(dayLayout, name); foreign != nil || day.After(cutoff) {
			continue
		}
		err = errors.Join(err, a.walk(ctx, name, func(key string) error {
			if at, own := timeOf(key); own && at.Add(time.Second).Before(cutoff) {
				return cmp.Or(visit(key, at), ctx.Err())
			}
			return nil
		}))
	}
	return err
}
