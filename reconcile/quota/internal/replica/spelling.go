package replica

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tidemark/tidemark/internal/expr"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// keepSchemas lets the quotas that are applied together share one read, and is soon over for a CRD that has gained a field.
const keepSchemas = 5 * time.Second

// Spelling finds the fields that a quota reads and that their kind's schema lacks.
type Spelling struct {
	client *kube.Client
	// reads has a func() (document, error) by apiVersion.
	reads sync.Map
}

// document has the schemas of a group and version, by name.
type document map[string]node

type node struct {
	Ref        string                    `json:"$ref"`
	AllOf      []node                    `json:"allOf"`
	Properties map[string]node           `json:"properties"`
	Items      *node                     `json:"items"`
	Open       bool                      `json:"x-kubernetes-preserve-unknown-fields"`
	Kinds      []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
}

// Check returns the lookups of a meter that can never find anything. An error means that the schema is unknown.
func (c *Spelling) Check(ctx context.Context, meter *spec.Meter) (problems field.ErrorList, _ error) {
	if len(meter.Lookups) == 0 || ctx.Err() != nil {
		return nil, ctx.Err()
	}
	schemas, err := c.read(ctx, meter.Kind.GroupVersion().String())
	if err != nil {
		return nil, fmt.Errorf("cannot read the schema of %s: %w", meter.Kind.Kind, err)
	}
	for _, root := range schemas {
		if !slices.Contains(root.Kinds, metav1.GroupVersionKind(meter.Kind)) {
			continue
		}
		for _, lookup := range meter.Lookups {
			if problem := schemas.follow(root, meter.Kind.Kind, lookup); problem != "" {
				problems = append(problems, field.Invalid(lookup.At, field.OmitValueType{}, problem))
			}
		}
		return problems, nil
	}
	return nil, fmt.Errorf("the API server publishes no schema of %s", meter.Kind.Kind)
}

func (c *Spelling) read(ctx context.Context, apiVersion string) (document, error) {
	read, _ := c.reads.LoadOrStore(apiVersion, sync.OnceValues(func() (document, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout)
		defer cancel()
		var published struct {
			Components struct {
				Schemas document `json:"schemas"`
			} `json:"components"`
		}
		err := c.client.OpenAPI(ctx, apiVersion, &published)
		time.AfterFunc(keepSchemas, func() { c.reads.Delete(apiVersion) })
		return published.Components.Schemas, err
	}))
	return read.(func() (document, error))()
}

// follow says where a lookup leaves the schema, or returns "". A map, or a field that keeps what it does not know, may hold anything.
func (d document) follow(at node, place string, lookup spec.Lookup) string {
	for _, step := range lookup.Steps {
		at = d.resolve(at)
		next, known := at.Properties[step]
		switch {
		case at.Items != nil && step == expr.Each:
			at, place = *at.Items, place+"[*]"
		case at.Items != nil:
			return fmt.Sprintf("%s is a list; did you mean %[1]s[*].%s?", place, step)
		case known:
			at, place = next, place+"."+step
		case step == expr.Each || at.Open || len(at.Properties) == 0:
			return ""
		default:
			fields := slices.Sorted(maps.Keys(at.Properties))
			if lookup.Guarded && suggest.Nearest(step, fields) == "" {
				return ""
			}
			return fmt.Sprintf("%s has no field %q; %s", place, step, suggest.Among(step, fields))
		}
	}
	return ""
}

func (d document) resolve(n node) node {
	if len(n.AllOf) == 1 && n.AllOf[0].Ref != "" {
		n = n.AllOf[0]
	}
	if n.Ref != "" {
		return d[strings.TrimPrefix(n.Ref, "#/components/schemas/")]
	}
	return n
}
