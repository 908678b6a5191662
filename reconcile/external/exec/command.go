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
	"time"

	"github.com/tidemark/tidemark/reconcile/external"
)

// Config has each command as a program and its arguments.
type Config struct {
	List, Delete []string
	// Ensure is optional. So are ReadMarker and WriteMarker, as a pair.
	Ensure, ReadMarker, WriteMarker []string
	// Timeout and OutputLimit, in bytes of stdout, apply to each run.
	Timeout     time.Duration
	OutputLimit int64
	// Namespace is given to listed owners that have none.
	Namespace string
}

// New returns a provider that is also an Ensurer or a Marker if it has the commands for that.
func New(c Config) external.Provider {
	p := provider{c}
	e, m := ensurer{c}, marker{c}
	switch ensures, marks := len(c.Ensure) > 0, len(c.ReadMarker) > 0; {
	case ensures && marks:
		return struct {
			provider
			ensurer
			marker
		}{p, e, m}
	case ensures:
		return struct {
			provider
			ensurer
		}{p, e}
	case marks:
		return struct {
			provider
			marker
		}{p, m}
	default:
		return p
	}
}

type provider struct{ config Config }

func (p provider) List(ctx context.Context, found func(external.Item)) error {
	out, err := p.config.run(ctx, p.config.List, struct{}{})
	if err != nil {
		return err
	}
	items, err := decodeItems(out)
	if err != nil {
		return fmt.Errorf(`%s must print one object such as {"items":[{"id":"a","owner":{"namespace":"b","name":"c"}}]}: %w`, p.config.List[0], err)
	}
	for _, item := range items {
		item.Owner.Namespace = cmp.Or(item.Owner.Namespace, p.config.Namespace)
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
	_, err := p.config.run(ctx, p.config.Delete, item)
	return err
}

type ensurer struct{ config Config }

func (e ensurer) Ensure(ctx context.Context, owner external.Owner) error {
	_, err := e.config.run(ctx, e.config.Ensure, struct {
		Owner external.Owner `json:"owner"`
	}{owner})
	return err
}

type marker struct{ config Config }

func (m marker) ReadMarker(ctx context.Context) ([]byte, error) {
	out, err := m.config.run(ctx, m.config.ReadMarker, struct{}{})
	if out = bytes.TrimSpace(out); err != nil || len(out) == 0 {
		return nil, err
	}
	return out, nil
}

func (m marker) WriteMarker(ctx context.Context, data []byte) error {
	_, err := m.config.run(ctx, m.config.WriteMarker, json.RawMessage(data))
	return err
}

// MarkerLocation leaves out the arguments, which may hold a password.
func (m marker) MarkerLocation() string {
	return "kept by the writeMarker command, " + m.config.WriteMarker[0]
}
