package webhook

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

// A review counts only if its path ends in a secret of its cluster's configuration. That is the one place which has
// them, so replicas need share nothing else, and no cluster of a fleet knows another's.
const (
	// secretMark parts a webhook's name from the secret, in one segment of the path. kube.Client drops both from its errors.
	secretMark = ".secret-"
	// previousSecret is the annotation that keeps a replaced secret valid, for API servers that have not loaded its successor.
	previousSecret = "tidemark.dev/previous-secret" //nolint:gosec // It is the annotation's name.
	// An API server quotes the path to any client whose review fails, so a secret is replaced often, and by each new leader.
	secretLifetime = 10 * time.Minute
	secretOverlap  = time.Minute

	// The configuration is read every rereadEvery, and for an unknown secret, but then with rereadPause between reads.
	rereadEvery   = 30 * time.Second
	rereadPause   = 250 * time.Millisecond
	rereadTimeout = 5 * time.Second
)

// newSecret is in lower case, as the path of a Service has to be.
func newSecret() string { return strings.ToLower(rand.Text()) }

// secretOf returns the secret with which a webhook is registered. It is empty if the path has none.
func secretOf(hook *admissionv1.ValidatingWebhook) string {
	path := hook.ClientConfig.URL
	if service := hook.ClientConfig.Service; service != nil {
		path = service.Path
	}
	if path == nil {
		return ""
	}
	_, secret, _ := strings.Cut((*path)[strings.LastIndex(*path, "/")+1:], secretMark)
	return secret
}

// pathSecrets follows the secrets that one cluster's API servers may send.
type pathSecrets struct {
	client *kube.Client
	name   string
	valid  atomic.Pointer[[]string]

	// Whoever has put a value in turn may use the rest.
	turn   chan struct{}
	readAt time.Time
	err    error
}

func newPathSecrets(client *kube.Client, configuration string) *pathSecrets {
	p := &pathSecrets{client: client, name: configuration, turn: make(chan struct{}, 1)}
	p.valid.Store(new([]string))
	return p
}

func (p *pathSecrets) follow(ctx context.Context) {
	for running := true; running; running = kube.Sleep(ctx, rereadEvery) {
		_ = p.read(ctx) // The last secrets stay, and a review that needs others reports the error.
	}
}

// admits reports whether a secret is registered. An error means that this is unknown.
func (p *pathSecrets) admits(ctx context.Context, secret string) (bool, error) {
	if p.has(secret) {
		return true, nil
	}
	ctx, cancel := context.WithTimeout(ctx, rereadTimeout)
	defer cancel()
	if err := p.read(ctx); err != nil && !p.has(secret) {
		return false, fmt.Errorf("cannot read the ValidatingWebhookConfiguration %s: %w", p.name, kube.WithHint(err))
	}
	return p.has(secret), nil
}

func (p *pathSecrets) has(secret string) bool {
	return slices.ContainsFunc(*p.valid.Load(), func(valid string) bool {
		return subtle.ConstantTimeCompare([]byte(valid), []byte(secret)) == 1
	})
}

// read returns once a read has ended that began after the call. Callers that wait together share one.
func (p *pathSecrets) read(ctx context.Context) error {
	asked := time.Now()
	select {
	case p.turn <- struct{}{}:
		defer func() { <-p.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.readAt.After(asked) {
		return p.err
	}
	if !kube.Sleep(ctx, rereadPause-time.Since(p.readAt)) {
		return ctx.Err()
	}
	// A caller that hangs up must not fail those that wait.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), rereadTimeout)
	defer cancel()
	var stored admissionv1.ValidatingWebhookConfiguration
	p.readAt = time.Now()
	if p.err = get(ctx, p.client, configurations, kube.Key{Name: p.name}, &stored); p.err != nil || len(stored.Webhooks) == 0 {
		return p.err // Reviews may still be on their way from a configuration that was just emptied.
	}
	valid := []string{secretOf(&stored.Webhooks[0])}
	if previous, kept := stored.Annotations[previousSecret]; kept {
		valid = append(valid, previous)
	}
	p.valid.Store(&valid)
	return nil
}
