package daemon

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/reconcile/quota"
)

// explainProvidersQuota counts a quota of kcp, which is stored in the provider's workspace, in a tenant's.
func (d *Daemon) explainProvidersQuota(ctx context.Context, m *member, workspace, name string) (x Explanation, err error) {
	stored, err := m.Home().Client.Get(ctx, quota.Global.Resource, kube.Key{Name: name})
	if apierrors.IsNotFound(err) {
		return x, absentError{fmt.Errorf("there is no %s %s; check the name", quota.Global.Kind, name)}
	}
	if err == nil {
		err = d.explainQuota(ctx, m, workspace, stored, &x)
	}
	if err == nil && len(x.Groups) == 0 {
		return x, absentError{fmt.Errorf("%s %s covers nothing; check its workspaces and its sources", quota.Global.Kind, name)}
	}
	x.Kind, x.Name = quota.Global.Kind, name
	return x, err
}

// explainQuota adds a quota's groups to its explanation.
func (d *Daemon) explainQuota(ctx context.Context, m *member, workspace string, stored *kube.Object, x *Explanation) (err error) {
	x.Groups, err = quota.Breakdown(ctx, m.Cluster, stored, workspace, d.quotas.exempt(m.configs.current()))
	if withheld := plan.Withheld(err); withheld != "" {
		x.Notes, err = append(x.Notes, "its usage is left out, since "+withheld), nil
	} else if err == nil && len(x.Groups) == 0 {
		x.Notes = append(x.Notes, "it covers no namespace")
	}
	return err
}
