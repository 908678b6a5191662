// Package cmd is the command line: flags, commands and exit codes.
package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/promslog"
	promslogflag "github.com/prometheus/common/promslog/flag"
	"github.com/prometheus/common/version"
	"golang.org/x/term"
	"k8s.io/klog/v2"

	"github.com/tidemark/tidemark/daemon"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/setup"
)

const (
	exitFailed = 1
	exitUsage  = 2
	// exitSooner is for plan --detailed-exitcode, as in Terraform.
	exitSooner = 2
)

// program is one run of the command line. Its connections last until the process ends.
type program struct {
	app            *kingpin.Application
	commands       map[string]func(context.Context) error
	stdout, stderr io.Writer
	logging        promslog.Config
	log            *slog.Logger
	connector      *setup.Connector

	options daemon.Options
	// These are false for a value from the environment.
	namespaceGiven, configGiven, shardGiven bool
	live, everywhere                        bool
}

// isPlugin reports whether the program goes by the name of a kubectl plugin. It then has no default command:
// a bare `kubectl tidemark` must not start deleting with the caller's rights.
func isPlugin() bool { return strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl-") }

func newProgram(stdout, stderr io.Writer) *program {
	p := &program{
		app:    kingpin.New("tidemark", "Keeps Kubernetes clusters from filling up."),
		stdout: stdout, stderr: stderr,
		logging:  promslog.Config{Writer: stderr},
		commands: map[string]func(context.Context) error{},
	}
	if isPlugin() {
		p.app.Name = "kubectl tidemark"
	}
	if info, ok := debug.ReadBuildInfo(); ok && version.Version == "" {
		version.Version = info.Main.Version
	}
	p.app.Version(version.Print("tidemark")).UsageWriter(stdout).ErrorWriter(stderr).PreAction(refuseEmpty)
	p.app.HelpFlag.Short('h')
	p.addFlags()
	promslogflag.AddFlags(p.app, &p.logging)

	p.addRun()
	p.addScan()
	p.addCheck()
	p.addPlan()
	p.addExplain()
	p.addOnce()
	p.addPause()
	p.addResume()
	p.addApprove()
	p.addStatus()
	p.addHistory()
	p.addRestore()
	p.addRBAC()
	p.addCompletion()
	return p
}

func (p *program) command(name, help string, run func(context.Context) error) *kingpin.CmdClause {
	p.commands[name] = run
	return p.app.Command(name, help)
}

// Main runs the command that args name, and returns the exit code.
func Main(args []string, stdout, stderr io.Writer) int {
	p := newProgram(stdout, stderr)
	args = joinStdin(args)
	name, err := p.app.Parse(args)
	if err == nil {
		err = p.checkFlags()
	}
	if err != nil {
		fmt.Fprintf(stderr, "tidemark: %v; %s\n", err, p.fix(args, err))
		if slices.Contains(args, "--detailed-exitcode") {
			return exitFailed // A pipeline would take exitUsage for exitSooner.
		}
		return exitUsage
	}
	p.log = promslog.New(&p.logging)
	p.connector = setup.NewConnector(p.options.Options, nil, p.log)
	klog.SetSlogLogger(p.log)

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // A second signal ends the process at once.

	if err = p.commands[name](ctx); err == nil {
		return 0
	}
	if _, located := errors.AsType[config.Problems](err); located {
		fmt.Fprintln(stderr, err)
	} else {
		fmt.Fprintln(stderr, "tidemark:", err)
	}
	if errors.Is(err, errSooner) {
		return exitSooner
	}
	return exitFailed
}

const (
	progressInterval = 250 * time.Millisecond
	eraseLine        = "\r\x1b[K"
)

// warn is for what does not fail the command.
func (p *program) warn(format string, args ...any) {
	fmt.Fprintln(p.stderr, "warning:", plan.Printable(fmt.Sprintf(format, args...)))
}

// moment writes a time with its distance from now, or nothing for the zero time.
func moment(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	distance := "in " + plan.Roughly(time.Until(t))
	if time.Until(t) < 0 {
		distance = plan.Roughly(time.Since(t)) + " ago"
	}
	return t.UTC().Format(time.RFC3339) + " (" + distance + ")"
}

func isTerminal(w io.Writer) bool {
	file, ok := w.(*os.File)
	return ok && term.IsTerminal(int(file.Fd())) && os.Getenv("TERM") != "dumb"
}

// showProgress counts objects on a line of a terminal, which stop erases. Elsewhere it prints nothing.
func showProgress(w io.Writer, terminal bool) (seen, stop func()) {
	var count atomic.Int64
	return func() { count.Add(1) }, shared.Start(context.Background(), func(ctx context.Context) {
		if terminal {
			for kube.Sleep(ctx, progressInterval) {
				fmt.Fprintf(w, "%sReading: %d objects", eraseLine, count.Load())
			}
			fmt.Fprint(w, eraseLine)
		}
	})
}
