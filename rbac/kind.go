package rbac

import (
	"cmp"
	"fmt"
	"os"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/manifest"
)

// Kind is a kind as a rule or a quota names it.
type Kind struct{ APIVersion, Kind string }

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

// ReadQuotaKinds returns the kinds that the quotas in a file of manifests count.
func ReadQuotaKinds(path string) (kinds []Kind, _ error) {
	manifests, err := manifest.Read([]string{path}, os.Stdin)
	if err != nil {
		return nil, err
	}
	for _, m := range manifests {
		if m.GroupVersionKind().Group != v1alpha1.GroupVersion.Group {
			continue
		}
		// The limit is left out, since a quantity would parse any exponent.
		var quota struct {
			Spec struct {
				Sources []v1alpha1.Source `json:"sources"`
			} `json:"spec"`
		}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(m.Object, &quota); err != nil {
			return nil, m.Errorf("%s %s cannot be read: %v; see `tidemark check`", m.GetKind(), m.GetName(), err)
		}
		for _, source := range quota.Spec.Sources {
			if !kindName.MatchString(source.Kind) || strings.Contains(source.APIVersion, "*") {
				return nil, m.Errorf("a source has apiVersion %q and kind %q; name one kind, such as v1 and Pod", source.APIVersion, source.Kind)
			}
			kinds = append(kinds, Kind{cmp.Or(source.APIVersion, "v1"), source.Kind})
		}
	}
	if len(kinds) == 0 {
		return nil, fmt.Errorf("%s has no quota of %s with a source", path, v1alpha1.GroupVersion)
	}
	return kinds, nil
}
