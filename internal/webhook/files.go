package webhook

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/logonce"
)

// certDir is a directory laid out like a mounted Secret of type kubernetes.io/tls.
type certDir struct{ path, host string }

// Files are polled, which sees a mounted Secret's swap of symbolic links as well as a plain write.
func (certDir) interval() time.Duration { return time.Second }

// load accepts only files that agree, since it may catch a renewal halfway.
func (d certDir) load(_ context.Context, now time.Time) ([]identity, error) {
	fail := func(format string, args ...any) ([]identity, error) {
		return nil, fmt.Errorf("--webhook.cert-dir %s: %w", d.path, fmt.Errorf(format, args...))
	}
	certificate, err := tls.LoadX509KeyPair(filepath.Join(d.path, "tls.crt"), filepath.Join(d.path, "tls.key"))
	if err != nil {
		return fail("tls.crt and tls.key must hold a PEM certificate and its key: %w", err)
	}
	if end := certificate.Leaf.NotAfter; now.After(end) {
		return fail("tls.crt expired at %s: renew it", end.Format(time.RFC3339))
	}
	if err := certificate.Leaf.VerifyHostname(d.host); err != nil {
		return fail("tls.crt must be issued for %s, the name that API servers call: %w", d.host, err)
	}
	authorities, err := os.ReadFile(filepath.Join(d.path, "ca.crt"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fail("%w", err)
	}
	if authorities = bytes.TrimSpace(authorities); len(authorities) == 0 {
		return []identity{{certificate: &certificate}}, nil
	}
	if err := verify(&certificate, authorities); err != nil {
		return fail("ca.crt must hold the authority that signed tls.crt: %w", err)
	}
	return []identity{{&certificate, append(authorities, '\n')}}, nil
}

type callers struct {
	path   string
	pool   atomic.Pointer[x509.CertPool]
	logged logonce.States
}

func (c *callers) reload() error {
	pem, err := os.ReadFile(c.path)
	if err != nil {
		return fmt.Errorf("--webhook.client-ca: %w", err)
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return fmt.Errorf("--webhook.client-ca: %s holds no PEM certificate", c.path)
	}
	c.pool.Store(pool)
	return nil
}
