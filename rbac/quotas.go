package rbac

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/quota"
)

var (
	secrets  = schema.GroupResource{Resource: "secrets"}
	webhooks = schema.GroupResource{Group: "admissionregistration.k8s.io", Resource: "validatingwebhookconfigurations"}
)

func (d *derivation) addQuotas(ctx context.Context) {
	fixed, _ := quota.PolicyRules(ctx, nil)
	all, err := quota.PolicyRules(ctx, d.cluster)
	counted := all[len(fixed):]
	if !d.Quotas {
		if len(counted) > 0 {
			d.warn("the cluster has quotas, which these rights leave out; for the daemon that serves them, give its --webhook.* flags")
		}
		return
	}
	for _, err := range split(err) {
		if kube.IsKindMissing(err) {
			d.warn("left out a kind of %v", err)
		} else {
			d.errs = append(d.errs, err)
		}
	}
	d.Cluster.addRules(all)
	d.Discovered.addRules(counted)
	for _, kind := range d.QuotaKinds {
		d.discover(d.resolve(ctx, kind), read)
	}
	d.Cluster.add(webhooks, cmp.Or(d.Webhook.Configuration, webhook.DefaultConfiguration), "get", "update")
	if d.Webhook.Configuration == "" {
		d.Cluster.add(webhooks, "", "create")
	}
	if d.Webhook.CertDir == "" {
		d.Namespace.own(secrets, webhook.SecretName)
	}
}

// split undoes errors.Join.
func split(err error) []error {
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return joined.Unwrap()
	}
	return []error{err}
}
