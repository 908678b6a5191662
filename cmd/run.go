package cmd

import (
	"bytes"
	"context"
	"io"
	"os"
	"os/signal"
	"runtime"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/common/promslog"
	"github.com/prometheus/common/version"
	"k8s.io/klog/v2"

	"github.com/tidemark/tidemark/daemon"
)

func (p *program) addRun() {
	command := p.command("run", "Run the daemon.", func(ctx context.Context) error {
		if !p.options.Web.Pprof {
			runtime.MemProfileRate = 0 // Nobody could read the samples, and their table takes memory.
		}
		hangups := make(chan os.Signal, 1)
		signal.Notify(hangups, syscall.SIGHUP)
		defer p.guardLog()()
		d, err := daemon.New(p.options, p.log)
		if err != nil {
			return err
		}
		p.log.Info("Starting Tidemark", "version", version.Version, "dry_run", p.options.DryRun)
		if err := d.Run(ctx, hangups); err != nil {
			return err
		}
		p.log.Info("Stopped")
		return nil
	})
	if !isPlugin() {
		command.Default()
	}
}

const (
	// logTimeout is how long a line may take before the log counts as blocked.
	logTimeout = time.Second
	// logBacklog is how many lines wait for a blocked log.
	logBacklog = 4096
)

// logPipe keeps a log that nobody reads from stopping the daemon. As a rule Write returns once its line
// is written, so that a crash loses none. While the log is blocked, lines wait in memory or are dropped.
type logPipe struct {
	lines   chan logLine
	blocked atomic.Bool
	dropped atomic.Uint64
}

type logLine struct {
	text    []byte
	written chan struct{}
}

// guardLog sends the log through a logPipe until stop is called.
func (p *program) guardLog() (stop func()) {
	pipe, done, logging := newLogPipe(), make(chan struct{}), p.logging
	logging.Writer = pipe
	log := promslog.New(&logging)
	go pipe.copyTo(p.stderr, done, func(dropped uint64) {
		log.Warn("Dropped lines of this log, because nothing was reading it; work went on", "lines", dropped)
	})
	klog.SetSlogLogger(log)
	p.log, p.options.DroppedLogLines = log, pipe.dropped.Load
	return func() {
		pipe.send(nil, true) // The lines that wait get a last chance.
		close(done)
	}
}

func newLogPipe() *logPipe { return &logPipe{lines: make(chan logLine, logBacklog)} }

func (p *logPipe) Write(text []byte) (int, error) {
	p.send(bytes.Clone(text), !p.blocked.Load())
	return len(text), nil
}

func (p *logPipe) send(text []byte, wait bool) {
	line := logLine{text, make(chan struct{})}
	select {
	case p.lines <- line:
	default:
		p.dropped.Add(1)
		return
	}
	if wait {
		select {
		case <-line.written:
		case <-time.After(logTimeout):
			p.blocked.Store(true)
		}
	}
}

// copyTo writes the lines until done is closed. Whenever it has caught up after dropping some, it says how many.
func (p *logPipe) copyTo(out io.Writer, done <-chan struct{}, report func(dropped uint64)) {
	var reported uint64
	for {
		select {
		case <-done:
			return
		case line := <-p.lines:
			_, _ = out.Write(line.text) // There is nowhere to report a failure.
			close(line.written)
		}
		if len(p.lines) > 0 {
			continue
		}
		p.blocked.Store(false)
		if dropped := p.dropped.Load(); dropped > reported {
			go report(dropped - reported) // It logs, and so waits for this loop.
			reported = dropped
		}
	}
}
