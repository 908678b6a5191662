package admit

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// parentKind finds the counted kind whose scale is being changed. It is empty if there is none.
func (r *review) parentKind(ctx context.Context, set *spec.Set) (schema.GroupVersionKind, error) {
	resource := schema.GroupVersionResource(r.request.Resource)
	for kind := range set.Kinds() {
		if kind.GroupVersion() != resource.GroupVersion() {
			continue
		}
		member, err := r.Members.Find(ctx, r.identity.Workspace, kind)
		if err != nil {
			return kind, err
		}
		found, err := member.Discovery.Resolve(ctx, kind.GroupVersion().String(), kind.Kind)
		if err != nil && !kube.IsKindMissing(err) {
			return kind, err
		}
		if found.Name == resource.Resource && found.Kind == kind.Kind {
			return kind, nil
		}
	}
	return schema.GroupVersionKind{}, nil
}

// scaleReadings returns the parent of a Scale as it is and as it would be. A Scale has neither
// its parent's labels nor its template, so the parent is read, at exactly the Scale's version.
func (r *review) scaleReadings(ctx context.Context) (before, after *spec.Reading, err error) {
	var was, wanted struct {
		Replicas int64 `json:"replicas"`
	}
	if r.before == nil || r.after == nil || r.before.DecodeField("spec", &was) != nil || r.after.DecodeField("spec", &wanted) != nil {
		return nil, nil, malformed("it is not an update of a Scale")
	}
	member, err := r.Members.Find(ctx, r.identity.Workspace, r.kind)
	if err != nil {
		return nil, nil, err
	}
	parent, err := member.Client.Get(ctx, r.resource, r.identity.Key)
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, nil, fmt.Errorf("cannot read the %s to be scaled: %w", r.kind.Kind, kube.WithHint(err))
	}
	if err == nil && parent.UID == r.before.UID && kube.Older(r.before.ResourceVersion, parent.ResourceVersion) {
		// Storage will not take this write, and has the one that it tries next reviewed. A refusal would
		// fail kubectl scale whenever a controller writes the parent's status at the same moment.
		return nil, nil, nil
	}
	if err != nil || parent.ResourceVersion != r.before.ResourceVersion {
		return nil, nil, refusal{apierrors.NewConflict(r.resource.GroupResource(), r.identity.Name,
			errors.New("the object changed while its quotas were being checked; try again")).Status()}
	}
	var content map[string]any
	if err := utiljson.Unmarshal(parent.JSON(), &content); err != nil { // Decode would make each number a float.
		return nil, nil, err
	}
	path, err := r.replicasPath(ctx, member.Cluster, content, was.Replicas)
	if err != nil {
		return nil, nil, err
	}
	if err := unstructured.SetNestedField(content, wanted.Replicas, path...); err != nil {
		return nil, nil, fmt.Errorf("the %s has no place for its replicas at .%s", r.kind.Kind, strings.Join(path, "."))
	}
	raw, _ := json.Marshal(content) //nolint:errchkjson // It came from JSON.
	scaled, err := kube.ParseObject(raw)
	return spec.Read(parent), spec.Read(scaled), err
}

func (r *review) replicasPath(ctx context.Context, member *cluster.Cluster, parent map[string]any, replicas int64) ([]string, error) {
	usual := []string{"spec", "replicas"}
	if !strings.Contains(r.resource.Group, ".") {
		return usual, nil
	}
	object, err := member.Client.Get(ctx, kinds.CRDs, kube.Key{Workspace: r.identity.Workspace, Name: r.resource.String()})
	if apierrors.IsNotFound(err) || (member.KCP() && apierrors.IsForbidden(err)) {
		// Aggregated and kcp kinds have no CRD to ask.
		if stored, found, _ := unstructured.NestedInt64(parent, usual...); found && stored == replicas {
			return usual, nil
		}
		return nil, refusal{forbidden("a quota counts this kind, and cannot tell which field its scale sets; update the object itself")}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the CRD of %s: %w", r.resource, kube.WithHint(err))
	}
	definition, _ := object.Content() // One that cannot be read has no scale.
	versions, _, _ := unstructured.NestedSlice(definition, "spec", "versions")
	for _, item := range versions {
		version, _ := item.(map[string]any)
		path, found, _ := unstructured.NestedString(version, "subresources", "scale", "specReplicasPath")
		if found && version["name"] == r.resource.Version {
			return strings.Split(strings.TrimPrefix(path, "."), "."), nil
		}
	}
	return nil, fmt.Errorf("the CRD of %s has no scale in %s", r.resource, r.resource.Version)
}

// findWorkspace finds that of a Scale, whose review names none, by its parent's UID.
// All members are asked at once, so that a shard that hangs delays no other's requests.
func (r *review) findWorkspace(ctx context.Context) error {
	ctx, found := context.WithCancel(ctx)
	defer found()
	var workspace atomic.Pointer[string]
	namesakes := kube.Query{FieldSelector: fields.OneTermEqualSelector("metadata.name", r.identity.Name).String()}
	members := r.Members.All()
	err := cmp.Or(shared.Map(members, len(members), func(member *replica.Member) error {
		return member.Client.Each(ctx, r.resource, namesakes, func(object *kube.Object) {
			if object.UID == r.identity.UID {
				workspace.Store(&object.Workspace)
				found()
			}
		})
	})...)
	if workspace.Load() == nil {
		return fmt.Errorf("cannot find the workspace of the object to be scaled: %w", cmp.Or(err, errors.New("no virtual workspace shows it")))
	}
	r.identity.Workspace = *workspace.Load()
	return nil
}
