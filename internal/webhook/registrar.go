package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
)

const (
	// The configuration is polled, so that the daemon needs rights on this one alone.
	repairInterval = 5 * time.Second
	retryInterval  = time.Second
	requestTimeout = 10 * time.Second
	// peaceAfter is how long the webhooks must be left alone before another edit is logged.
	peaceAfter = 10 * time.Minute
	// aksOptOut keeps AKS's admissions enforcer from adding its own namespace selector to every webhook.
	aksOptOut = "admissions.enforcer/disabled"
)

var configurations = kube.Resource{
	Group: "admissionregistration.k8s.io", Version: "v1",
	Name: "validatingwebhookconfigurations", Kind: "ValidatingWebhookConfiguration",
}

// ErrPending means that the latest webhooks have not been written yet.
var ErrPending = errors.New("the webhook is not registered yet")

// Registrar keeps one cluster's ValidatingWebhookConfiguration equal to the webhooks it was last given.
type Registrar struct {
	server  *Server
	cluster Cluster
	wake    shared.Signal

	mu      sync.Mutex
	hooks   []admissionv1.ValidatingWebhook
	extra   []admissionv1.ValidatingWebhook
	version int // counts the changes of hooks
	err     error

	// The API server fills in defaults, so what it stores never equals what was
	// sent. It is up to date if neither side has changed since the last write.
	sent      []admissionv1.ValidatingWebhook
	writtenAt string
	undoneAt  time.Time

	// secret ends the paths until rotateAt, and the one that it replaced stays valid until overlapEnds.
	secret                string
	rotateAt, overlapEnds time.Time
}

func (s *Server) Registrar(cluster Cluster) *Registrar {
	return &Registrar{server: s, cluster: cluster, wake: shared.NewSignal(), err: ErrPending}
}

// Set states the webhooks that the cluster should have, without their
// ClientConfig. It does not wait. The caller must not change hooks afterwards.
func (r *Registrar) Set(hooks []admissionv1.ValidatingWebhook) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.version == 0 || !reflect.DeepEqual(hooks, r.hooks) {
		r.hooks, r.version, r.err = hooks, r.version+1, cmp.Or(r.err, ErrPending)
		r.wake.Raise()
	}
}

// SetExtra states webhooks that follow those of Set, and that Err does not wait for.
func (r *Registrar) SetExtra(hooks []admissionv1.ValidatingWebhook) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !reflect.DeepEqual(hooks, r.extra) {
		r.extra = hooks
		r.wake.Raise()
	}
}

// Err is nil once the latest Set is stored, and otherwise says why it is not.
func (r *Registrar) Err() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.err
}

// Run writes and repairs the configuration until ctx ends. Only the leader runs it.
// It writes nothing before the first Set, and leaves the configuration in place.
func (r *Registrar) Run(ctx context.Context) {
	var logged logonce.States
	for ctx.Err() == nil {
		bundle, wait := r.server.keys.bundle.Load(), repairInterval
		r.mu.Lock()
		hooks, version := slices.Concat(r.hooks, r.extra), r.version
		r.mu.Unlock()

		if bundle == nil {
			wait = awaitEvery
		} else if version > 0 {
			err := r.write(ctx, hooks, *bundle)
			if apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) {
				err = r.write(ctx, hooks, *bundle)
			}
			if ctx.Err() != nil {
				return
			}
			logged.Report(r.cluster.Log, err, "Cannot register the webhook", "The webhook is registered")
			r.mu.Lock()
			if err != nil {
				r.err, wait = err, retryInterval
			} else if version == r.version {
				r.err = nil
			}
			r.mu.Unlock()
		}
		r.wake.Wait(ctx, time.After(wait))
	}
}

