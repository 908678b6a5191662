package kube

import (
	"context"
	"net/http"
	"net/url"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// TryCreate takes a create through admission, and has the server store nothing.
func (c *Client) TryCreate(ctx context.Context, resource Resource, key Key, in any) error {
	key.Name = ""
	return c.do(ctx, request{
		method: http.MethodPost, workspace: key.Workspace, path: resource.path(key),
		query: url.Values{"dryRun": {metav1.DryRunAll}}, body: in,
	}, nil)
}
