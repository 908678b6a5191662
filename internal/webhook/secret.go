package webhook

import (
	"context"
	"fmt"
	"log/slog"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

var secrets = kube.Resource{Version: "v1", Name: "secrets", Kind: "Secret", Namespaced: true}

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

	issued map[string]identity // by the authority's PEM
}

func (s *sharedAuthority) interval() time.Duration { return min(10*time.Second, s.lifetime/30) }

func (s *sharedAuthority) load(ctx context.Context, now time.Time) ([]identity, error) {
	authorities, err := s.sync(ctx, now)
	if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
		authorities, err = s.sync(ctx, now)
	}
	if err != nil {
		return nil, fmt.Errorf("keeping the Secret %s/%s (the namespace must exist and allow get, create and update on it; or set --webhook.cert-dir): %w", s.namespace, SecretName, err)
	}
	var identities []identity
	issued := map[string]identity{}
	for _, authority := range authorities {
		id, ok := s.issued[string(authority.certPEM)]
		if !ok {
			if id, err = authority.issue(s.host); err != nil {
				return nil, fmt.Errorf("signing a certificate for %s: %w", s.host, err)
			}
		}
		issued[string(authority.certPEM)] = id
		identities = append(identities, id)
	}
	s.issued = issued
	return identities, nil
}

// sync returns the Secret's live authorities, oldest first. It adds one when a third of the newest's life is left.
func (s *sharedAuthority) sync(ctx context.Context, now time.Time) ([]authority, error) {
	key := kube.Key{Namespace: s.namespace, Name: SecretName}
	secret := corev1.Secret{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"},
		ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name, Labels: managedBy()},
	}
	if err := get(ctx, s.client, secrets, key, &secret); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	live := liveAuthorities(secret.Data, now)
	if len(live) > 0 {
		if live[len(live)-1].expiry().Sub(now) > s.lifetime/3 {
			return live, nil
		}
		live = live[len(live)-1:]
	}

	fresh, err := newAuthority(now, s.lifetime)
	if err != nil {
		return nil, err
	}
	if secret.Data == nil {
		secret.Data = map[string][]byte{}
	}
	delete(secret.Data, previousSlot+".crt")
	delete(secret.Data, previousSlot+".key")
	if len(live) > 0 {
		secret.Data[previousSlot+".crt"], secret.Data[previousSlot+".key"] = live[0].certPEM, live[0].keyPEM
	}
	secret.Data[currentSlot+".crt"], secret.Data[currentSlot+".key"] = fresh.certPEM, fresh.keyPEM
	if secret.ResourceVersion == "" {
		err = s.client.Create(ctx, secrets, key, &secret, nil)
	} else {
		err = s.client.Update(ctx, secrets, key, &secret, nil)
	}
	if err != nil {
		return nil, err
	}
	s.log.Info("Made a certificate authority for the webhook", "secret", s.namespace+"/"+SecretName, "expires", fresh.expiry())
	return append(live, fresh), nil
}

// liveAuthorities leaves out what is expired or unreadable, so that it gets replaced.
func liveAuthorities(data map[string][]byte, now time.Time) []authority {
	var live []authority
	for _, slot := range []string{previousSlot, currentSlot} {
		if a, err := parseAuthority(data[slot+".crt"], data[slot+".key"]); err == nil && now.Before(a.expiry()) {
			live = append(live, a)
		}
	}
	return live
}

func managedBy() map[string]string {
	return map[string]string{"app.kubernetes.io/managed-by": "tidemark"}
}
