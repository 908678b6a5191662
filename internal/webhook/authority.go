package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

const (
	authorityLifetime = 365 * 24 * time.Hour
	// backdating lets an API server whose clock is behind accept a new certificate.
	backdating = time.Hour
)

type keyPair struct {
	certPEM, keyPEM []byte
	pair            tls.Certificate
}

func parsePair(certPEM, keyPEM []byte) (keyPair, error) {
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	return keyPair{certPEM, keyPEM, pair}, err
}

// sign makes a key and its certificate, which is self-signed if there is no authority.
func sign(template *x509.Certificate, authority *tls.Certificate) (keyPair, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return keyPair{}, err
	}
	authority = cmp.Or(authority, &tls.Certificate{Leaf: template, PrivateKey: key})
	certDER, certErr := x509.CreateCertificate(rand.Reader, template, authority.Leaf, key.Public(), authority.PrivateKey)
	keyDER, keyErr := x509.MarshalPKCS8PrivateKey(key)
	if err := errors.Join(certErr, keyErr); err != nil {
		return keyPair{}, err
	}
	return parsePair(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}))
}

func newAuthority(now time.Time, lifetime time.Duration) (keyPair, error) {
	return sign(&x509.Certificate{
		Subject:               pkix.Name{CommonName: "Tidemark webhook authority " + now.UTC().Format(time.RFC3339)},
		NotBefore:             now.Add(-min(backdating, lifetime)),
		NotAfter:              now.Add(lifetime),
		KeyUsage:              x509.KeyUsageCertSign,
		BasicConstraintsValid: true,
		IsCA:                  true,
		MaxPathLenZero:        true,
	}, nil)
}

func (a keyPair) expiry() time.Time { return a.pair.Leaf.NotAfter }

// issue makes a serving certificate for host that lasts as long as the authority.
func (a keyPair) issue(host string) (identity, error) {
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "Tidemark webhook"},
		NotBefore:   a.pair.Leaf.NotBefore,
		NotAfter:    a.expiry(),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	leaf, err := sign(template, &a.pair)
	return identity{certificate: &leaf.pair, authorities: a.certPEM}, err
}

// The Secret's keys are these, with .crt and .key appended. Another format would take other names.
const (
	currentSlot  = "v1.current"
	previousSlot = "v1.previous"
)

// sharedAuthority keeps an authority in a Secret. Every replica signs a
// certificate of its own with it, so replicas and shards need not share a host
// name. Any of them may renew it; the Secret's resourceVersion picks the winner.
//
// The Secret is polled because a watch would need the right to list Secrets.
type sharedAuthority struct {
	client    *kube.Client
	namespace string
	host      string
	lifetime  time.Duration
	log       *slog.Logger
	issued    []identity
}

func (s *sharedAuthority) interval() time.Duration { return min(10*time.Second, s.lifetime/30) }

func (s *sharedAuthority) load(ctx context.Context, now time.Time) ([]identity, error) {
	authorities, err := s.sync(ctx, now)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		authorities, err = s.sync(ctx, now)
	}
	if err != nil {
		return nil, fmt.Errorf("keeping the Secret %s/%s (the namespace must exist and allow get, create and update on it; "+
			"or set --webhook.cert-dir): %w", s.namespace, SecretName, err)
	}
	var identities []identity
	for _, authority := range authorities {
		if i := slices.IndexFunc(s.issued, func(id identity) bool { return bytes.Equal(id.authorities, authority.certPEM) }); i >= 0 {
			identities = append(identities, s.issued[i])
		} else if id, err := authority.issue(s.host); err == nil {
			identities = append(identities, id)
		} else {
			return nil, fmt.Errorf("signing a certificate for %s: %w", s.host, err)
		}
	}
	s.issued = identities
	return identities, nil
}

// sync returns the Secret's live authorities, oldest first. It adds one when a third of the newest's life is left.
func (s *sharedAuthority) sync(ctx context.Context, now time.Time) ([]keyPair, error) {
	key := kube.Key{Namespace: s.namespace, Name: SecretName}
	secret := corev1.Secret{
		Data:       map[string][]byte{},
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: managedBy()},
	}
	if err := s.client.Read(ctx, kinds.Secrets, key, &secret); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	live := liveAuthorities(secret.Data, now)
	if len(live) > 0 && live[len(live)-1].expiry().Sub(now) > s.lifetime/3 {
		return live, nil
	}

	fresh, err := newAuthority(now, s.lifetime)
	if err != nil {
		return nil, err
	}
	delete(secret.Data, previousSlot+".crt")
	delete(secret.Data, previousSlot+".key")
	if live = live[max(0, len(live)-1):]; len(live) > 0 {
		secret.Data[previousSlot+".crt"], secret.Data[previousSlot+".key"] = live[0].certPEM, live[0].keyPEM
	}
	secret.Data[currentSlot+".crt"], secret.Data[currentSlot+".key"] = fresh.certPEM, fresh.keyPEM
	if err := s.client.Put(ctx, kinds.Secrets, &secret, nil); err != nil {
		return nil, err
	}
	s.log.Info("Made a certificate authority for the webhook", "secret", s.namespace+"/"+SecretName, "expires", fresh.expiry())
	return append(live, fresh), nil
}

// liveAuthorities leaves out what is expired or unreadable, so that it gets replaced.
func liveAuthorities(data map[string][]byte, now time.Time) []keyPair {
	var live []keyPair
	for _, slot := range []string{previousSlot, currentSlot} {
		if a, err := parsePair(data[slot+".crt"], data[slot+".key"]); err == nil && a.pair.Leaf.IsCA && now.Before(a.expiry()) {
			live = append(live, a)
		}
	}
	return live
}

func managedBy() map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": "tidemark"}
}
