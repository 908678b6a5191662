// Package kubetest is an API server in memory, for unit tests of what runs concurrently. It opens no
// socket, so inside a testing/synctest bubble its clients run on that bubble's clock. It checks
// preconditions and nothing else: what depends on a real server's behaviour is tested in test/e2e.
package kubetest

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/kube"
)

// Request is a call to the server. Discovery has the verb "discover", and Client.Version the verb "version".
type Request struct {
	Verb, Resource, Namespace, Name string
	// Content is false if only metadata was asked for.
	Content bool
}

// Server is an http.RoundTripper.
type Server struct {
	t         testing.TB
	resources []kube.Resource

	mu       sync.Mutex
	objects  map[string]map[kube.Key]*unstructured.Unstructured
	history  []change
	changed  chan struct{}
	cut      chan struct{}
	requests []Request
	// compacted is the oldest version from which a watch can start.
	compacted   int
	hook        func(context.Context, Request) int
	watchesLast time.Duration
}

// change is what made a resourceVersion: its index in the history, plus 2.
type change struct {
	resource, kind string
	object         *unstructured.Unstructured
}

// New returns a server of the given resources, with no objects.
func New(t testing.TB, resources ...kube.Resource) *Server {
	s := &Server{t: t, resources: resources, objects: map[string]map[kube.Key]*unstructured.Unstructured{}, changed: make(chan struct{}), cut: make(chan struct{})}
	for _, resource := range resources {
		s.objects[resource.Name] = map[kube.Key]*unstructured.Unstructured{}
	}
	return s
}

// Config reaches the server.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://cluster.invalid", Transport: s}
}

// Hook is called for each request, once a list's snapshot is taken and before anything else happens.
// It may block, and returns the status with which to refuse the request, or 0.
func (s *Server) Hook(hook func(context.Context, Request) int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.hook = hook
}

// Count says how many requests have had a verb and a resource.
func (s *Server) Count(verb, resource string) int { return len(s.Requests(verb, resource)) }

// Requests returns those with a verb and a resource.
func (s *Server) Requests(verb, resource string) []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.requests), func(r Request) bool { return r.Verb != verb || r.Resource != resource })
}

// ProlongWatches has new watches last ten minutes, whatever they ask for. A test in which hours pass
// would otherwise spend its time on renewing them.
func (s *Server) ProlongWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.watchesLast = 10 * time.Minute
}

// CutWatches ends every open watch.
func (s *Server) CutWatches() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.cut)
	s.cut = make(chan struct{})
}

