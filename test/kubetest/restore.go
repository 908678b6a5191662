package kubetest

import (
	"maps"
	"net/http"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/tidemark/tidemark/internal/kube"
)

// Backup returns a function that takes the server back to how it is now, and cuts its watches.
// With bump, versions go on from above any that it has had and older watches expire, as after etcdutl's --bump-revision.
func (s *Server) Backup() (restore func(bump bool)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	objects, history := map[string]map[kube.Key]*unstructured.Unstructured{}, slices.Clone(s.history)
	for resource, stored := range s.objects {
		objects[resource] = maps.Clone(stored)
	}
	return func(bump bool) {
		defer s.CutWatches()
		s.mu.Lock()
		defer s.mu.Unlock()
		if bump {
			history = make([]change, len(s.history)+1)
			s.compacted = len(history) + 1
		}
		s.objects, s.history = objects, history
	}
}

func (s *Server) expired(watch *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	from, _ := strconv.Atoi(watch.URL.Query().Get("resourceVersion"))
	return from < s.compacted
}
