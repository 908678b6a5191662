package controller

import (
	"context"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/fields"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/external"
)

// owners is a rule's external.Cluster.
type owners struct{ *Rule }

// nodeSelector spares each Pod of a DaemonSet the Pods of all other nodes. The live read has no such limit.
func (r *Rule) nodeSelector() string {
	pods := kube.Served{Resource: kube.Pods, ShortNames: []string{"po"}}
	if r.node == "" || r.spec.Owner.APIVersion != "v1" || !pods.Named(r.spec.Owner.Kind) {
		return ""
	}
	return fields.OneTermEqualSelector("spec.nodeName", r.node).String()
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
		return resource, fmt.Errorf("%s is not in any namespace; remove {namespace} and owner.namespace (a Namespace goes by {name})",
			resource.Kind)
	}
	return resource, nil
}

func (o owners) List(ctx context.Context, found func(external.Owner)) error {
	resource, err := o.resolve(ctx)
	if err != nil {
		return err
	}
	query := kube.Query{Namespace: o.spec.Owner.Namespace, FieldSelector: o.nodeSelector()}
	return kube.WithHint(o.cluster.Client.Each(ctx, resource, query, func(object *kube.Object) { found(o.seen(object)) }))
}

func (o owners) Get(ctx context.Context, namespace, name string) (external.Owner, bool, error) {
	resource, err := o.resolve(ctx)
	if err == nil && resource.Namespaced != (namespace != "") {
		err = fmt.Errorf("the listing must give a namespace exactly when the kind has one, and gave %q for a %s", namespace, resource.Kind)
	}
	if err != nil {
		return external.Owner{}, false, err
	}
	object, err := o.cluster.Client.GetMeta(ctx, resource, kube.Key{Namespace: namespace, Name: name})
	if kube.IsGone(err, resource, name) {
		return external.Owner{}, false, nil
	} else if err != nil {
		return external.Owner{}, false, kube.WithHint(err)
	}
	return ownerOf(object), true, nil
}

func ownerOf(o *kube.Object) external.Owner {
	return external.Owner{Namespace: o.Namespace, Name: o.Name, UID: string(o.UID)}
}

// stampSlack covers a creationTimestamp's missing fraction, and our clock's lead over the server's.
const stampSlack = 3 * time.Second

// removal tells from an informer's events that the owners' CRD was removed. That
// deletes every owner in sight of the watch, though nobody asked to lose their data.
type removal struct {
	// deletedAt is when the last deletion was watched. survivor is whether the
	// latest list had an object that is older.
	deletedAt time.Time
	survivor  bool
}

// proves reports whether the deletions watched so far should be put down to a removal.
func (r *removal) proves(event informer.Event, now time.Time) bool {
	switch event.Type {
	case informer.Broken:
		return kube.IsKindMissing(event.Err) || apierrors.IsNotFound(event.Err)
	case informer.Deleted:
		r.deletedAt = now
	case informer.Listing:
		r.survivor = false
	case informer.Changed:
		r.survivor = r.survivor || event.Object.Created.Add(stampSlack).Before(r.deletedAt)
	case informer.Synced:
		// A CRD that is replaced at once is never seen missing. It shows as a watch
		// that cannot go on, and a list with nothing from before. Its group has a dot.
		replaced := !r.deletedAt.IsZero() && !r.survivor && strings.Contains(event.Resource.Group, ".")
		if replaced {
			r.deletedAt = time.Time{}
		}
		return replaced
	}
	return false
}