// write may change hooks.
func (r *Registrar) write(ctx context.Context, hooks []admissionv1.ValidatingWebhook, bundle []byte) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stored, err := r.server.configuration(ctx, r.cluster)
	switch absent := apierrors.IsNotFound(err); {
	case absent && r.server.options.Configuration != "":
		return fmt.Errorf("the ValidatingWebhookConfiguration %s does not exist, so no quota is enforced: "+
			"reinstall the chart that owns it, or remove --webhook.configuration to let the daemon create one", stored.Name)
	case absent:
		stored.Labels = managedBy()
	case err != nil:
		return err
	}

	if len(bundle) == 0 {
		// Without a ca.crt, the bundle is for someone else to inject.
		for _, hook := range stored.Webhooks {
			if len(hook.ClientConfig.CABundle) > 0 {
				bundle = hook.ClientConfig.CABundle
			}
		}
	}
	expired := r.rotate(stored, time.Now())
	for i := range hooks {
		hooks[i].ClientConfig = r.server.address.clientConfig(r.cluster.Name, hooks[i].Name+secretMark+r.secret, bundle)
	}
	unchanged := stored.ResourceVersion != "" && reflect.DeepEqual(hooks, r.sent)
	if unchanged && !expired && stored.ResourceVersion == r.writtenAt {
		return nil
	}
	found := stored.Webhooks
	stored.Webhooks = hooks
	metav1.SetMetaDataAnnotation(&stored.ObjectMeta, aksOptOut, "true")
	var result admissionv1.ValidatingWebhookConfiguration
	if err := r.cluster.Client.Put(ctx, configurations, stored, &result); err != nil {
		return fmt.Errorf("writing the ValidatingWebhookConfiguration %s: %w", stored.Name, err)
	}
	r.sent, r.writtenAt = hooks, result.ResourceVersion
	if unchanged && !reflect.DeepEqual(found, result.Webhooks) {
		r.noteUndone(&stored.ObjectMeta)
	}
	return nil
}

// rotate replaces the secret when that is due, and has the configuration keep the one that API servers still send.
// It reports whether it has removed one that they have had time to drop.
func (r *Registrar) rotate(stored *admissionv1.ValidatingWebhookConfiguration, now time.Time) (expired bool) {
	if now.After(r.rotateAt) {
		r.secret, r.rotateAt = strings.ToLower(rand.Text()), now.Add(secretLifetime) // A Service's path has no capitals.
	}
	if len(stored.Webhooks) > 0 && secretOf(&stored.Webhooks[0]) != r.secret {
		metav1.SetMetaDataAnnotation(&stored.ObjectMeta, previousSecret, secretOf(&stored.Webhooks[0]))
		r.overlapEnds = now.Add(secretOverlap)
	}
	if _, kept := stored.Annotations[previousSecret]; !kept || now.Before(r.overlapEnds) {
		return false
	}
	delete(stored.Annotations, previousSecret)
	return true
}

// noteUndone logs the first of a run of edits by someone else.
func (r *Registrar) noteUndone(edited *metav1.ObjectMeta) {
	if time.Since(r.undoneAt) > peaceAfter {
		var managers []string
		for _, entry := range edited.ManagedFields {
			managers = append(managers, entry.Manager)
		}
		r.cluster.Log.Warn("Something else edited the webhooks, and the edit was undone. If it is a controller, make it ignore this configuration",
			"configuration", edited.Name, "managers", managers)
	}
	r.undoneAt = time.Now()
}

// configuration reads a cluster's configuration. With an error it returns an empty one of that name.
func (s *Server) configuration(ctx context.Context, cluster Cluster) (*admissionv1.ValidatingWebhookConfiguration, error) {
	stored := &admissionv1.ValidatingWebhookConfiguration{}
	stored.APIVersion, stored.Kind = configurations.APIVersion(), configurations.Kind
	stored.Name = cmp.Or(s.options.Configuration, DefaultConfiguration)
	if err := cluster.Client.Read(ctx, configurations, kube.Key{Name: stored.Name}, stored); err != nil {
		return stored, fmt.Errorf("cannot read the ValidatingWebhookConfiguration %s: %w", stored.Name, kube.WithHint(err))
	}
	return stored, nil
}
