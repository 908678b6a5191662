// Package spelling finds the fields that a quota reads and that their kind's schema lacks.
package spelling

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

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

const (
	readTimeout = 10 * time.Second
	// keepFor lets the quotas that are applied together share one read, and is soon over for a CRD that has gained a field.
	keepFor = 5 * time.Second
)

// Checker reads the schemas of one cluster.
type Checker struct {
	Client *kube.Client

	mu        sync.Mutex
	documents map[string]func() (document, error)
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
func (c *Checker) Check(ctx context.Context, meter *spec.Meter) (problems field.ErrorList, _ error) {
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

func (c *Checker) read(ctx context.Context, apiVersion string) (document, error) {
	c.mu.Lock()
	if c.documents == nil {
		c.documents = map[string]func() (document, error){}
	}
	if c.documents[apiVersion] == nil {
		c.documents[apiVersion] = sync.OnceValues(func() (document, error) {
			schemas, err := c.fetch(context.WithoutCancel(ctx), apiVersion)
			time.AfterFunc(keepFor, func() { c.forget(apiVersion) })
			return schemas, err
		})
	}
	read := c.documents[apiVersion]
	c.mu.Unlock()
	return read()
}

func (c *Checker) forget(apiVersion string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.documents, apiVersion)
}

func (c *Checker) fetch(ctx context.Context, apiVersion string) (document, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var published struct {
		Components struct {
			Schemas document `json:"schemas"`
		} `json:"components"`
	}
	err := c.Client.OpenAPI(ctx, apiVersion, &published)
	return published.Components.Schemas, err
}

// follow says where a lookup leaves the schema, or returns "". A map, or a field that keeps what it does not know, may hold anything.
func (d document) follow(at node, place string, lookup spec.Lookup) string {
	for _, step := range lookup.Steps {
		at = d.resolve(at)
		next, known := at.Properties[step.Key]
		switch {
		case at.Items != nil && step.Each:
			at, place = *at.Items, place+"[*]"
		case at.Items != nil:
			return fmt.Sprintf("%s is a list; did you mean %[1]s[*].%s?", place, step.Key)
		case known:
			at, place = next, place+"."+step.Key
		case step.Each || at.Open || len(at.Properties) == 0:
			return ""
		default:
			fields := slices.Sorted(maps.Keys(at.Properties))
			if lookup.Guarded && suggest.Nearest(step.Key, fields) == "" {
				return ""
			}
			return fmt.Sprintf("%s has no field %q; %s", place, step.Key, suggest.Among(step.Key, fields))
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
