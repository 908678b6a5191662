package kinds

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/kube"
)

// builtInSearch has Kubernetes' own kinds in which a name is looked for, and whether that takes more than their
// metadata. Secrets are left out, so that the search needs no right to them. The chart has the same list.
var builtInSearch = map[string]bool{
	"pods": true, "podtemplates": true, "replicationcontrollers": true, "configmaps": true, "persistentvolumes": true,
	"persistentvolumeclaims": false, "services": false, "serviceaccounts": false, "namespaces": false, "nodes": false,

	"deployments.apps": true, "replicasets.apps": true, "statefulsets.apps": true, "daemonsets.apps": true,
	"controllerrevisions.apps": true, "jobs.batch": true, "cronjobs.batch": true,

	"roles.rbac.authorization.k8s.io": true, "clusterroles.rbac.authorization.k8s.io": true,
	"ingresses.networking.k8s.io": false, "ingressclasses.networking.k8s.io": true,
	"storageclasses.storage.k8s.io": true, "volumeattributesclasses.storage.k8s.io": true,

	"validatingadmissionpolicybindings.admissionregistration.k8s.io": true,
	"mutatingadmissionpolicybindings.admissionregistration.k8s.io":   true,
	"validatingwebhookconfigurations.admissionregistration.k8s.io":   false,
	"mutatingwebhookconfigurations.admissionregistration.k8s.io":     false,
	"customresourcedefinitions.apiextensions.k8s.io":                 false,
	"apiservices.apiregistration.k8s.io":                             false,
}

// knownGroups are Kubernetes' own API groups, less their ending .k8s.io. Some others that end so are made of CRDs.
// The chart has the same list.
var knownGroups = strings.Fields(`admissionregistration apiextensions apiregistration authentication authorization certificates
	coordination discovery events flowcontrol.apiserver internal.apiserver networking node rbac.authorization resource scheduling
	storage storagemigration metrics custom.metrics external.metrics`)

// SearchedWhole reports whether every kind of an API group is searched, since nothing is known of its fields.
func SearchedWhole(group string) bool {
	stem, official := strings.CutSuffix(group, ".k8s.io")
	return strings.Contains(group, ".") && group != "tidemark.dev" && (!official || !slices.Contains(knownGroups, stem))
}

// Searched reports whether names are looked for in a resource, and whether that takes whole objects.
func Searched(r kube.Resource) (searched, content bool) {
	if SearchedWhole(r.Group) {
		return !IsAlias(r), true
	}
	content, searched = builtInSearch[r.String()]
	return searched, content
}

// SearchedBuiltIn lists the resources that are searched outside the groups of SearchedWhole.
func SearchedBuiltIn() (resources []schema.GroupResource) {
	for name := range builtInSearch {
		resources = append(resources, schema.ParseGroupResource(name))
	}
	return resources
}

// Mentions finds where the names of some objects appear in other objects. It sees the uses that References cannot
// know of: in custom resources, annotations, arguments and the like. Its memory follows the names, not what it reads.
type Mentions struct {
	of kube.Resource
	// places has each wanted object, and under its name alone what cluster-scoped objects say.
	places map[kube.Key]string
}

// NewMentions looks for objects of one kind.
func NewMentions(of kube.Resource, keys []kube.Key) *Mentions {
	m := &Mentions{of: of, places: map[kube.Key]string{}}
	for _, key := range keys {
		m.places[key], m.places[anywhere(key)] = "", ""
	}
	return m
}

func anywhere(key kube.Key) kube.Key { return kube.Key{Workspace: key.Workspace, Name: key.Name} }

// Place is one in which an object's name was found, or "".
func (m *Mentions) Place(key kube.Key) string { return cmp.Or(m.places[key], m.places[anywhere(key)]) }

// Read searches an object of a resource that is Searched.
func (m *Mentions) Read(r kube.Resource, o *kube.Object) error {
	if len(m.places) == 0 || m.ignores(r, o) {
		return nil
	}
	found := map[kube.Key]string{}
	err := o.Texts(func(path []string, text string, isKey bool) {
		eachWord(text, func(word string) {
			key := kube.Key{Workspace: o.Workspace, Namespace: o.Namespace, Name: word}
			if place, wanted := m.places[key]; wanted && place == "" && found[key] == "" && mayName(r, path, isKey) {
				found[key] = fmt.Sprintf("%s %s, at %.160q", r.Kind, o.Name, strings.Join(path, "."))
			}
		})
	})
	// An object does not need itself, nor does what it owns, such as a report about it.
	if r.GroupResource() == m.of.GroupResource() {
		delete(found, o.Key)
	}
	for _, owner := range o.Owners {
		if owner.Kind == m.of.Kind {
			delete(found, kube.Key{Workspace: o.Workspace, Namespace: o.Namespace, Name: owner.Name})
		}
	}
	if len(found) > 0 && !ended(r, o) {
		maps.Copy(m.places, found)
	}
	return err
}

// ignores is true for records, which name objects without needing them, and for a claim's volume.
func (m *Mentions) ignores(r kube.Resource, o *kube.Object) bool {
	if r.GroupResource() == ConfigMaps.GroupResource() {
		return slices.Contains(published, o.Name) || isHelmRecord(o) || isOurs(o) || o.Labels["app.kubernetes.io/name"] == "tidemark"
	}
	return r.GroupResource() == Volumes.GroupResource() && m.of.Kind == Claims.Kind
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
