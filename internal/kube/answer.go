package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"
)

var errSilent = errors.New("no answer")

// answer is a response body that gives up when the server stays silent. Time that the reader
// spends between reads does not count, so a slow consumer of a long list is not cut off.
type answer struct {
	ctx      context.Context
	cancel   context.CancelCauseFunc
	server   string
	patience time.Duration
	watchdog *time.Timer
	body     io.ReadCloser
}

func newAnswer(ctx context.Context, server string, patience time.Duration) *answer {
	a := &answer{server: server, patience: cmp.Or(patience, defaultPatience)}
	a.ctx, a.cancel = context.WithCancelCause(ctx)
	a.watchdog = time.AfterFunc(a.patience, func() { a.cancel(errSilent) })
	return a
}

func (a *answer) Read(p []byte) (int, error) {
	a.watchdog.Reset(a.patience)
	n, err := a.body.Read(p)
	a.watchdog.Stop()
	if err != nil && !errors.Is(err, io.EOF) {
		err = a.explain(err)
	}
	return n, err
}

func (a *answer) Close() {
	a.watchdog.Stop()
	if a.body != nil {
		_ = a.body.Close()
	}
	a.cancel(nil)
}

// explain tells the caller's own cancellation from a fault on the way to the server.
func (a *answer) explain(err error) error {
	if errors.Is(context.Cause(a.ctx), errSilent) {
		err = fmt.Errorf("%w for %s", errSilent, a.patience)
	} else if a.ctx.Err() != nil {
		return a.ctx.Err()
	}
	return &UnreachableError{Server: a.server, Err: err}
}
