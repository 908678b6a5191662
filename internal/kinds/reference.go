package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/kube"
)

// The kinds that can be unused.
var (
	Claims     = kube.Resource{Version: "v1", Name: "persistentvolumeclaims", Kind: "PersistentVolumeClaim", Namespaced: true}
	ConfigMaps = kube.Resource{Version: "v1", Name: "configmaps", Kind: "ConfigMap", Namespaced: true}
	Secrets    = kube.Resource{Version: "v1", Name: "secrets", Kind: "Secret", Namespaced: true}
)

// several ends the name of a Target that stands for a StatefulSet's claims, or an application's ConfigMaps. No real name has it.
const several = "-*"

// Target is what a reference points at. Look an object up under each of its Targets.
type Target struct {
	// Kind is that of Claims, ConfigMaps or Secrets.
	Kind string
	kube.Key
}

// Targets returns each Target that would refer to an object of a kind.
func Targets(kind string, key kube.Key) []Target {
	targets := []Target{{kind, key}}
	stem := strings.TrimRight(key.Name, "0123456789")
	if kind == Claims.Kind && stem != key.Name && strings.HasSuffix(stem, "-") {
		key.Name = strings.TrimSuffix(stem, "-") + several
		targets = append(targets, Target{kind, key})
	}
	return targets
}

// Object is the key of the object that a Target names. It has no name if the Target may stand for several.
func (t Target) Object() kube.Key {
	if strings.HasSuffix(t.Name, several) {
		t.Name = ""
	}
	return t.Key
}

// Referrers lists the resources that can refer to a kind: none, if it cannot be unused.
func Referrers(kind string) []kube.Resource {
	if kind != Claims.Kind && kind != ConfigMaps.Kind && kind != Secrets.Kind {
		return nil
	}
	var resources []kube.Resource
	for _, r := range referrers {
		if r.only == "" || r.only == kind {
			resources = append(resources, r.Resource)
		}
	}
	return resources
}

// References returns what a whole object of one of the Referrers refers to, each once. After an error it may
// refer to anything.
func References(resource kube.Resource, o *kube.Object) ([]Target, error) {
	i := slices.IndexFunc(referrers, func(r referrer) bool { return r.GroupResource() == resource.GroupResource() })
	if i < 0 {
		return nil, nil
	}
	found := &found{from: o.Key}
	if err := referrers[i].read(o, found); err != nil {
		return nil, fmt.Errorf("cannot tell what %s %s refers to: %w", resource.Kind, o.Key, err)
	}
	if referrers[i].only == "" && !found.ended {
		return append(found.targets, Applications(o)...), nil
	}
	return found.targets, nil
}

// found gathers the references of one object.
type found struct {
	from    kube.Key
	targets []Target
	// ended is true for a Pod or a Job that will not run again.
	ended bool
}

func (f *found) add(kind kube.Resource, name string) { f.addIn(kind, "", name) }

// addIn takes an empty namespace for the referrer's own.
func (f *found) addIn(kind kube.Resource, namespace, name string) {
	target := Target{kind.Kind, kube.Key{Workspace: f.from.Workspace, Namespace: cmp.Or(namespace, f.from.Namespace), Name: name}}
	if name != "" && !slices.Contains(f.targets, target) {
		f.targets = append(f.targets, target)
	}
}
