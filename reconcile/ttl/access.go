package ttl

import (
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

const maxAccessPause = 3 * time.Second

// access holds, for each rule, a namespace in which its right to delete is in question. The right is
// asked about ahead of the first deadline, and while it is withheld. It never stops an attempt.
type access map[*policy.Rule]*accessCheck

type accessCheck struct {
	namespace string
	// denial is nil until the right is known to be withheld.
	denial error
}

func (a access) denied(r *policy.Rule) error {
	if d := a[r]; d != nil {
		return d.denial
	}
	return nil
}

// checkAccess asks about each rule whose namespaces are known: all of them, or a first named one.
func (k *kindController) checkAccess() {
	for _, r := range k.ActiveRules() {
		switch {
		case r.Wildcard() || r.OnlyLogs || k.engine.Cluster.KCP():
		case !r.Scoped():
			k.askUntilAllowed(r, &accessCheck{})
		case k.Resource.Namespaced && len(r.Namespaces) > 0 && r.Namespaces[0].Literal():
			k.askUntilAllowed(r, &accessCheck{namespace: string(r.Namespaces[0])})
		}
	}
}

// noteRefusal tells the authorizer's refusal, which is the rule's problem, from a webhook's, which is the object's.
// On kcp it is one workspace's: a deleted one refuses in the authorizer's words.
func (k *kindController) noteRefusal(a *attempt, err error) {
	withheld := apierrors.IsForbidden(err) && strings.Contains(err.Error(), "cannot delete resource")
	if withheld && !k.engine.Cluster.KCP() && k.access.denied(a.Rule.Admin()) == nil {
		namespace := a.Scope.Key.Namespace
		k.askUntilAllowed(a.Rule.Admin(), &accessCheck{namespace: namespace, denial: denial(a.object.Resource, namespace)})
		k.report()
	}
}

func (k *kindController) noteDeletion(a *attempt) {
	if d := k.access[a.Rule.Admin()]; d != nil && d.denial != nil && d.namespace == a.Scope.Key.Namespace {
		delete(k.access, a.Rule.Admin())
		k.report()
	}
}

// askUntilAllowed asks until the right is granted, or the question is settled in another way.
func (k *kindController) askUntilAllowed(r *policy.Rule, d *accessCheck) {
	k.access[r] = d
	resource, refused := k.Resource, d.denial != nil
	k.requests.Go(func() {
		// After a refusal the first question waits, so that an authorizer that says yes cannot make us spin.
		if refused && !kube.Sleep(k.ctx, maxAccessPause) {
			return
		}
		for failures, open := 1, true; open; failures++ {
			allowed, err := k.engine.Cluster.Client.Allowed(k.ctx, "delete", resource, d.namespace)
			k.update(func(now policy.Instant) {
				switch {
				case k.access[r] != d || apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
					open = false
				case allowed:
					open = false
					if delete(k.access, r); d.denial != nil {
						k.ResetBackoff(now)
					}
				case err == nil:
					d.denial = denial(resource, d.namespace)
				}
				k.report()
			})
			open = open && kube.Sleep(k.ctx, kube.Backoff(failures, maxAccessPause, err))
		}
	})
}

func denial(resource kube.Resource, namespace string) error {
	reason := "RBAC withholds the verb delete"
	if namespace != "" {
		reason += " in namespace " + namespace
	}
	return kube.WithHint(apierrors.NewForbidden(resource.GroupResource(), "", errors.New(reason)))
}
