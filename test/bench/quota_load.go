package main

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admission/v1"

	"github.com/tidemark/tidemark/test/rig"
)

// warmUp is the number of creates that open connections before the clock starts.
func warmUp(n int) int { return n / 10 }

// createLoad times n creates of small ConfigMaps.
func createLoad(t rig.T, c *rig.Cluster, namespace string, n, clients int) figures {
	var named, refused atomic.Int64
	prefix := rig.UniqueName("load")
	create := func(count int) {
		var left atomic.Int64
		left.Store(int64(count))
		group, ctx := errgroup.WithContext(t.Context())
		for range clients {
			group.Go(func() error {
				for left.Add(-1) >= 0 {
					body := fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"%s-%d"},"data":{"a":"b"}}`, prefix, named.Add(1))
					status, err := send(ctx, c, http.MethodPost, "/api/v1/namespaces/"+namespace+"/configmaps", body)
					if err != nil {
						return err
					}
					if status != http.StatusCreated {
						refused.Add(1)
					}
				}
				return nil
			})
		}
		rig.Must(t, group.Wait())
	}
	create(warmUp(n))
	start := time.Now()
	create(n)
	return figures{createsPerSecond: float64(n) / time.Since(start).Seconds(), "refused": float64(refused.Load())}
}

func send(ctx context.Context, c *rig.Cluster, method, path, body string) (status int, err error) {
	request, err := http.NewRequestWithContext(ctx, method, c.URL+path, strings.NewReader(body))
	if err != nil {
		return 0, err
	}
	request.Header.Set("Content-Type", "application/json")
	response, err := c.HTTP.Do(request)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	_, err = io.Copy(io.Discard, response.Body)
	return response.StatusCode, err
}

// deleteAtEnd deletes an object from a clean-up, where the turn's context has ended.
func deleteAtEnd(t rig.T, c *rig.Cluster, path string) {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	if _, err := send(ctx, c, http.MethodDelete, path, ""); err != nil {
		t.Errorf("cannot delete %s: %v", path, err)
	}
}

// startAlwaysAllow registers the least that any webhook must do, for the creates of ConfigMaps in a namespace.
func startAlwaysAllow(t rig.T, c *rig.Cluster, namespace string) {
	var called atomic.Bool
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil {
			http.Error(w, "not a review", http.StatusBadRequest)
			return
		}
		called.Store(true)
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		if err := json.NewEncoder(w).Encode(review); err != nil {
			t.Errorf("cannot answer a review: %v", err)
		}
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	t.Cleanup(server.Close)

	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	c.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: always-allow}
webhooks:
- name: allow.example.org
  admissionReviewVersions: [v1]
  sideEffects: None
  clientConfig: {url: %q, caBundle: %s}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %s}}
  rules: [{operations: [CREATE], apiGroups: [""], apiVersions: [v1], resources: [configmaps]}]`,
		server.URL, base64.StdEncoding.EncodeToString(bundle), namespace)
	t.Cleanup(func() {
		deleteAtEnd(t, c, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/always-allow")
	})
	rig.Eventually(t, "the webhook to be called", func() bool {
		c.Create(rig.ConfigMap(namespace, rig.UniqueName("first")))
		return called.Load()
	})
}
