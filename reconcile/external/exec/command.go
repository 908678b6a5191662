// Package exec provides whatever a set of programs can list and delete.
// They speak JSON over stdin and stdout, and no shell comes between.
package exec

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/reconcile/external"
)

// New returns a provider that is also an Ensurer or a Marker if it has the commands for that.
// The namespace is given to listed owners that have none.
func New(c *config.Exec, namespace string) external.Provider {
	switch p, ensures, marks := (provider{c, namespace}), len(c.Ensure) > 0, len(c.ReadMarker) > 0; {
	case ensures && marks:
		return both{p, ensurer{p}, marker{p}}
	case ensures:
		return ensurer{p}
	case marks:
		return marker{p}
	default:
		return p
	}
}

type (
	provider struct {
		config    *config.Exec
		namespace string
	}
	ensurer struct{ provider }
	marker  struct{ provider }
	both    struct {
		provider
		ensurer
		marker
	}
)

func (p provider) List(ctx context.Context, found func(external.Item)) error {
	out, err := p.run(ctx, p.config.List, struct{}{})
	if err != nil {
		return err
	}
	items, err := decodeItems(out)
	if err != nil {
		const example = `{"items":[{"id":"a","owner":{"namespace":"b","name":"c"}}]}`
		return fmt.Errorf("%s must print one object such as %s: %w", p.config.List[0], example, err)
	}
	for _, item := range items {
		item.Owner.Namespace = cmp.Or(item.Owner.Namespace, p.namespace)
		found(item)
	}
	return nil
}

// decodeItems is strict: a misspelt key would leave an owner half named, and so not found.
func decodeItems(out []byte) ([]external.Item, error) {
	var answer struct {
		Items []external.Item `json:"items"`
	}
	d := json.NewDecoder(bytes.NewReader(out))
	d.DisallowUnknownFields()
	if err := d.Decode(&answer); errors.Is(err, io.EOF) {
		return nil, errors.New("it printed nothing")
	} else if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%s cannot be a JSON %s", cmp.Or(wrong.Field, "the whole"), wrong.Value)
	} else if err != nil {
		return nil, err
	}
	if _, err := d.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more follows the object")
	}
	if answer.Items == nil {
		return nil, errors.New(`"items" is missing or null`)
	}
	return answer.Items, nil
}

func (p provider) Delete(ctx context.Context, item external.Item) error {
	_, err := p.run(ctx, p.config.Delete, item)
	return err
}

func (e ensurer) Ensure(ctx context.Context, owner external.Owner) error {
	_, err := e.run(ctx, e.config.Ensure, map[string]external.Owner{"owner": owner})
	return err
}

func (m marker) ReadMarker(ctx context.Context) ([]byte, error) {
	out, err := m.run(ctx, m.config.ReadMarker, struct{}{})
	if out = bytes.TrimSpace(out); err != nil || len(out) == 0 {
		return nil, err
	}
	return out, nil
}

func (m marker) WriteMarker(ctx context.Context, data []byte) error {
	_, err := m.run(ctx, m.config.WriteMarker, json.RawMessage(data))
	return err
}

// MarkerLocation leaves out the arguments, which may hold a password.
func (m marker) MarkerLocation() string {
	return "kept by the writeMarker command, " + m.config.WriteMarker[0]
}
