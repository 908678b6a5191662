// Package kube is all of Tidemark's cluster access: requests and discovery.
//
// It speaks JSON over client-go's transport and never holds more than one object of a list at a
// time, so memory does not follow the size of what it reads.
package kube

import (
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

type Resource struct {
	Group, Version string
	// Name is the plural that URLs and RBAC use.
	Name       string
	Kind       string
	Namespaced bool
}

// Resources that every cluster serves.
var (
	Namespaces = Resource{Version: "v1", Name: "namespaces", Kind: "Namespace"}
	Pods       = Resource{Version: "v1", Name: "pods", Kind: "Pod", Namespaced: true}
	CoreEvents = Resource{Version: "v1", Name: "events", Kind: "Event", Namespaced: true}
)

// APIVersion is the group and version as a manifest writes them.
func (r Resource) APIVersion() string {
	return schema.GroupVersion{Group: r.Group, Version: r.Version}.String()
}

// GroupResource identifies the stored objects, whichever version serves them.
func (r Resource) GroupResource() schema.GroupResource {
	return schema.GroupResource{Group: r.Group, Resource: r.Name}
}

// String is the resource as kubectl accepts it, such as "jobs.batch".
func (r Resource) String() string { return r.GroupResource().String() }

// Key names one object of a resource on an API server.
type Key struct {
	// Workspace is the logical cluster on kcp, and empty elsewhere.
	Workspace string
	Namespace string
	Name      string
}

func (k Key) String() string {
	return strings.TrimPrefix(k.Namespace+"/"+k.Name, "/")
}

func groupVersionPath(group, version string) string {
	if group == "" {
		return "/api/" + version
	}
	return "/apis/" + group + "/" + version
}

// path is the URL path of the object, or of its collection when the key has no name.
func (r Resource) path(key Key) string {
	path := groupVersionPath(r.Group, r.Version)
	if r.Namespaced && key.Namespace != "" {
		path += "/namespaces/" + key.Namespace
	}
	path += "/" + r.Name
	if key.Name != "" {
		path += "/" + key.Name
	}
	return path
}
