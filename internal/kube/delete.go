package kube

import (
	"context"
	"net/http"
	"strconv"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

var deleteOptionsType = metav1.TypeMeta{APIVersion: "v1", Kind: "DeleteOptions"}

// Delete sends one DELETE. Only a deletion.Deleter may call it.
func (c *Client) Delete(ctx context.Context, resource Resource, key Key, options metav1.DeleteOptions) error {
	if err := checkKey(resource, key); err != nil {
		return err
	}
	options.TypeMeta = deleteOptionsType
	return c.do(ctx, request{method: http.MethodDelete, workspace: key.Workspace, path: resource.path(key), body: options, accept: acceptMetadata}, nil)
}

// DeleteCollection calls deleted for each object that the server names. Only a deletion.Deleter may call it.
func (c *Client) DeleteCollection(ctx context.Context, resource Resource, query Query, options metav1.DeleteOptions, deleted func()) error {
	options.TypeMeta = deleteOptionsType
	r := query.request(http.MethodDelete, resource)
	if r.body = options; query.PageSize > 0 {
		r.query.Set("limit", strconv.Itoa(query.PageSize))
	}
	_, err := c.page(ctx, resource, r, func(*Object) error {
		deleted()
		return nil
	})
	return err
}
