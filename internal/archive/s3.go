package archive

import (
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/tidemark/tidemark/internal/location"
)

// s3Timeout bounds a write, so that a server which hangs shows as a failure.
const s3Timeout = time.Minute

// s3 has the files below a prefix of a bucket.
type s3 struct{ *location.Bucket }

func (s s3) locate(key string) string { return s.URL(s.Root + key) }

func (s s3) put(ctx context.Context, key string, data []byte) error {
	ctx, cancel := context.WithTimeout(ctx, s3Timeout)
	defer cancel()
	if err := s.Put(ctx, s.Root+key, data); err != nil {
		return fmt.Errorf("%s: %w; check archive.s3 and the credentials", s.locate(""), err)
	}
	return nil
}

func (s s3) open(ctx context.Context, key string) (io.ReadCloser, error) {
	return s.Open(ctx, s.Root+key)
}

func (s s3) remove(ctx context.Context, key string) error {
	ctx, cancel := context.WithTimeout(ctx, s3Timeout)
	defer cancel()
	return s.Client.RemoveObject(ctx, s.Name, s.Root+key, minio.RemoveObjectOptions{})
}

func (s s3) top(ctx context.Context) (names []string, err error) {
	err = s.Each(ctx, minio.ListObjectsOptions{Prefix: s.Root}, func(key string) error {
		if name := strings.TrimSuffix(key[len(s.Root):], "/"); name != "" {
			names = append(names, name)
		}
		return nil
	})
	return names, err
}

func (s s3) walk(ctx context.Context, folder string, visit func(key string) error) error {
	return s.Each(ctx, minio.ListObjectsOptions{Prefix: s.Root + folder + "/", Recursive: true}, func(key string) error {
		if strings.HasSuffix(key, "/") { // Some servers list folders.
			return nil
		}
		return visit(key[len(s.Root):])
	})
}
