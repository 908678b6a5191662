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
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

const (
	acceptJSON         = "application/json"
	acceptMetadata     = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json"
	acceptMetadataList = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"

	// defaultPatience is just above the API server's own timeout for a request.
	defaultPatience = 65 * time.Second
)

// Client sends requests to one endpoint. It neither retries nor limits their rate. Refusals are
// apimachinery's status errors.
type Client struct {
	http     *http.Client
	dialer   *connrotation.Dialer
	base     url.URL
	virtual  bool
	readOnly bool
	clock    serverClock
}

func newClient(config *rest.Config, options Options) (*Client, error) {
	dialer := connrotation.NewDialer((&net.Dialer{Timeout: 10 * time.Second, KeepAlive: 30 * time.Second}).DialContext)
	config = transportConfig(config, dialer)
	base, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	base.Path = strings.TrimSuffix(base.Path, "/")
	client, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	client.Transport = guardPlugin(config, client.Transport)
	// A redirect would turn a DELETE into a GET, and a proxy's login page would pass for its success.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{http: client, dialer: dialer, base: *base, virtual: options.Provider != nil, readOnly: options.DryRun}, nil
}

// Get reads one whole object.
func (c *Client) Get(ctx context.Context, resource Resource, key Key) (*Object, error) {
	return c.get(ctx, resource, key, acceptJSON)
}

// GetMeta reads one object's metadata.
func (c *Client) GetMeta(ctx context.Context, resource Resource, key Key) (*Object, error) {
	return c.get(ctx, resource, key, acceptMetadata)
}

func (c *Client) get(ctx context.Context, resource Resource, key Key, accept string) (*Object, error) {
	if err := checkKey(resource, key); err != nil {
		return nil, err
	}
	var raw json.RawMessage
	err := c.do(ctx, request{method: http.MethodGet, workspace: key.Workspace, path: resource.path(key), accept: accept}, &raw)
	if err != nil {
		return nil, err
	}
	return c.parse(resource, raw)
}

// Create stores in, which must carry its apiVersion and kind, and reads the result into out unless
// that is nil. The key gives workspace and namespace; its name is ignored.
func (c *Client) Create(ctx context.Context, resource Resource, key Key, in, out any) error {
	key.Name = ""
	return c.do(ctx, request{method: http.MethodPost, workspace: key.Workspace, path: resource.path(key), body: in}, out)
}

// Update replaces an object, provided that in carries its current resourceVersion.
func (c *Client) Update(ctx context.Context, resource Resource, key Key, in, out any) error {
	return c.do(ctx, request{method: http.MethodPut, workspace: key.Workspace, path: resource.path(key), body: in}, out)
}

// UpdateStatus is Update on the status subresource.
func (c *Client) UpdateStatus(ctx context.Context, resource Resource, key Key, in, out any) error {
	return c.do(ctx, request{method: http.MethodPut, workspace: key.Workspace, path: resource.path(key) + "/status", body: in}, out)
}

// Patch sends a JSON merge patch.
func (c *Client) Patch(ctx context.Context, resource Resource, key Key, patch, out any) error {
	return c.do(ctx, request{
		method: http.MethodPatch, workspace: key.Workspace, path: resource.path(key),
		body: patch, contentType: string(types.MergePatchType),
	}, out)
}

// checkKey refuses a key that would address a collection, or another object than it names.
func checkKey(resource Resource, key Key) error {
	if key.Name == "" || resource.Namespaced && key.Namespace == "" ||
		len(rest.IsValidPathSegmentName(key.Name))+len(rest.IsValidPathSegmentName(key.Namespace)) > 0 {
		return fmt.Errorf("%q cannot name one of %s", key, resource)
	}
	return nil
}

func (c *Client) parse(resource Resource, raw []byte) (*Object, error) {
	object, err := ParseObject(raw)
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
	method      string
	workspace   string
	path        string
	query       url.Values
	accept      string
	body        any
	contentType string
	// patience is how long the server may stay silent.
	patience time.Duration
}

// do sends a request and decodes the whole answer into out, unless that is nil.
func (c *Client) do(ctx context.Context, r request, out any) error {
	body, err := c.open(ctx, r)
	if err != nil {
		return err
	}
	defer body.Close()
	if out == nil {
		// The status line already said that it worked; reading on lets the connection be reused.
		_, _ = io.Copy(io.Discard, body)
		return nil
	}
	raw, err := io.ReadAll(body)
	if err != nil {
		return err
	}
	return utiljson.Unmarshal(raw, out)
}

// open sends a request and returns the body of a successful answer.
func (c *Client) open(ctx context.Context, r request) (*answer, error) {
	if c.readOnly && r.method != http.MethodGet {
		return nil, ErrReadOnly
	}
	answer := newAnswer(ctx, c.base.Redacted(), r.patience)
	outgoing, err := c.build(answer.ctx, r)
	if err != nil {
		answer.Close()
		return nil, err
	}
	sent := time.Now()
	response, err := c.http.Do(outgoing) //nolint:bodyclose // The answer closes it.
	if err != nil {
		if wrapped, ok := errors.AsType[*url.Error](err); ok {
			err = wrapped.Err
		}
		err = answer.explain(err)
		answer.Close()
		return nil, err
	}
	answer.body = response.Body
	c.clock.observe(sent, time.Now(), response.Header.Get("Date"))
	if response.StatusCode >= http.StatusMultipleChoices {
		defer answer.Close()
		return nil, statusError(response)
	}
	return answer, nil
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
	if body != nil {
		outgoing.Header.Set("Content-Type", cmp.Or(r.contentType, acceptJSON))
	}
	return outgoing, nil
}
