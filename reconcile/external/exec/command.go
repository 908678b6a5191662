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
	"os/exec"
	"strings"
	"time"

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

const (
	// stderrLimit is how much of the end of stderr goes into an error.
	stderrLimit = 1024
	// pipeDelay is how long a child that a command left behind may keep its pipes open.
	pipeDelay = 5 * time.Second
)

// run gives a command one line of JSON, and returns its stdout if it succeeds.
func (p provider) run(ctx context.Context, argv []string, request any) ([]byte, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	timeout := time.Duration(p.config.Timeout)
	ctx, stop := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("no answer within %s; raise the timeout if it needs longer", timeout))
	defer stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	stdout, stderr := &limited{limit: int64(p.config.OutputLimit), abort: abort}, &tail{}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), stdout, stderr
	cmd.WaitDelay = pipeDelay
	killGroupOnCancel(cmd)

	err = cmd.Run()
	if err = cmp.Or(context.Cause(ctx), err); err == nil {
		return stdout.data, nil
	}
	if said := strings.TrimSpace(strings.ToValidUTF8(string(stderr.data), "")); said != "" {
		return nil, fmt.Errorf("%s: %w: %s", argv[0], err, said)
	}
	return nil, fmt.Errorf("%s: %w", argv[0], err)
}

// limited ends the command when it prints too much.
type limited struct {
	data  []byte
	limit int64
	abort context.CancelCauseFunc
}

func (l *limited) Write(p []byte) (int, error) {
	if int64(len(l.data)+len(p)) > l.limit {
		err := fmt.Errorf("it printed more than %d bytes; raise outputLimit if that is right", l.limit)
		l.abort(err)
		return 0, err
	}
	l.data = append(l.data, p...)
	return len(p), nil
}

// tail keeps the last bytes, where programs say why they failed.
type tail struct{ data []byte }

func (t *tail) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-stderrLimit):]
	return len(p), nil
}
