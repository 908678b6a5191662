package kinds

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/kube"
)

// Mentions finds where the names of some objects appear in other objects. It sees the uses that References cannot
// know of: in custom resources, annotations, arguments and the like. Its memory follows the names, not what it reads.
type Mentions struct {
	of kube.Resource
	// wanted has, by name, the namespaces in which an object of that name has yet to be found.
	wanted map[string]map[kube.Key]bool
	places map[kube.Key]string
}

// NewMentions looks for objects of one kind.
func NewMentions(of kube.Resource, keys []kube.Key) *Mentions {
	m := &Mentions{of: of, wanted: map[string]map[kube.Key]bool{}, places: map[kube.Key]string{}}
	for _, key := range keys {
		if m.wanted[key.Name] == nil {
			m.wanted[key.Name] = map[kube.Key]bool{}
		}
		m.wanted[key.Name][key] = true
	}
	return m
}

// Place is the first in which an object's name was found, or "".
func (m *Mentions) Place(key kube.Key) string { return m.places[key] }

// Read searches an object of a resource that is Searched.
func (m *Mentions) Read(r kube.Resource, o *kube.Object) error {
	if m.ignores(r, o) {
		return nil
	}
	found := map[string]string{}
	err := o.Texts(func(path []string, text string, isKey bool) {
		eachWord(text, func(word string) {
			if len(m.wanted[word]) > 0 && found[word] == "" && mayName(r, path, isKey) {
				found[word] = fmt.Sprintf("%s %s, at %.160q", r.Kind, o.Name, strings.Join(path, "."))
			}
		})
	})
	if len(found) == 0 || hasEnded(r, o) {
		return err
	}
	for name, place := range found {
		if r.Namespaced {
			m.note(r, o, kube.Key{Workspace: o.Workspace, Namespace: o.Namespace, Name: name}, place)
			continue
		}
		for key := range m.wanted[name] {
			m.note(r, o, key, place)
		}
	}
	return err
}

// note passes over the object itself, and over what it owns, such as a report about it.
func (m *Mentions) note(r kube.Resource, o *kube.Object, key kube.Key, place string) {
	itself := r.GroupResource() == m.of.GroupResource() && o.Key == key
	owned := slices.ContainsFunc(o.Owners, func(owner metav1.OwnerReference) bool {
		return owner.Kind == m.of.Kind && owner.Name == key.Name
	})
	if m.wanted[key.Name][key] && key.Workspace == o.Workspace && !itself && !owned {
		m.places[key] = place
		delete(m.wanted[key.Name], key)
	}
}

// ignores is true for records, which name objects without needing them, and for a claim's volume.
func (m *Mentions) ignores(r kube.Resource, o *kube.Object) bool {
	switch r.String() {
	case "persistentvolumes":
		return m.of.Kind == Claims.Kind
	case "configmaps":
		return slices.Contains(published, o.Name) || o.Labels["owner"] == "helm" || strings.HasPrefix(o.Name, "tidemark-state") ||
			o.Labels["app.kubernetes.io/managed-by"] == "tidemark" || o.Labels["app.kubernetes.io/name"] == "tidemark"
	}
	return false
}

func hasEnded(r kube.Resource, o *kube.Object) bool {
	preset := map[string]string{"pods": "pod", "jobs.batch": "job"}[r.String()]
	if preset == "" {
		return false
	}
	outcome, _, _ := PresetNamed(preset).Finish(o)
	return outcome != ""
}

// eachWord visits what may be a name in a text. A dot may be part of a name, or end one.
func eachWord(text string, visit func(string)) {
	apart := func(c rune) bool {
		return (c < 'a' || c > 'z') && (c < 'A' || c > 'Z') && (c < '0' || c > '9') && c != '-' && c != '_' && c != '.'
	}
	for word := range strings.FieldsFuncSeq(text, apart) {
		if visit(strings.Trim(word, ".-")); strings.Contains(word, ".") {
			for part := range strings.SplitSeq(word, ".") {
				visit(part)
			}
		}
	}
}

// freeFields are those of built-in kinds to which Kubernetes gives no meaning, or that name an object of any kind.
var freeFields = []string{"args", "command", "resourceNames", "parameters", "paramRef", "volumeAttributes", "options"}

// mayName reports whether a string at some path may stand for another object.
func mayName(r kube.Resource, path []string, isKey bool) bool {
	last, whole := len(path)-1, SearchedWhole(r.Group) || r.String() == "podtemplates"
	switch {
	case last < 1:
		return whole && !isKey && last == 0 && path[0] != "apiVersion" && path[0] != "kind"
	case path[last-1] == "labels" || path[last-1] == "annotations":
		return !isKey && !describes(path[last])
	case path[0] == "metadata":
		// An operator often gives what it needs the name of its own resource.
		return whole && !isKey && last == 1 && path[1] == "name"
	case whole:
		return true
	case isKey:
		return false
	}
	return r.String() == "configmaps" && path[0] == "data" || path[last-1] == "env" && path[last] == "value" ||
		slices.ContainsFunc(path, func(key string) bool { return slices.Contains(freeFields, key) })
}

// describes reports whether a label or an annotation is known to be about the object that carries it.
func describes(key string) bool {
	if prefix, _, prefixed := strings.Cut(key, "/"); prefixed {
		return key == corev1.LastAppliedConfigAnnotation || key == corev1.LabelMetadataName || slices.Contains(describingPrefixes, prefix)
	}
	return slices.Contains([]string{"app", "k8s-app", "name", "component", "release", "chart", "job-name"}, key)
}

var describingPrefixes = []string{
	"tidemark.dev", "app.kubernetes.io", "batch.kubernetes.io", "statefulset.kubernetes.io", "helm.sh", "meta.helm.sh",
}
