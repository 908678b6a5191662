package preview

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

// End is something other than an object's own deadline that takes it. Marking it to keep does not stop that.
type End struct {
	Reason string `json:"reason"`
	// At is zero if it is under way, or its time is not known yet.
	At time.Time `json:"at,omitzero"`
}

// lookAround adds to an explanation what else takes the object, and what the object takes with it.
func (o Options) lookAround(ctx context.Context, c *config.Config, resource kube.Resource, key kube.Key, x Explanation) Explanation {
	if object, err := o.Cluster.Client.Get(ctx, resource, key); err == nil {
		x.Sooner = o.sooner(ctx, c, resource, object, x)
	}
	if i := slices.IndexFunc(c.TTL, func(r config.TTLRule) bool { return r.Name == x.Rule }); kinds.IsNamespaces(resource) && !x.Deadline.IsZero() {
		namespace := inventory{}
		x.Contents = namespace.add(key, c.TTL[i].HeldByKeep())
		namespace.read(ctx, o.Cluster)
	}
	return x
}

// sooner returns what takes an object before the deadline in its explanation, or although it has none.
func (o Options) sooner(ctx context.Context, c *config.Config, resource kube.Resource, object *kube.Object, x Explanation) []End {
	if object.Terminating {
		return []End{beingDeleted(object)}
	}
	ends := slices.Concat(ownTTL(resource, object), o.withNamespace(ctx, c, object))
	goes := !x.Deadline.IsZero() && !x.DryRun && x.Held == ""
	return slices.DeleteFunc(ends, func(end End) bool { return goes && !end.At.Before(x.Deadline) })
}

func beingDeleted(object *kube.Object) End {
	var held struct {
		Metadata struct {
			Finalizers []string `json:"finalizers"`
		} `json:"metadata"`
	}
	if object.Decode(&held) != nil || held.Metadata.Finalizers == nil {
		return End{Reason: "it is already being deleted"}
	}
	return End{Reason: "it is already being deleted, and waits only for " + strings.Join(held.Metadata.Finalizers, ", ")}
}

// ownTTL is the work of Kubernetes' own controller, which knows only Jobs.
func ownTTL(resource kube.Resource, object *kube.Object) []End {
	var job struct {
		Spec struct {
			TTL *int32 `json:"ttlSecondsAfterFinished"`
		} `json:"spec"`
	}
	if resource.String() != "jobs.batch" || object.Decode(&job) != nil || job.Spec.TTL == nil {
		return nil
	}
	ttl := time.Duration(*job.Spec.TTL) * time.Second
	end := End{Reason: fmt.Sprintf("Kubernetes deletes it %s after it finishes, by its ttlSecondsAfterFinished", times.FormatDuration(ttl))}
	if _, finished, err := kinds.PresetNamed("job").Finish(object); err == nil && !finished.IsZero() {
		end.At = finished.Add(ttl).UTC()
	}
	return []End{end}
}

// withNamespace says nothing to someone who may not read the Namespace.
func (o Options) withNamespace(ctx context.Context, c *config.Config, object *kube.Object) []End {
	if object.Namespace == "" {
		return nil
	}
	key := kube.Key{Workspace: object.Workspace, Name: object.Namespace}
	namespace, err := o.Cluster.Client.GetMeta(ctx, kube.Namespaces, key)
	if err != nil {
		return nil
	}
	if namespace.Terminating {
		return []End{{Reason: "its Namespace is being deleted"}}
	}
	if !slices.ContainsFunc(c.TTL, func(r config.TTLRule) bool { return r.ForNamespaces() }) {
		return nil
	}
	x, err := explainObject(ctx, o, c, kube.Served{Resource: kube.Namespaces}, key)
	if err != nil || x.Deadline.IsZero() || x.DryRun || x.hold != nil && x.hold.Fault == nil {
		return nil
	}
	return []End{{Reason: "it goes with its Namespace, by rule " + x.Rule, At: x.Deadline}}
}
