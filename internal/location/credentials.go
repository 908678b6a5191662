package location

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

// anonymousFor is how long after finding no credentials the chain looks again.
const anonymousFor = time.Minute

type source struct {
	credentials.Provider
	name string
	// expected is true if the environment names it, or it has worked before.
	expected bool
}

// chain takes credentials from the first source that has some. Unlike the library's, it keeps the reasons
// of those that have none, and goes on anonymously only if none was expected to.
type chain struct {
	mu      sync.Mutex
	sources []source
	current *source
	// missing says why there are no credentials, as of missingAt.
	missing   error
	missingAt time.Time
}

func newChain(getenv func(string) string) *chain {
	set := func(keys ...string) bool {
		return slices.ContainsFunc(keys, func(key string) bool { return getenv(key) != "" })
	}
	c := &chain{sources: []source{
		{&credentials.EnvAWS{}, "AWS_ACCESS_KEY_ID with AWS_SECRET_ACCESS_KEY", set("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")},
		{&credentials.EnvMinio{}, "MINIO_ROOT_USER with MINIO_ROOT_PASSWORD", set("MINIO_ROOT_USER", "MINIO_ROOT_PASSWORD")},
		{&credentials.FileAWSCredentials{}, "the AWS credentials file", set("AWS_PROFILE", "AWS_SHARED_CREDENTIALS_FILE")},
	}}
	// One provider serves web identity, containers and, failing those, the instance's metadata.
	switch role := (&credentials.IAM{Client: &http.Client{Timeout: 10 * time.Second}}); {
	case set("AWS_WEB_IDENTITY_TOKEN_FILE"):
		c.sources = append(c.sources, source{role, "the web identity", true})
	case set("AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_CONTAINER_CREDENTIALS_RELATIVE_URI"):
		c.sources = append(c.sources, source{role, "the container's role", true})
	case !strings.EqualFold(getenv("AWS_EC2_METADATA_DISABLED"), "true"):
		c.sources = append(c.sources, source{role, "the instance's role", false})
	}
	return c
}

func (c *chain) RetrieveWithCredContext(cc *credentials.CredContext) (credentials.Value, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	var all, expected []string
	for i := range c.sources {
		s := &c.sources[i]
		value, err := s.RetrieveWithCredContext(cc)
		if value.AccessKeyID != "" && value.SecretAccessKey != "" {
			c.current, s.expected = s, true
			return value, nil
		}
		reason := fmt.Sprintf("%s: %v", s.name, cmp.Or(err, errors.New("not set")))
		if all = append(all, reason); s.expected {
			expected = append(expected, reason)
		}
	}
	if c.current = nil; expected != nil {
		return credentials.Value{}, fmt.Errorf("cannot get S3 credentials from %s", strings.Join(expected, "; nor from "))
	}
	c.missing, c.missingAt = fmt.Errorf("no S3 credentials were found (%s)", strings.Join(all, "; ")), time.Now()
	return credentials.Value{SignerType: credentials.SignatureAnonymous}, nil
}

func (c *chain) Retrieve() (credentials.Value, error) { return c.RetrieveWithCredContext(nil) }

func (c *chain) IsExpired() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.current == nil {
		return time.Since(c.missingAt) > anonymousFor
	}
	return c.current.IsExpired()
}

// explaining is a transport that answers the refusal of an anonymous request with why it was anonymous.
type explaining struct {
	next  http.RoundTripper
	chain *chain
}

func (e explaining) RoundTrip(r *http.Request) (*http.Response, error) {
	response, err := e.next.RoundTrip(r)
	// The library does without a bucket's location if it may not read it.
	if err != nil || response.StatusCode != http.StatusForbidden || r.Header.Get("Authorization") != "" || r.URL.Query().Has("location") {
		return response, err
	}
	_ = response.Body.Close()
	e.chain.mu.Lock()
	defer e.chain.mu.Unlock()
	return nil, fmt.Errorf("the server refuses anonymous requests, and %w", e.chain.missing)
}
