package exec

import (
	"bytes"
	"cmp"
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
