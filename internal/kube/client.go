package kube

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync/atomic"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

const (
	acceptJSON         = "application/json"
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
	acceptBrief        = "application/vnd.kubernetes.protobuf;as=PartialObjectMetadata;g=meta.k8s.io;v=v1," + acceptMetadata

	// defaultTimeout is just above the API server's own timeout for a request.
	defaultTimeout = 65 * time.Second
	probeTimeout   = 10 * time.Second
)

// Client sends requests to one API server. It neither retries nor limits their rate. Refusals are
// apimachinery's status errors.
type Client struct {
	History History

	http     atomic.Pointer[http.Client]
	dialer   *connrotation.Dialer
	base     url.URL
	virtual  bool
	readOnly bool
	clock    serverClock
}

type ClientOptions struct {
	// ReadOnly refuses every write.
	ReadOnly bool
	// Virtual says that the server is a kcp virtual workspace, on which keys name a workspace.
	Virtual bool
}

// NewClient contacts no server. Close the client when it is no longer used.
func NewClient(config *rest.Config, options ClientOptions) (*Client, error) {
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	base.Path = strings.TrimSuffix(base.Path, "/")
	c := &Client{dialer: dialer, base: *base, virtual: options.Virtual, readOnly: options.ReadOnly}
	return c, c.Renew(config)
}

func (c *Client) Close() { c.dialer.CloseAll() }

// Virtual reports whether the server is a kcp virtual workspace.
func (c *Client) Virtual() bool { return c.virtual }

// Probe checks that the server answers and accepts our credentials.
func (c *Client) Probe(ctx context.Context) error {
	err := c.do(ctx, request{method: http.MethodGet, path: "/version", timeout: probeTimeout}, nil)
	if apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsTooManyRequests(err) {
		return nil
	}
	return WithHint(err)
}

// Metrics hands read the API server's own metrics, in Prometheus' text format.
func (c *Client) Metrics(ctx context.Context, read func(io.Reader) error) error {
	return c.stream(ctx, request{method: http.MethodGet, path: "/metrics", accept: "text/plain", timeout: probeTimeout}, func(body *responseBody) error { return read(body) })
}

// OpenAPI reads the OpenAPI v3 document of a group and version into a struct, as it streams. Every user may read it.
func (c *Client) OpenAPI(ctx context.Context, apiVersion string, into any) error {
	group, version := path.Split(apiVersion)
	return c.do(ctx, request{method: http.MethodGet, path: "/openapi/v3" + groupVersionPath(strings.TrimSuffix(group, "/"), version)}, into)
}

var accessReviews = Resource{Group: "authorization.k8s.io", Version: "v1", Name: "selfsubjectaccessreviews", Kind: "SelfSubjectAccessReview"}

// Allowed asks whether our own credentials may use verb on resource in a namespace, or in all of them.
func (c *Client) Allowed(ctx context.Context, verb string, resource Resource, namespace string) (bool, error) {
	review := authorizationv1.SelfSubjectAccessReview{
		TypeMeta: metav1.TypeMeta{APIVersion: accessReviews.APIVersion(), Kind: accessReviews.Kind},
		Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: verb, Group: resource.Group, Resource: resource.Name, Namespace: namespace,
		}},
	}
	err := c.Create(ctx, accessReviews, Key{}, review, &review)
	return review.Status.Allowed, err
}

func (c *Client) Get(ctx context.Context, resource Resource, key Key) (*Object, error) {
	return c.get(ctx, resource, key, acceptJSON, nil)
}

// Read is Get into a typed value.
func (c *Client) Read(ctx context.Context, resource Resource, key Key, into any) error {
	return c.at(ctx, resource, key, request{method: http.MethodGet}, into)
}

// GetCached reads one whole object at a version or a later one. The server can answer from its cache, and spare etcd.
func (c *Client) GetCached(ctx context.Context, resource Resource, key Key, resourceVersion string) (*Object, error) {
	return c.get(ctx, resource, key, acceptJSON, url.Values{"resourceVersion": {resourceVersion}})
}

func (c *Client) GetMeta(ctx context.Context, resource Resource, key Key) (*Object, error) {
	return c.get(ctx, resource, key, acceptMetadata, nil)
}

