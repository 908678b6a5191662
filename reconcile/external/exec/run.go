package exec

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os/exec"
	"strings"
	"time"
)

const (
	// stderrLimit is how much of the end of stderr goes into an error.
	stderrLimit = 1024
	// pipeDelay is how long a child that a command left behind may keep its pipes open.
	pipeDelay = 5 * time.Second
)

// run gives a command one line of JSON, and returns its stdout if it succeeds.
func (c Config) run(ctx context.Context, argv []string, request any) ([]byte, error) {
	input, err := json.Marshal(request)
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithTimeoutCause(ctx, c.Timeout, fmt.Errorf("no answer within %s; raise the timeout if it needs longer", c.Timeout))
	defer stop()
	ctx, abort := context.WithCancelCause(ctx)
	defer abort(nil)

	stdout, stderr := &limited{limit: c.OutputLimit, abort: abort}, &tail{}
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(append(input, '\n')), stdout, stderr
	cmd.WaitDelay = pipeDelay
	killGroupOnCancel(cmd)

	err = cmd.Run()
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if err == nil {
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
	if over := len(t.data) - stderrLimit; over > 0 {
		t.data = append(t.data[:0], t.data[over:]...)
	}
	return len(p), nil
}
