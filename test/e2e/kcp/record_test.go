package kcp_test

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/test/rig"
)

var record = flag.Bool("record", false, "rewrite testdata from the kcp on PATH")

const (
	bindingsPath = "/clusters/*/apis/apis.kcp.io/v1alpha2/apibindings"
	bidsPath     = "/clusters/*/apis/" + apiVersion + "/bids"
	slicesPath   = "/apis/apis.kcp.io/v1alpha1/apiexportendpointslices"
)

// TestRecord writes what kcp answers in each of the traps, unchanged but for its layout.
//
// Three workspaces have a Bid default/same. It is due in "in-due" and "out", and not in "in-later".
func TestRecord(t *testing.T) {
	if !*record {
		t.Skip("run with -record to rewrite testdata")
	}
	p := newProvider(t)
	p.export("Bid")
	due, later, out := p.tenant("in-due", 0), p.tenant("in-later", 0), p.tenant("out", 0)
	due.Create(bid("same", "0s"))
	later.Patch(later.Create(bid("same", "10000w")), "spec: {replicas: 1}")
	out.Create(bid("same", "0s"))

	client := &http.Client{Transport: &http.Transport{TLSClientConfig: trusting(p.CA)}}
	ask := func(method, url string) (int, []byte) {
		request, err := http.NewRequestWithContext(t.Context(), method, url, nil)
		rig.Must(t, err)
		request.Header.Set("Authorization", "Bearer "+p.kcp.UserToken)
		response, err := client.Do(request)
		rig.Must(t, err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		rig.Must(t, err)
		return response.StatusCode, body
	}
	save := func(name string, body []byte) {
		var indented bytes.Buffer
		rig.Must(t, json.Indent(&indented, body, "", " "))
		rig.WriteFile(t, filepath.Join("testdata", name+".json"), strings.TrimSpace(indented.String())+"\n")
	}
	keep := func(name, method, url string, status int) {
		rig.Until(t, func() error {
			got, body := ask(method, url)
			if got != status {
				return fmt.Errorf("%s: status %d, want %d: %s", name, got, status, body)
			}
			save(name, body)
			return nil
		})
	}
	virtual := func(shard int) string {
		return p.kcp.Shards[shard].URL + "/services/apiexport/" + p.LogicalCluster + "/bids"
	}
	keep("slices", "GET", p.URL+slicesPath, 200)
	keep("discovery", "GET", virtual(0)+"/clusters/*/apis/"+apiVersion, 200)
	keep("bindings", "GET", virtual(0)+bindingsPath, 200)
	keep("bids", "GET", virtual(0)+bidsPath, 200)
	keep("bids-without-consumer", "GET", virtual(1)+bidsPath, 200)
	keep("bid", "GET", virtual(0)+"/clusters/"+later.LogicalCluster+"/apis/"+apiVersion+"/namespaces/default/bids/same", 200)
	save("forged-update", reviewOf(t, p, later, forgery(due, 5)))
	save("scale", reviewOf(t, p, later, `{"spec": {"replicas": 5}}`, "scale"))

	p.Delete(due.Object)
	p.WaitGone(due.Object)
	keep("delete-in-gone-workspace", "DELETE", virtual(0)+"/clusters/"+due.LogicalCluster+"/apis/"+apiVersion+"/namespaces/default/bids/same", 403)
	keep("bindings-after-deletion", "GET", virtual(0)+bindingsPath, 200)
}

// reviewOf returns the review of a patch to a tenant's Bid.
func reviewOf(t *testing.T, p *provider, tenant *rig.Workspace, patch string, subresource ...string) []byte {
	reviews := make(chan []byte, 1)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case reviews <- body:
		default:
		}
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer server.Close()
	defer p.Delete(p.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: recorder}
webhooks:
  - name: recorder.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %q, caBundle: %q}
    rules: [{apiGroups: [market.example.org], apiVersions: [v1], resources: [bids, bids/scale], operations: [UPDATE]}]`,
		server.URL, base64.StdEncoding.EncodeToString(certificatePEM(server))))
	rig.Eventually(t, "a review", func() bool {
		_, _ = tenant.Client(bid("same", "")).Patch(t.Context(), "same", types.MergePatchType, []byte(patch),
			metav1.PatchOptions{DryRun: []string{metav1.DryRunAll}}, subresource...)
		return len(reviews) > 0
	})
	return <-reviews
}

// forgery is a patch that sets a Bid's amount, and names another workspace as its own.
func forgery(victim *rig.Workspace, amount int) string {
	return fmt.Sprintf(`{"metadata": {"annotations": {"kcp.io/cluster": %q}}, "spec": {"amount": %d}}`, victim.LogicalCluster, amount)
}

func certificatePEM(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

func trusting(authorities []byte) *tls.Config {
	config := &tls.Config{RootCAs: x509.NewCertPool(), MinVersion: tls.VersionTLS12}
	config.RootCAs.AppendCertsFromPEM(authorities)
	return config
}
