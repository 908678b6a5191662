package controller

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/fields"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/external"
)

// owners is an external.Cluster on a cluster.
type owners struct {
	cluster *cluster.Cluster
	spec    *config.External
	node    string
}

// nodeSelector spares each Pod of a DaemonSet the Pods of all other nodes. The live read has no such limit.
func (o owners) nodeSelector() string {
	pods := kube.Served{Resource: kube.Pods, ShortNames: []string{"po"}}
	if o.node == "" || o.spec.Owner.APIVersion != "v1" || !pods.Named(o.spec.Owner.Kind) {
		return ""
	}
	return fields.OneTermEqualSelector("spec.nodeName", o.node).String()
}

func (o owners) watchSelector() string {
	if o.spec.Owner.Namespace == "" {
		return o.nodeSelector()
	}
	return strings.TrimPrefix(o.nodeSelector()+",metadata.namespace="+o.spec.Owner.Namespace, ",")
}

func (o owners) Identity(ctx context.Context) (string, error) {
	system, err := o.cluster.Client.GetMeta(ctx, kube.Namespaces, kube.Key{Name: "kube-system"})
	if err != nil {
		return "", kube.WithHint(err)
	}
	return string(system.UID), nil
}

// resolve also refuses a rule whose items could never name an owner of the kind.
func (o owners) resolve(ctx context.Context) (kube.Resource, error) {
	owner, layout := o.spec.Owner, o.spec.Layout
	resource, err := o.cluster.Discovery.Resolve(ctx, string(owner.APIVersion), owner.Kind)
	named := owner.Namespace != "" || layout != nil && layout.HasNamespace()
	switch {
	case err != nil:
		return resource, err
	case resource.Namespaced && !named && layout != nil:
		return resource, fmt.Errorf("%s is a namespaced kind; add {namespace} to the layout, or set owner.namespace", resource.Kind)
	case !resource.Namespaced && named:
		return resource, fmt.Errorf("%s is not in any namespace; remove {namespace} and owner.namespace (a Namespace goes by {name})", resource.Kind)
	}
	return resource, nil
}

func (o owners) List(ctx context.Context, found func(external.Owner)) error {
	resource, err := o.resolve(ctx)
	if err != nil {
		return err
	}
	query := kube.Query{Namespace: o.spec.Owner.Namespace, FieldSelector: o.nodeSelector()}
	_, err = o.cluster.Client.List(ctx, resource, query, func(object *kube.Object) error {
		found(ownerOf(object))
		return nil
	})
	return kube.WithHint(err)
}

func (o owners) Get(ctx context.Context, namespace, name string) (external.Owner, bool, error) {
	resource, err := o.resolve(ctx)
	if err != nil {
		return external.Owner{}, false, err
	}
	if resource.Namespaced != (namespace != "") {
		return external.Owner{}, false, fmt.Errorf("the listing must give a namespace exactly when the kind has one, and gave %q for a %s", namespace, resource.Kind)
	}
	object, err := o.cluster.Client.GetMeta(ctx, resource, kube.Key{Namespace: namespace, Name: name})
	switch {
	case err == nil:
		return ownerOf(object), true, nil
	case kube.IsGone(err, resource, name):
		return external.Owner{}, false, nil
	default:
		return external.Owner{}, false, kube.WithHint(err)
	}
}

func ownerOf(o *kube.Object) external.Owner {
	return external.Owner{Namespace: o.Namespace, Name: o.Name, UID: string(o.UID)}
}