// Put creates or replaces an object, given as YAML.
func (s *Server) Put(resource kube.Resource, format string, args ...any) {
	s.t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal(fmt.Appendf(nil, format, args...), &object.Object); err != nil {
		s.t.Fatal(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.store(resource.Name, object)
}

// Delete removes an object.
func (s *Server) Delete(resource kube.Resource, namespace, name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.remove(resource.Name, kube.Key{Namespace: namespace, Name: name})
}

// Objects returns a resource's objects, by namespace and name. They must not be changed.
func (s *Server) Objects(resource kube.Resource) []*unstructured.Unstructured {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.sorted(resource.Name)
}

func (s *Server) sorted(resource string) []*unstructured.Unstructured {
	return slices.SortedFunc(maps.Values(s.objects[resource]), func(a, b *unstructured.Unstructured) int {
		return strings.Compare(keyOf(a).String(), keyOf(b).String())
	})
}

func keyOf(o *unstructured.Unstructured) kube.Key {
	return kube.Key{Namespace: o.GetNamespace(), Name: o.GetName()}
}

func (s *Server) version() string { return strconv.Itoa(len(s.history) + 1) }

func (s *Server) record(resource, kind string, object *unstructured.Unstructured) {
	s.history = append(s.history, change{resource, kind, object})
	object.SetResourceVersion(s.version())
	close(s.changed)
	s.changed = make(chan struct{})
}

func (s *Server) store(resource string, object *unstructured.Unstructured) {
	if old := s.objects[resource][keyOf(object)]; old != nil {
		object.SetUID(old.GetUID())
		object.SetCreationTimestamp(old.GetCreationTimestamp())
	} else {
		object.SetCreationTimestamp(metav1.Now())
	}
	if object.GetUID() == "" {
		object.SetUID(types.UID(fmt.Sprintf("00000000-0000-0000-0000-%012d", len(s.history))))
	}
	s.objects[resource][keyOf(object)] = object
	s.record(resource, "MODIFIED", object)
}

func (s *Server) remove(resource string, key kube.Key) {
	if old := s.objects[resource][key]; old != nil {
		delete(s.objects[resource], key)
		s.record(resource, "DELETED", old.DeepCopy())
	}
}

// RoundTrip implements http.RoundTripper.
func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	request, groupVersion := parse(r)
	s.mu.Lock()
	s.requests = append(s.requests, request)
	hook, version := s.hook, s.version()
	var snapshot []*unstructured.Unstructured
	if request.Verb == "list" || request.Verb == "version" {
		snapshot = s.sorted(request.Resource)
	}
	_, served := s.objects[request.Resource]
	s.mu.Unlock()
	refusal := 0
	if hook != nil {
		refusal = hook(r.Context(), request)
	}
	switch {
	case r.Context().Err() != nil:
		return nil, r.Context().Err()
	case refusal != 0:
		return reply(r, refusal, "refused"), nil
	case request.Verb == "discover" && groupVersion == "":
		return reply(r, http.StatusOK, s.catalog(r.URL.Path == "/api")), nil
	case request.Verb == "discover":
		return reply(r, http.StatusOK, s.discover(groupVersion)), nil
	case !served:
		return reply(r, http.StatusNotFound, "not served"), nil
	case request.Verb == "list" || request.Verb == "version":
		items := []any{}
		for _, object := range snapshot {
			if request.Namespace == "" || request.Namespace == object.GetNamespace() {
				items = append(items, request.view(object))
			}
		}
		return reply(r, http.StatusOK, map[string]any{"metadata": metav1.ListMeta{ResourceVersion: version}, "items": items}), nil
	case request.Verb == "deletecollection":
		return s.deleteCollection(r, request), nil
	case request.Verb == "watch":
		body, events := io.Pipe()
		if s.expired(r) {
			return reply(r, http.StatusGone, "too old"), nil
		}
		go s.watch(r, request, events)
		return &http.Response{StatusCode: http.StatusOK, Body: body, Request: r}, nil
	}
	return s.single(r, request), nil
}

func (s *Server) discover(groupVersion string) (list metav1.APIResourceList) {
	for _, r := range s.resources {
		if r.APIVersion() == groupVersion {
			list.APIResources = append(list.APIResources, metav1.APIResource{Name: r.Name, Kind: r.Kind, Namespaced: r.Namespaced, Verbs: []string{"list", "watch", "delete"}})
		}
	}
	return list
}

func (s *Server) watch(r *http.Request, request Request, events *io.PipeWriter) {
	query := r.URL.Query()
	seconds, _ := strconv.Atoi(query.Get("timeoutSeconds"))
	next, _ := strconv.Atoi(query.Get("resourceVersion"))
	timeout := time.Duration(seconds) * time.Second
	s.mu.Lock()
	cut, lasts := s.cut, max(timeout, s.watchesLast)
	s.mu.Unlock()
	ctx, cancel := context.WithTimeout(r.Context(), lasts)
	defer cancel()
	context.AfterFunc(ctx, func() { _ = events.Close() })
	var keepAlive <-chan time.Time
	if lasts > timeout {
		keepAlive = time.Tick(timeout)
	}
	for {
		s.mu.Lock()
		news, changed := s.history[min(next-1, len(s.history)):], s.changed
		s.mu.Unlock()
		select {
		case <-cut:
			return
		default:
		}
		for _, c := range news {
			if next++; c.resource == request.Resource {
				_ = json.NewEncoder(events).Encode(map[string]any{"type": c.kind, "object": request.view(c.object)})
			}
		}
		select {
		case <-changed:
		case <-keepAlive:
			_, _ = io.WriteString(events, "\n")
		case <-cut:
		case <-ctx.Done():
			return
		}
	}
}

// deleteCollection goes by labels alone, and takes no limit.
func (s *Server) deleteCollection(r *http.Request, request Request) *http.Response {
	selector, err := labels.Parse(r.URL.Query().Get("labelSelector"))
	if err != nil {
		return reply(r, http.StatusBadRequest, err.Error())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var items []any
	for _, object := range s.sorted(request.Resource) {
		if object.GetNamespace() == request.Namespace && selector.Matches(labels.Set(object.GetLabels())) {
			items = append(items, request.view(object))
			s.remove(request.Resource, keyOf(object))
		}
	}
	return reply(r, http.StatusOK, map[string]any{"metadata": metav1.ListMeta{ResourceVersion: s.version()}, "items": items})
}

// single answers a request about one object.
func (s *Server) single(r *http.Request, request Request) *http.Response {
	sent := &unstructured.Unstructured{}
	if r.Body != nil {
		_ = json.NewDecoder(r.Body).Decode(&sent.Object)
	}
	expected, _, _ := unstructured.NestedString(sent.Object, "preconditions", "resourceVersion")
	key := kube.Key{Namespace: request.Namespace, Name: request.Name}
	if request.Verb == "create" {
		key = keyOf(sent)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	stored := s.objects[request.Resource][key]
	refuse := func(code int, reason metav1.StatusReason) *http.Response {
		return reply(r, code, metav1.Status{Status: metav1.StatusFailure, Code: int32(code), Reason: reason, Details: &metav1.StatusDetails{Name: key.Name, Kind: request.Resource}})
	}
	switch {
	case request.Verb == "create" && stored != nil:
		return refuse(http.StatusConflict, metav1.StatusReasonAlreadyExists)
	case request.Verb == "create":
		s.store(request.Resource, sent)
		stored = sent
	case stored == nil:
		return refuse(http.StatusNotFound, metav1.StatusReasonNotFound)
	case request.Verb == "get":
	case request.Verb == "patch" && (sent.GetResourceVersion() == "" || sent.GetResourceVersion() == stored.GetResourceVersion()):
		stored = stored.DeepCopy()
		merge(stored.Object, sent.Object)
		s.store(request.Resource, stored)
	case expected+sent.GetResourceVersion() != stored.GetResourceVersion():
		return refuse(http.StatusConflict, metav1.StatusReasonConflict)
	case request.Verb == "delete":
		s.remove(request.Resource, key)
	default:
		if strings.HasSuffix(r.URL.Path, "/status") {
			status := sent.Object["status"]
			sent = stored.DeepCopy()
			sent.Object["status"] = status
		}
		s.store(request.Resource, sent)
		stored = sent
	}
	return reply(r, http.StatusOK, request.view(stored))
}

// merge applies a JSON merge patch.
func merge(into, patch map[string]any) {
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(into, key)
		case map[string]any:
			inner, _ := into[key].(map[string]any)
			if inner == nil {
				inner = map[string]any{}
			}
			merge(inner, value)
			into[key] = inner
		default:
			into[key] = value
		}
	}
}

func (r Request) view(object *unstructured.Unstructured) map[string]any {
	if r.Content {
		return object.Object
	}
	return map[string]any{"metadata": object.Object["metadata"]}
}

func parse(r *http.Request) (_ Request, groupVersion string) {
	parts := strings.Split(r.URL.Path, "/")
	if i := slices.Index(parts, "apis"); i >= 0 && len(parts) > i+2 {
		groupVersion, parts = parts[i+1]+"/"+parts[i+2], parts[i+3:]
	} else if i := slices.Index(parts, "api"); i >= 0 && len(parts) > i+1 {
		groupVersion, parts = parts[i+1], parts[i+2:]
	} else {
		parts = nil
	}
	request := Request{Content: !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata")}
	if len(parts) > 2 && parts[0] == "namespaces" {
		request.Namespace, parts = parts[1], parts[2:]
	}
	parts = append(parts, "", "")
	request.Resource, request.Name = parts[0], parts[1]
	request.Verb = map[string]string{http.MethodGet: "get", http.MethodPost: "create", http.MethodPut: "update", http.MethodPatch: "patch", http.MethodDelete: "delete"}[r.Method]
	switch {
	case request.Resource == "":
		request.Verb = "discover"
	case r.URL.Query().Has("dryRun"):
		request.Verb, request.Resource = "try", ""
	case r.URL.Query().Has("watch"):
		request.Verb = "watch"
	case request.Verb == "delete" && request.Name == "":
		request.Verb = "deletecollection"
	case r.URL.Query().Get("limit") == "1":
		request.Verb = "version"
	case request.Verb == "get" && request.Name == "":
		request.Verb = "list"
	}
	return request, groupVersion
}

func reply(r *http.Request, code int, body any) *http.Response {
	encoded, _ := json.Marshal(body) //nolint:errchkjson // It was read from JSON.
	return &http.Response{StatusCode: code, Body: io.NopCloser(bytes.NewReader(encoded)), Request: r}
}