func (c *Client) get(ctx context.Context, resource Resource, key Key, accept string, query url.Values) (*Object, error) {
	var fields members
	if err := c.at(ctx, resource, key, request{method: http.MethodGet, query: query, accept: accept}, &fields); err != nil {
		return nil, err
	}
	return c.parse(resource, fields)
}

// at sends a request about one object, to the subresource that its path names.
func (c *Client) at(ctx context.Context, resource Resource, key Key, r request, out any) error {
	if r.method == http.MethodPost {
		key.Name = ""
	} else if err := checkKey(resource, key); err != nil {
		return err
	}
	r.workspace, r.path = key.Workspace, resource.path(key)+r.path
	return c.do(ctx, r, out)
}

// checkKey refuses a key that would address a collection, or another object than it names.
func checkKey(resource Resource, key Key) error {
	if key.Name == "" || resource.Namespaced && key.Namespace == "" ||
		len(rest.IsValidPathSegmentName(key.Name))+len(rest.IsValidPathSegmentName(key.Namespace)) > 0 {
		return fmt.Errorf("%q cannot name one of %s", key, resource)
	}
	return nil
}

func (c *Client) parse(resource Resource, fields members) (*Object, error) {
	object, err := newObject(fields)
	if err != nil {
		return nil, err
	}
	object.resource = resource
	if c.virtual {
		object.Workspace = object.Annotations[WorkspaceAnnotation]
	}
	return object, nil
}

type request struct {
	method    string
	workspace string
	path      string
	query     url.Values
	accept    string
	body      any
	// patch is a JSON merge patch if it is empty.
	patch types.PatchType
	// timeout is how long the server may stay silent.
	timeout time.Duration
}

// do sends a request and decodes the answer into out, unless that is nil.
func (c *Client) do(ctx context.Context, r request, out any) error {
	return c.stream(ctx, r, func(body *responseBody) error {
		if out == nil {
			return nil
		}
		return newStream(body).decode(out)
	})
}

// stream sends a request, and hands read the body of a successful answer.
func (c *Client) stream(ctx context.Context, r request, read func(*responseBody) error) error {
	if c.readOnly && r.method != http.MethodGet {
		return ErrReadOnly
	}
	answer := newResponseBody(ctx, c.base.Redacted(), r.timeout)
	defer answer.Close()
	outgoing, err := c.build(answer.ctx, r)
	if err != nil {
		return err
	}
	sent := time.Now()
	response, err := c.http.Load().Do(outgoing) //nolint:bodyclose // The answer closes it.
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		err = wrapped.Err
	}
	if err != nil {
		return answer.explain(err)
	}
	answer.body, answer.contentType = response.Body, response.Header.Get("Content-Type")
	c.clock.observe(sent, time.Now(), response.Header.Get("Date"))
	if response.StatusCode >= http.StatusMultipleChoices {
		return statusError(response)
	}
	if err = read(answer); err == nil {
		// The server logs an error if the stream is closed before it has ended it.
		_, _ = io.Copy(io.Discard, answer)
	}
	return err
}

func (c *Client) build(ctx context.Context, r request) (*http.Request, error) {
	target := c.base
	if c.virtual {
		target.Path += "/clusters/" + cmp.Or(r.workspace, "*")
	}
	target.Path += r.path
	target.RawPath = target.Path // Keeps kcp's "*" as it is; ignored when the path needs escaping.
	target.RawQuery = r.query.Encode()

	var body io.Reader
	if r.body != nil {
		encoded, err := json.Marshal(r.body)
		if err != nil {
			return nil, err
		}
		body = bytes.NewReader(encoded)
	}
	outgoing, err := http.NewRequestWithContext(ctx, r.method, target.String(), body)
	if err != nil {
		return nil, err
	}
	outgoing.Header.Set("Accept", cmp.Or(r.accept, acceptJSON))
	if r.method == http.MethodPatch {
		outgoing.Header.Set("Content-Type", string(cmp.Or(r.patch, types.MergePatchType)))
	} else if body != nil {
		outgoing.Header.Set("Content-Type", acceptJSON)
	}
	return outgoing, nil
}
