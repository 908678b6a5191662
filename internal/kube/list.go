package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const defaultPageSize = 500

// Query selects objects of a resource. The zero value is the metadata of all of them.
type Query struct {
	// Workspace and Namespace are all of them when empty.
	Workspace, Namespace         string
	LabelSelector, FieldSelector string
	// Content asks for whole objects.
	Content bool
	// Brief lets a watch bring less than metadata: it may lack managedFields.
	Brief    bool
	PageSize int
}

func (q Query) request(method string, resource Resource, limit int) request {
	values := url.Values{}
	if limit > 0 {
		values.Set("limit", strconv.Itoa(limit))
	}
	if q.LabelSelector != "" {
		values.Set("labelSelector", q.LabelSelector)
	}
	if q.FieldSelector != "" {
		values.Set("fieldSelector", q.FieldSelector)
	}
	r := request{method: method, workspace: q.Workspace, path: resource.path(Key{Namespace: q.Namespace}), query: values}
	if !q.Content {
		r.accept = acceptMetadataList
	}
	return r
}

// List calls visit for each object of one consistent snapshot, and returns its resourceVersion, if it has one.
// After an error the objects visited so far are only a part of it. An error from visit ends the list.
func (c *Client) List(ctx context.Context, resource Resource, query Query, visit func(*Object) error) (string, error) {
	for from := ""; ; {
		page, err := c.Page(ctx, resource, query, from, visit)
		if err != nil {
			return "", err
		}
		if page.ResourceVersion == "" && c.virtual {
			// kcp answers so before a shard has a consumer. Elsewhere it is an aggregated API that keeps no versions.
			return "", fmt.Errorf("the list of %s has no resourceVersion: the server is not ready to serve it", resource)
		}
		if from = page.Continue; from == "" {
			return page.ResourceVersion, nil
		}
	}
}

// Each is List for a caller that needs every object, and no resourceVersion.
func (c *Client) Each(ctx context.Context, resource Resource, query Query, visit func(*Object)) error {
	_, err := c.List(ctx, resource, query, func(object *Object) error { visit(object); return nil })
	return err
}

// Page is one request of List, for a caller that may stop early. from is "" or an earlier page's Continue.
func (c *Client) Page(ctx context.Context, resource Resource, query Query, from string, visit func(*Object) error) (metav1.ListMeta, error) {
	r := query.request(http.MethodGet, resource, cmp.Or(query.PageSize, defaultPageSize))
	if from != "" {
		r.query.Set("continue", from)
	}
	return c.page(ctx, resource, r, visit)
}

func (c *Client) page(ctx context.Context, resource Resource, r request, visit func(*Object) error) (meta metav1.ListMeta, err error) {
	err = c.stream(ctx, r, func(body *responseBody) error {
		meta, err = decodeList(readAhead(body), func(item members) error {
			object, err := c.parse(resource, item)
			if err != nil {
				return err
			}
			return visit(object)
		})
		return err
	})
	return meta, err
}

// decodeList reads a list item by item. It fails unless the document is a whole list.
func decodeList(body io.Reader, visit func(members) error) (metav1.ListMeta, error) {
	var list struct {
		Metadata metav1.ListMeta `json:"metadata"`
		Items    itemReader      `json:"items"`
	}
	list.Items.visit = visit
	err := newStream(body).decode(&list)
	if err == nil && !list.Items.present {
		err = errors.New("it has no items")
	}
	if err != nil {
		err = cmp.Or(list.Items.stopped, fmt.Errorf("the server's list is broken: %w", err))
	}
	return list.Metadata, err
}

type itemReader struct {
	visit   func(members) error
	present bool
	// stopped is the error of visit.
	stopped error
}

func (r *itemReader) UnmarshalJSONFrom(list *jsontext.Decoder) error {
	if r.present = true; list.PeekKind() == 'n' {
		return list.SkipValue()
	}
	err := stream{list}.expect('[')
	for err == nil && list.PeekKind() != ']' {
		var item members
		if err = (stream{list}).decode(&item); err == nil {
			r.stopped = r.visit(item)
		}
		err = cmp.Or(err, r.stopped)
	}
	if err != nil {
		return err
	}
	return stream{list}.expect(']')
}
