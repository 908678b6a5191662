package rbac

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
)

// Kind is a kind as a rule or a quota names it.
type Kind struct {
	APIVersion string `yaml:"apiVersion"`
	Kind       string `yaml:"kind"`
}

var (
	kindName    = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)
	properName  = regexp.MustCompile(`^[A-Z]+[a-z]{2}`)
	looksPlural = regexp.MustCompile(`[^su]s$`)
	takesES     = regexp.MustCompile(`(s|x|ch|sh)$`)
	takesIES    = regexp.MustCompile(`[^aeiou]y$`)
)

func (k Kind) group() string { return k.APIVersion[:max(0, strings.LastIndex(k.APIVersion, "/"))] }

// guess follows the same steps as the chart's tidemark.plural.
func (k Kind) guess() schema.GroupResource {
	name := strings.ToLower(k.Kind)
	switch {
	case name == "endpoints", name == k.Kind && looksPlural.MatchString(name):
	case takesES.MatchString(name):
		name += "es"
	case takesIES.MatchString(name):
		name = strings.TrimSuffix(name, "y") + "ies"
	default:
		name += "s"
	}
	return schema.GroupResource{Group: k.group(), Resource: name}
}

// builtIn reports whether k looks like one of Kubernetes' own under its proper name, and not like
// cm, PVC or Jobs. Those have regular plurals.
func (k Kind) builtIn() bool {
	proper := properName.MatchString(k.Kind) && (k.Kind == "Endpoints" || !looksPlural.MatchString(k.Kind))
	return proper && (!strings.Contains(k.group(), ".") || strings.HasSuffix(k.group(), ".k8s.io"))
}

// manifest is a quota, a list, or something else, whose fields may have any shape.
type manifest struct {
	Kind  `yaml:",inline"`
	Items yaml.Node `yaml:"items"`
	Spec  yaml.Node `yaml:"spec"`
}

// sources are the kinds that a manifest counts.
type sources []Kind

func (s *sources) UnmarshalYAML(node *yaml.Node) error {
	var m manifest
	if err := node.Decode(&m); err != nil {
		return err
	}
	switch {
	case strings.HasSuffix(m.Kind.Kind, "List"):
		var items []sources
		err := m.Items.Decode(&items)
		*s = slices.Concat(items...)
		return err
	case m.group() == v1alpha1.GroupVersion.Group:
		var spec struct{ Sources []Kind }
		err := m.Spec.Decode(&spec)
		for _, source := range spec.Sources {
			*s = append(*s, Kind{cmp.Or(source.APIVersion, "v1"), source.Kind})
		}
		return err
	}
	return nil
}

// ReadQuotaKinds returns the kinds that the quotas in a file of manifests count.
func ReadQuotaKinds(path string) ([]Kind, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var kinds []Kind
	for decoder := yaml.NewDecoder(file); ; {
		var counted sources
		if err := decoder.Decode(&counted); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("%s is not a file of Kubernetes manifests: %w", path, err)
		}
		kinds = append(kinds, counted...)
	}
	if len(kinds) == 0 {
		return nil, fmt.Errorf("%s has no quota of %s with a source", path, v1alpha1.GroupVersion)
	}
	for _, kind := range kinds {
		if !kindName.MatchString(kind.Kind) || strings.Contains(kind.APIVersion, "*") {
			return nil, fmt.Errorf("%s: a source has apiVersion %q and kind %q; name one kind, such as v1 and Pod", path, kind.APIVersion, kind.Kind)
		}
	}
	return kinds, nil
}
