package fleet

import (
	"fmt"
	"net/url"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
)

var endpointSlices = kube.Resource{Group: "apis.kcp.io", Version: "v1alpha1", Name: "apiexportendpointslices", Kind: "APIExportEndpointSlice"}

// slice is what an APIExportEndpointSlice says: a virtual workspace's URL for each kcp shard that has a binding.
type slice struct {
	urls []string
	err  error
}

func readSlice(object *kube.Object) slice {
	var content struct {
		Status struct {
			Endpoints []struct {
				URL string `json:"url"`
			} `json:"endpoints"`
		} `json:"status"`
	}
	s := slice{err: object.Decode(&content)}
	for _, endpoint := range content.Status.Endpoints {
		// Our credentials go there.
		if u, err := url.Parse(endpoint.URL); err != nil || u.Scheme != "https" {
			s.err = fmt.Errorf("its endpoint %q is not an https URL", endpoint.URL)
			continue
		}
		s.urls = append(s.urls, endpoint.URL)
	}
	return s
}

// virtualWorkspaces returns the URLs of the exports, and what keeps that list from being whole.
func virtualWorkspaces(slices *informer.Cache[slice], exports []string) (urls []string, problems []error) {
	stale := slices.Stale()
	if stale != nil {
		problems = append(problems, fmt.Errorf("the provider's workspace: %w%s", stale,
			ifRefused(stale, "the kubeconfig must point at the kcp workspace of the APIExports, and allow access to it")))
	}
	for _, export := range exports {
		s, found := slices.Get(kube.Key{Name: export})
		urls = append(urls, s.urls...)
		if !found && stale == nil {
			problems = append(problems, fmt.Errorf("the workspace has no APIExportEndpointSlice named %q: "+
				"create the APIExport and a slice of its name, or correct clusters.kcp.exports", export))
		} else if s.err != nil {
			problems = append(problems, fmt.Errorf("APIExportEndpointSlice %s: %w", export, s.err))
		}
	}
	return urls, problems
}

// ifRefused returns a fix to append to err, unless the server gave no verdict.
func ifRefused(err error, fix string) string {
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || kube.IsKindMissing(err) {
		return "; " + fix
	}
	return ""
}
