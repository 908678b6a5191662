package kube

import (
	"context"
	"net/http"
	"strings"
)

// OpenAPI reads the OpenAPI v3 document of a group and version into a struct, as it streams. Every user may read it.
func (c *Client) OpenAPI(ctx context.Context, apiVersion string, into any) error {
	path := "/openapi/v3/api/"
	if strings.Contains(apiVersion, "/") {
		path = "/openapi/v3/apis/"
	}
	body, err := c.open(ctx, request{method: http.MethodGet, path: path + apiVersion})
	if err != nil {
		return err
	}
	defer body.Close()
	return newStream(body).decode(into)
}
