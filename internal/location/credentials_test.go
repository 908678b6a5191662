package location

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/minio/minio-go/v7/pkg/credentials"
)

func TestInstanceMetadataCanBeTurnedOffWithoutLosingWebIdentity(t *testing.T) {
	for _, c := range []struct {
		env  map[string]string
		role bool
	}{
		{nil, true},
		{map[string]string{"AWS_EC2_METADATA_DISABLED": "true"}, false},
		{map[string]string{"AWS_EC2_METADATA_DISABLED": "true", "AWS_WEB_IDENTITY_TOKEN_FILE": "token"}, true},
	} {
		sources := newChain(func(key string) string { return c.env[key] }).sources
		if _, role := sources[len(sources)-1].Provider.(*credentials.IAM); role != c.role {
			t.Errorf("%v: looks for a role is %t", c.env, role)
		}
	}
}

// bareEnvironment hides the user's credentials, and keeps the chain from asking any real address.
func bareEnvironment(t *testing.T) {
	for key := range strings.FieldsSeq(`AWS_ACCESS_KEY_ID AWS_ACCESS_KEY AWS_SECRET_ACCESS_KEY AWS_SECRET_KEY AWS_PROFILE AWS_CONFIG_FILE
		AWS_SHARED_CREDENTIALS_FILE MINIO_ROOT_USER MINIO_ROOT_PASSWORD MINIO_ACCESS_KEY MINIO_SECRET_KEY AWS_WEB_IDENTITY_TOKEN_FILE
		AWS_CONTAINER_CREDENTIALS_RELATIVE_URI AWS_CONTAINER_CREDENTIALS_FULL_URI AWS_CONTAINER_AUTHORIZATION_TOKEN
		AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE AWS_USE_DUALSTACK_ENDPOINT`) {
		t.Setenv(key, "")
	}
	t.Setenv("HOME", t.TempDir())
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
}

func TestAnErrorSaysWhyThereAreNoCredentials(t *testing.T) {
	for name, c := range map[string]struct {
		variable, value, want string
		public, anonymous     bool
	}{
		"a role that works":              {variable: "AWS_CONTAINER_CREDENTIALS_FULL_URI", value: "MOCK/role"},
		"a role that is refused":         {variable: "AWS_CONTAINER_CREDENTIALS_FULL_URI", value: "MOCK/no-role", want: "the container's role: 418", public: true},
		"a profile that does not exist":  {variable: "AWS_PROFILE", value: "prod", want: "the AWS credentials file: ", public: true},
		"a key without its secret":       {variable: "AWS_ACCESS_KEY_ID", value: "key", want: "AWS_SECRET_ACCESS_KEY", public: true},
		"nothing, for a private bucket":  {want: "no S3 credentials were found", anonymous: true},
		"nothing, for a bucket for all ": {public: true, anonymous: true},
	} {
		t.Run(name, func(t *testing.T) {
			var anonymous atomic.Bool
			mock := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.Path == "/role":
					fmt.Fprint(w, `{"AccessKeyId": "key", "SecretAccessKey": "secret", "Expiration": "2100-01-01T00:00:00Z"}`)
				case r.URL.Path == "/no-role":
					w.WriteHeader(http.StatusTeapot)
				case r.Header.Get("Authorization") == "":
					if anonymous.Store(true); !c.public {
						w.WriteHeader(http.StatusForbidden)
					}
				}
			}))
			defer mock.Close()
			if bareEnvironment(t); c.variable != "" {
				t.Setenv(c.variable, strings.Replace(c.value, "MOCK", mock.URL, 1))
			}
			b, err := NewBucket(BucketConfig{Endpoint: mock.URL, Region: "test", Bucket: "data", Prefix: "runs"})
			if err != nil {
				t.Fatal(err)
			}
			err = b.Put(t.Context(), "runs/x", []byte("{}"))
			if (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) || anonymous.Load() != c.anonymous {
				t.Errorf("got %v; sent an anonymous request: %t", err, anonymous.Load())
			}
		})
	}
}

func TestDualStackEndpointsCanBeTurnedOff(t *testing.T) {
	bareEnvironment(t)
	for setting, want := range map[string]string{"": "data.s3.dualstack.eu-west-1.amazonaws.com", "False": "data.s3.eu-west-1.amazonaws.com"} {
		t.Setenv("AWS_USE_DUALSTACK_ENDPOINT", setting)
		b, err := NewBucket(BucketConfig{Region: "eu-west-1", Bucket: "data", Prefix: "runs", Credentials: credentials.NewStaticV4("key", "secret", "")})
		if err != nil {
			t.Fatal(err)
		}
		// With a region, signing a URL sends no request.
		if u, err := b.Client.PresignedGetObject(t.Context(), b.Name, "runs/x", time.Minute, nil); err != nil || u.Host != want {
			t.Errorf("with %q: %v, %v", setting, u, err)
		}
	}
}
