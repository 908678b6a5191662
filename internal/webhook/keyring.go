package webhook

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
)

const (
	// propagation is how long every API server of a cluster gets to load a stored caBundle.
	propagation = 2 * time.Second
	// trustTimeout is how long a cluster that does not answer may hold up a new certificate.
	trustTimeout = time.Minute
	// overlap keeps a replaced authority in the bundle, for replicas that
	// have not yet seen its successor. A kubelet may take minutes to update a mounted Secret.
	overlap = 10 * time.Minute
)

// identity is a certificate, and the PEM authorities that vouch for it.
// These are empty where someone else maintains the caBundle.
type identity struct {
	certificate *tls.Certificate
	authorities []byte
}

type source interface {
	// load returns at least one identity, the oldest first.
	load(ctx context.Context, now time.Time) ([]identity, error)
	interval() time.Duration
}

// trustLevel says whether API servers would accept a certificate. A worse one is greater.
type trustLevel int

const (
	trusted trustLevel = iota
	unknown
	distrusted
)

// keyring chooses the certificate to serve and the bundle to publish.
//
// A new authority enters the bundle at once, but its certificate is served only
// when the clusters are seen to trust it. That order is what lets a rotation
// pass without a failed admission, whichever replica notices it first.
type keyring struct {
	source source
	trust  func(context.Context, *tls.Certificate) trustLevel
	log    *slog.Logger

	serving atomic.Pointer[tls.Certificate]
	// bundle is the PEM authorities that clusters must trust, and is nil until they are known.
	bundle atomic.Pointer[[]byte]
	failed atomic.Pointer[error]

	// Only refresh touches these.
	current      identity
	next         *tls.Certificate
	nextSince    time.Time
	trustedSince time.Time
	neededAt     map[string]time.Time // by PEM authorities
}

func (k *keyring) run(ctx context.Context) {
	var logged logonce.States
	for wait := time.Duration(0); kube.Sleep(ctx, wait); {
		attempt, cancel := context.WithTimeout(ctx, requestTimeout)
		err := k.refresh(attempt, time.Now())
		cancel()
		if ctx.Err() != nil {
			return
		}
		k.failed.Store(&err)
		logged.Report(k.log, err, "Cannot load the webhook's certificate", "The webhook's certificate loads again")
		if wait = k.source.interval(); k.next != nil || k.serving.Load() == nil {
			wait = min(wait, time.Second)
		}
	}
}

// refresh takes one step toward serving the newest identity. After an error the last good one stays.
func (k *keyring) refresh(ctx context.Context, now time.Time) error {
	identities, err := k.source.load(ctx, now)
	if err != nil {
		return err
	}
	if k.current.certificate == nil {
		// The oldest has been in the bundle longest.
		k.current, k.neededAt = identities[0], map[string]time.Time{}
	}
	newest := identities[len(identities)-1]
	if sameCertificate(newest.certificate, k.current.certificate) {
		k.current, k.next = newest, nil
	}
	k.serving.Store(k.current.certificate)
	for _, needed := range append(identities, k.current) {
		k.neededAt[string(needed.authorities)] = now
	}
	maps.DeleteFunc(k.neededAt, func(_ string, at time.Time) bool { return now.Sub(at) > overlap })
	k.bundle.Store(new([]byte(strings.Join(slices.Sorted(maps.Keys(k.neededAt)), ""))))
	if k.current.certificate != newest.certificate && k.mayServe(ctx, newest, now) {
		k.current, k.next = newest, nil
		k.serving.Store(newest.certificate)
		k.log.Info("Serving a new webhook certificate", "expires", newest.certificate.Leaf.NotAfter)
	}
	return nil
}

func (k *keyring) mayServe(ctx context.Context, next identity, now time.Time) bool {
	if k.next == nil || !sameCertificate(k.next, next.certificate) {
		k.next, k.nextSince, k.trustedSince = next.certificate, now, time.Time{}
	}
	if now.Before(next.certificate.Leaf.NotBefore) {
		return false
	}
	// Holding on to a certificate that is about to lapse would fail every cluster for the sake of some.
	old := k.current.certificate.Leaf
	if old.NotAfter.Sub(now) < min(time.Hour, old.NotAfter.Sub(old.NotBefore)/100) {
		return true
	}
	level := k.trust(ctx, next.certificate)
	if level == distrusted || level == unknown && now.Sub(k.nextSince) < trustTimeout {
		k.trustedSince = time.Time{}
		return false
	}
	k.trustedSince = cmp.Or(k.trustedSince, now)
	return now.Sub(k.trustedSince) >= propagation
}

func sameCertificate(a, b *tls.Certificate) bool {
	return slices.EqualFunc(a.Certificate, b.Certificate, bytes.Equal)
}

// trust asks every mounted cluster whether it would accept certificate, and returns the worst answer.
func (s *Server) trust(ctx context.Context, certificate *tls.Certificate) trustLevel {
	var routes []*route
	for _, mounted := range s.routes.Range {
		routes = append(routes, mounted.(*route))
	}
	if len(routes) == 0 {
		return unknown
	}
	return slices.Max(shared.Map(routes, len(routes), func(r *route) trustLevel {
		stored, err := s.configuration(ctx, r.Cluster)
		for _, hook := range stored.Webhooks {
			// With no bundle the API server uses its system's roots, which cannot be seen from here.
			if bundle := hook.ClientConfig.CABundle; len(bundle) > 0 && verify(certificate, bundle) != nil {
				return distrusted
			}
		}
		if err != nil && !apierrors.IsNotFound(err) {
			return unknown
		}
		return trusted
	}))
}

func verify(certificate *tls.Certificate, authorities []byte) error {
	options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
	options.Roots.AppendCertsFromPEM(authorities)
	for _, der := range certificate.Certificate[1:] {
		options.Intermediates.AppendCertsFromPEM(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	}
	_, err := certificate.Leaf.Verify(options)
	return err
}
