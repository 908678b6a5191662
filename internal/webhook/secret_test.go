package webhook

import (
	"crypto/x509"
	"encoding/json"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
)

// The file is what a release has stored: never change it. Its authorities were made for this test, and have expired.
func TestAStoredSecretOpensWhole(t *testing.T) {
	var secret corev1.Secret
	if err := json.Unmarshal(must(os.ReadFile("testdata/secret-v1.json")), &secret); err != nil || secret.Name != SecretName {
		t.Fatalf("read the Secret %q: %v", secret.Name, err)
	}
	then := time.Date(2020, 10, 1, 0, 0, 0, 0, time.UTC)
	live := liveAuthorities(secret.Data, then)
	if len(live) != 2 || !live[0].expiry().Before(live[1].expiry()) {
		t.Fatalf("read %d authorities, want two, the older first", len(live))
	}
	for _, a := range live {
		options := x509.VerifyOptions{DNSName: "tidemark.example", Roots: x509.NewCertPool(), CurrentTime: then}
		options.Roots.AppendCertsFromPEM(a.certPEM)
		if _, err := must(a.issue(options.DNSName)).certificate.Leaf.Verify(options); err != nil {
			t.Error(err)
		}
	}
}
