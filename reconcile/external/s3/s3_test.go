package s3

import (
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/minio/minio-go/v7/pkg/credentials"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
)

// These tests need answers that a healthy server does not give. test/e2e/external has the real one.

var item = external.Item{ID: "a", Owner: external.Owner{Name: "a"}}

func serve(t *testing.T, handler http.HandlerFunc) *Provider {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	l, _ := location.ParseLayout("{name}", "")
	p, err := New(location.BucketConfig{
		Endpoint: server.URL, Region: "local", Bucket: "data", Prefix: "runs",
		Credentials: credentials.NewStaticV4("key", "secret", ""),
	}, l)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// refusing serves a bucket that answers the deletion of one key with an error code, inside a 200.
func refusing(t *testing.T, keys map[string]bool, refused, code string) *Provider {
	var mu sync.Mutex
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if r.Method == http.MethodGet {
			fmt.Fprint(w, "<ListBucketResult>")
			for _, key := range slices.Sorted(maps.Keys(keys)) {
				fmt.Fprintf(w, "<Contents><Key>%s</Key></Contents>", key)
			}
			fmt.Fprint(w, "</ListBucketResult>")
			return
		}
		var request struct{ Object []struct{ Key string } }
		if err := xml.NewDecoder(r.Body).Decode(&request); err != nil {
			t.Error(err)
		}
		fmt.Fprint(w, "<DeleteResult>")
		for _, object := range request.Object {
			if object.Key == refused {
				fmt.Fprintf(w, "<Error><Key>%s</Key><Code>%s</Code><Message>not this one</Message></Error>", refused, code)
			} else {
				delete(keys, object.Key)
			}
		}
		fmt.Fprint(w, "</DeleteResult>")
	})
}

func TestAKeyThatIsNotDeletedFailsItsItemAndStopsNoOtherKey(t *testing.T) {
	for _, c := range []struct{ key, code, want string }{
		{"runs/a/0", "AccessDenied", "s3://data/runs/a/0: not this one"},
		{"runs/a/0", "InvalidArgument", "s3://data/runs/a/0 is still there"},
		{"runs/a/../b/0", "", `with ".." in its path`},
	} {
		keys := map[string]bool{c.key: true}
		for i := range 2500 {
			keys[fmt.Sprint("runs/a/part-", i)] = true
		}
		refused := c.key
		if c.code == "" {
			refused = ""
		}
		err := refusing(t, keys, refused, c.code).Delete(t.Context(), item)
		if err == nil || !strings.Contains(err.Error(), c.want) || len(keys) != 1 {
			t.Errorf("%+v: %d keys are left, and the error is %v", c, len(keys), err)
		}
	}
}

func TestAKeyOutsideTheItemIsNeverDeleted(t *testing.T) {
	keys := map[string]bool{"runs/a-old/0": true}
	if err := refusing(t, keys, "", "").Delete(t.Context(), item); err == nil || len(keys) != 1 {
		t.Errorf("%v is left, and the error is %v", keys, err)
	}
}

func TestAnItemThatHoldsAnotherRootIsRefused(t *testing.T) {
	keys := map[string]bool{"runs/a/" + location.MarkerName: true, "runs/a/0/f": true}
	if err := refusing(t, keys, "", "").Delete(t.Context(), item); !errors.Is(err, location.ErrNestedRoot) || len(keys) != 2 {
		t.Errorf("%v is left, and the error is %v", keys, err)
	}
}

func TestAListingThatDoesNotReachItsEndIsAnError(t *testing.T) {
	for name, secondPage := range map[string]func(http.ResponseWriter, context.CancelFunc){
		"refused":   func(w http.ResponseWriter, _ context.CancelFunc) { w.WriteHeader(http.StatusForbidden) },
		"cut short": func(w http.ResponseWriter, _ context.CancelFunc) { fmt.Fprint(w, "<ListBucketResult><Common") },
		"cancelled": func(_ http.ResponseWriter, cancel context.CancelFunc) { cancel() },
	} {
		ctx, cancel := context.WithCancel(t.Context())
		p := serve(t, func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("continuation-token") != "" {
				secondPage(w, cancel)
				return
			}
			fmt.Fprint(w, `<ListBucketResult><IsTruncated>true</IsTruncated><NextContinuationToken>next</NextContinuationToken>
				<CommonPrefixes><Prefix>runs/a/</Prefix></CommonPrefixes></ListBucketResult>`)
		})
		if err := p.List(ctx, func(external.Item) {}); err == nil {
			t.Errorf("%s: no error", name)
		}
		cancel()
	}
}

func TestOnlyAMissingKeyMeansThatThereIsNoMarker(t *testing.T) {
	for code, status := range map[string]int{"NoSuchKey": 404, "NoSuchBucket": 404, "AccessDenied": 403} {
		data, err := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(status)
			fmt.Fprintf(w, "<Error><Code>%s</Code></Error>", code)
		}).ReadMarker(t.Context())
		if data != nil || (err == nil) != (code == "NoSuchKey") {
			t.Errorf("%s: got %q, %v", code, data, err)
		}
	}
}

func TestARootThatIsEmptyOrClimbsIsRefused(t *testing.T) {
	for _, prefix := range []string{"", "/", " ", "..", "a/../b", "/a", "a//", ".", "runs/*", "runs/{namespace}"} {
		if location.CheckPrefix(prefix) == nil {
			t.Errorf("%q was accepted", prefix)
		}
	}
}
