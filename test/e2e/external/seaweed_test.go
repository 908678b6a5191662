package external_test

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/tidemark/tidemark/test/rig"
)

const accessKey, secretKey = "tidemark", "not-a-secret"

var staticKeys = credentials.NewStaticV4(accessKey, secretKey, "")

// startSeaweed returns a client of a new S3 server.
func startSeaweed(t *testing.T) *minio.Client {
	weed, dir, port := rig.Program(t, "weed"), t.TempDir(), rig.Port(t)
	users := rig.WriteFile(t, filepath.Join(dir, "s3.json"), fmt.Sprintf(`{"identities": [{"name": "admin",
		"credentials": [{"accessKey": %q, "secretKey": %q}], "actions": ["Admin", "Read", "Write", "List"]}]}`, accessKey, secretKey))
	args := []string{
		"server", "-dir=.", "-ip=127.0.0.1", "-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=16", "-volume.max=100",
		"-volume.minFreeSpace=0", "-filer.localSocket=filer.sock", "-s3", "-s3.localSocket=s3.sock", "-s3.config=" + users,
		"-s3.port.iceberg=0", fmt.Sprint("-s3.port=", port), fmt.Sprint("-s3.port.grpc=", rig.Port(t)),
	}
	for _, part := range []string{"master", "volume", "filer"} {
		args = append(args, fmt.Sprintf("-%s.port=%d", part, rig.Port(t)), fmt.Sprintf("-%s.port.grpc=%d", part, rig.Port(t)))
	}
	server := rig.Start(t, rig.Command{Path: weed, Args: args, Dir: dir})
	client, err := minio.New(fmt.Sprint("127.0.0.1:", port), &minio.Options{Creds: staticKeys, Region: "us-east-1"})
	rig.Must(t, err)
	server.Await(func() error {
		_, err := client.ListBuckets(t.Context())
		return err
	})
	return client
}

type bucket struct {
	t      *testing.T
	client *minio.Client
	name   string
}

func newBucket(t *testing.T, client *minio.Client) bucket {
	b := bucket{t, client, rig.UniqueName("data")}
	rig.Must(t, client.MakeBucket(t.Context(), b.name, minio.MakeBucketOptions{}))
	return b
}

func (b bucket) put(keys ...string) {
	var group errgroup.Group
	group.SetLimit(8)
	for _, key := range keys {
		group.Go(func() error {
			_, err := b.client.PutObject(b.t.Context(), b.name, key, strings.NewReader(""), 0, minio.PutObjectOptions{DisableContentSha256: true})
			return err
		})
	}
	rig.Must(b.t, group.Wait())
}

func (b bucket) holds(want ...string) error {
	var got []string
	for object := range b.client.ListObjectsIter(b.t.Context(), b.name, minio.ListObjectsOptions{Recursive: true}) {
		if object.Err != nil {
			return object.Err
		}
		got = append(got, object.Key)
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("the bucket holds %d keys, beginning with %q; want %q", len(got), got[:min(len(got), 10)], want)
	}
	return nil
}
