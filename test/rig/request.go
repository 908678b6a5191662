package rig

import (
	"bytes"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"
)

// Request is one call that reached a Proxy.
type Request struct {
	// Verb is as in RBAC: get, list, watch, create, update, patch, delete or
	// deletecollection. Discovery is a get with no Resource.
	Verb                  string
	Group                 string
	Resource, Subresource string
	Namespace, Name       string

	Path   string
	Query  url.Values
	Header http.Header
	Body   []byte
	At     time.Time // of arrival
	Status int       // from the API server or a fault; 0 while there is none
}

// IsWrite reports whether the request may change something.
func (r Request) IsWrite() bool { return r.Verb != "get" && r.Verb != "list" && r.Verb != "watch" }

// Match selects requests. An empty field matches anything.
type Match struct {
	Verb, Group, Resource, Subresource, Namespace, Name string
	Writes                                              bool // only writes
	// WithState also selects the requests for the daemon's state and its bin, and the search for retained
	// volumes, which tests of other ConfigMaps and Secrets do not mean.
	WithState bool
}

// Matches reports whether m selects r.
func (m Match) Matches(r Request) bool {
	is := func(want, have string) bool { return want == "" || want == have }
	return is(m.Verb, r.Verb) && is(m.Group, r.Group) && is(m.Resource, r.Resource) && is(m.Subresource, r.Subresource) &&
		is(m.Namespace, r.Namespace) && is(m.Name, r.Name) && (!m.Writes || r.IsWrite()) &&
		(m.WithState || !r.isForState() && !r.isForUndo())
}

func (r Request) isForState() bool {
	const name = "tidemark-state"
	return r.Resource == "configmaps" &&
		(strings.HasPrefix(r.Name, name) || strings.Contains(r.Query.Get("fieldSelector"), name) || bytes.Contains(r.Body, []byte(`"name":"`+name)))
}

func (r Request) isForUndo() bool {
	const name = "tidemark-bin-"
	selector := r.Query.Get("labelSelector")
	return selector == "tidemark.dev/bin" || selector == "tidemark.dev/retained" ||
		r.Resource == "secrets" && (strings.HasPrefix(r.Name, name) || bytes.Contains(r.Body, []byte(`"name":"`+name)))
}

func readRequest(in *http.Request) (Request, error) {
	r := Request{Path: in.URL.Path, Query: in.URL.Query(), Header: in.Header.Clone(), At: time.Now()}
	r.locate(strings.Split(strings.Trim(r.Path, "/"), "/"))
	r.Verb = r.verb(in.Method)
	var err error
	r.Body, err = io.ReadAll(in.Body)
	return r, err
}

func (r *Request) locate(parts []string) {
	switch {
	case len(parts) >= 2 && parts[0] == "api":
		parts = parts[2:]
	case len(parts) >= 2 && parts[0] == "apis":
		r.Group, parts = parts[1], parts[min(3, len(parts)):]
	default:
		return
	}
	if len(parts) >= 3 && parts[0] == "namespaces" && !slices.Contains([]string{"status", "finalize"}, parts[2]) {
		r.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "", "")
	r.Resource, r.Name, r.Subresource = parts[0], parts[1], parts[2]
}

func (r *Request) verb(method string) string {
	collection := r.Resource != "" && r.Name == ""
	switch {
	case method == http.MethodGet && (r.Query.Get("watch") == "true" || r.Query.Get("watch") == "1"):
		return "watch"
	case method == http.MethodGet && collection:
		return "list"
	case method == http.MethodDelete && collection:
		return "deletecollection"
	case method == http.MethodPost:
		return "create"
	case method == http.MethodPut:
		return "update"
	default:
		return strings.ToLower(method)
	}
}
