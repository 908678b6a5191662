package main

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admission/v1"

	"github.com/tidemark/tidemark/test/rig"
)

// The webhook is this program again: like any real one, it must not share a process with its clients.
const (
	alwaysAllowMode = "always-allow"

	// What it prints.
	serving, firstReview = "serving ", "reviewed"
)

// serveAlwaysAllow does the least that any webhook must, until it is killed.
func serveAlwaysAllow() {
	announce := sync.OnceFunc(func() { fmt.Println(firstReview) })
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil || review.Request == nil {
			http.Error(w, "not a review", http.StatusBadRequest)
			return
		}
		announce()
		review.Request, review.Response = nil, &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: true}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review) // A lost answer shows as a refusal.
	}))
	server.EnableHTTP2 = true
	server.StartTLS()
	bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	fmt.Println(serving+server.URL, base64.StdEncoding.EncodeToString(bundle))
	select {}
}

// startAlwaysAllow starts and registers it for the creates of ConfigMaps in a namespace.
func startAlwaysAllow(t rig.T, c *rig.Cluster, namespace string) {
	self, err := os.Executable()
	rig.Must(t, err)
	webhook := rig.Start(t, rig.Command{Path: self, Args: []string{alwaysAllowMode}})
	url, bundle, _ := strings.Cut(strings.TrimPrefix(webhook.WaitLog(serving), serving), " ")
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
		url, bundle, namespace)
	t.Cleanup(func() {
		deleteAtEnd(t, c, "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/always-allow")
	})
	rig.Eventually(t, "the webhook to be called", func() bool {
		c.Create(rig.ConfigMap(namespace, rig.UniqueName("first")))
		return len(webhook.LogLines(firstReview)) > 0
	})
}
