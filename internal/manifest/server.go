package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/kube"
)

// maxKinds bounds the search for each object's kind.
const maxKinds = 5000

// Server answers a client's reads from manifests, in memory. A plan of files then takes the very
// path that a plan of a cluster takes, whatever else its rules look up.
type Server struct {
	kinds   catalog
	objects map[schema.GroupResource][]*Manifest
	byKey   map[objectKey]*Manifest
}

type objectKey struct {
	resource schema.GroupResource
	kube.Key
}

// NewServer completes the manifests as if they were applied in namespace at the time now.
func NewServer(manifests []*Manifest, namespace string, now time.Time) (*Server, error) {
	s := &Server{kinds: newCatalog(manifests), objects: map[schema.GroupResource][]*Manifest{}, byKey: map[objectKey]*Manifest{}}
	if len(s.kinds) > maxKinds {
		return nil, fmt.Errorf("the files have more than %d kinds and versions; give fewer at once", maxKinds)
	}
	for i, m := range manifests {
		raw, _ := m.MarshalJSON() // It was read from JSON.
		if _, err := kube.ParseObject(raw); err != nil {
			return nil, m.Errorf("%s %s: %v; labels and annotations are strings, and times are like 2026-12-31T18:00:00Z", m.GetKind(), m.GetName(), err)
		}
		kind, _ := s.kinds.find(m.GroupVersionKind())
		if m.SetNamespace(cmp.Or(m.GetNamespace(), namespace)); !kind.Namespaced {
			m.SetNamespace("")
		}
		m.SetName(cmp.Or(m.GetName(), fmt.Sprint(m.GetGenerateName(), i+1)))
		m.SetUID(cmp.Or(m.GetUID(), types.UID(uuid.NewString())))
		m.SetResourceVersion("1")
		if m.GetCreationTimestamp().Time.IsZero() {
			m.SetCreationTimestamp(metav1.NewTime(now))
		}
		if kind.Resource == kube.Namespaces {
			m.SetLabels(labels.Merge(m.GetLabels(), labels.Set{corev1.LabelMetadataName: m.GetName()}))
		}
		key := objectKey{kind.GroupResource(), kube.Key{Namespace: m.GetNamespace(), Name: m.GetName()}}
		if first := s.byKey[key]; first != nil {
			return nil, m.Errorf("%s %s is also at %s:%d; give each object once", kind.Kind, key.Key, first.File, first.Line)
		}
		s.byKey[key], s.objects[key.resource] = m, append(s.objects[key.resource], m)
	}
	return s, nil
}

// Declare serves a kind that a rule names, and reports whether any manifest is of it. Call it before the first request.
func (s *Server) Declare(apiVersion, kind string) (present bool) {
	gvk := schema.FromAPIVersionAndKind(apiVersion, kind)
	served, known := s.kinds.find(gvk)
	if !known {
		s.kinds = append(s.kinds, guess(gvk, true, nil))
	}
	return len(s.objects[served.GroupResource()]) > 0
}

// Served takes the place of discovery.
func (s *Server) Served() []kube.Served { return slices.Clone(s.kinds) }

// Config reaches the server. It opens no socket.
func (s *Server) Config() *rest.Config {
	return &rest.Config{Host: "http://manifests.invalid", Transport: s}
}

func (s *Server) RoundTrip(r *http.Request) (*http.Response, error) {
	code, answer := http.StatusOK, s.answer(r)
	if refusal, refused := answer.(*apierrors.StatusError); refused {
		code, answer = int(refusal.ErrStatus.Code), refusal.ErrStatus
	}
	body, err := json.Marshal(answer)
	if err != nil {
		return nil, err
	}
	return &http.Response{StatusCode: code, Body: io.NopCloser(bytes.NewReader(body)), Request: r}, nil
}

func (s *Server) answer(r *http.Request) any {
	parts := strings.Split(strings.TrimPrefix(r.URL.Path, "/"), "/")
	switch {
	case r.Method != http.MethodGet || r.URL.Query().Has("watch"):
		return apierrors.NewMethodNotSupported(schema.GroupResource{Resource: "manifests"}, r.Method)
	case parts[0] == "api":
		parts = slices.Insert(parts, 1, "")
	}
	if len(parts) < 4 {
		return apierrors.NewNotFound(schema.GroupResource{}, r.URL.Path)
	}
	version, parts := schema.GroupVersion{Group: parts[1], Version: parts[2]}, parts[3:]
	var key objectKey
	if len(parts) > 2 && parts[0] == "namespaces" {
		key.Namespace, parts = parts[1], parts[2:]
	}
	if key.resource = version.WithResource(parts[0]).GroupResource(); len(parts) == 1 {
		return s.list(key, r)
	}
	if key.Name = parts[1]; s.byKey[key] == nil {
		return apierrors.NewNotFound(key.resource, key.Name)
	}
	return s.byKey[key].Object
}

func (s *Server) list(key objectKey, r *http.Request) any {
	byLabel, badLabel := labels.Parse(r.URL.Query().Get("labelSelector"))
	byField, badField := fields.ParseSelector(r.URL.Query().Get("fieldSelector"))
	if err := cmp.Or(badLabel, badField); err != nil {
		return apierrors.NewBadRequest(err.Error())
	}
	items := []map[string]any{}
	for _, m := range s.objects[key.resource] {
		values := fields.Set{}
		for _, test := range byField.Requirements() {
			values[test.Field], _, _ = unstructured.NestedString(m.Object, strings.Split(test.Field, ".")...)
		}
		if (key.Namespace == "" || key.Namespace == m.GetNamespace()) && byLabel.Matches(labels.Set(m.GetLabels())) && byField.Matches(values) {
			items = append(items, m.Object)
		}
	}
	return map[string]any{"metadata": metav1.ListMeta{ResourceVersion: "1"}, "items": items}
}
