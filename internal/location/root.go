package location

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"slices"
	"strings"

	"github.com/minio/minio-go/v7/pkg/s3utils"
)

// DefaultEndpoint is the S3 server of a config that names none.
const DefaultEndpoint = "https://s3.amazonaws.com"

// CheckRoot refuses a root that is more likely a slip than a choice.
func CheckRoot(root string) error {
	switch {
	case !filepath.IsAbs(root):
		return fmt.Errorf("the root %q must be an absolute path, such as /var/lib/scratch", root)
	case slices.Contains(strings.Split(filepath.ToSlash(root), "/"), ".."):
		return fmt.Errorf(`the root %q has ".." in it; write the path that it leads to`, root)
	case strings.ContainsAny(root, "{}*"):
		return fmt.Errorf("the root %q is taken literally; placeholders go in the layout", root)
	case filepath.Dir(filepath.Clean(root)) == filepath.Clean(root):
		return fmt.Errorf("the root %q is the whole file system; name a directory that holds only this data", root)
	}
	return nil
}

// CheckEndpoint accepts the URL of a server, or nothing.
func CheckEndpoint(endpoint string) error {
	u, err := url.Parse(cmp.Or(endpoint, DefaultEndpoint))
	isServer := err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Host != ""
	if !isServer || u.User != nil || strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "" {
		return errors.New("the endpoint must be a URL with only a scheme and a host, such as https://minio.example.org:9000")
	}
	return nil
}

// Service is the same for endpoints that plainly reach the same buckets.
func Service(endpoint string) string {
	u, err := url.Parse(strings.ToLower(cmp.Or(endpoint, DefaultEndpoint)))
	if err != nil {
		return endpoint
	}
	if strings.HasSuffix(u.Hostname(), ".amazonaws.com") {
		return "aws" // a bucket's name is unique across regions
	}
	return strings.TrimSuffix(strings.TrimSuffix(u.Host, ":443"), ":80")
}

func CheckBucket(bucket string) error {
	if err := s3utils.CheckValidBucketName(bucket); err != nil {
		return fmt.Errorf("%q is not the name of a bucket: %w", bucket, err)
	}
	return nil
}

// CheckPrefix refuses a root that is more likely a slip than a choice.
func CheckPrefix(prefix string) error {
	if strings.ContainsAny(prefix, "{}*") {
		return fmt.Errorf("the prefix %q is taken literally, and would match nothing; placeholders go in the layout", prefix)
	}
	for element := range strings.SplitSeq(strings.TrimSuffix(prefix, "/"), "/") {
		if strings.TrimSpace(element) == "" || element == "." || element == ".." {
			return fmt.Errorf(`the prefix %q must be a path such as "runs" or "data/runs": `+
				`not empty, with no "/" in front and no "." or ".." element`, prefix)
		}
	}
	return nil
}
