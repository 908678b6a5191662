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
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kingpin/v2"
	"github.com/prometheus/common/promslog"
	promslogflag "github.com/prometheus/common/promslog/flag"
	"github.com/prometheus/common/version"
	"k8s.io/klog/v2"

	"github.com/tidemark/tidemark/daemon"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/pass"
)

// Exit codes.
const (
	exitFailed = 1
	exitUsage  = 2
	// exitSooner is for plan --detailed-exitcode, as in Terraform.
	exitSooner = 2
)

// program is one run of the command line.
type program struct {
	app            *kingpin.Application
	stdout, stderr io.Writer
	options        daemon.Options
	namespaceGiven bool
	// configGiven and shardGiven are false for a value from the environment.
	configGiven, shardGiven bool
	live                    bool
	// everywhere is once's --all-namespaces.
	everywhere bool
	// offline is set by --objects.
	offline  *pass.Offline
	logging  promslog.Config
	log      *slog.Logger
	commands map[string]func(context.Context) error
}

func newProgram(stdout, stderr io.Writer) *program {
	p := &program{
		app:    kingpin.New(programName(), "Keeps Kubernetes clusters from filling up."),
		stdout: stdout, stderr: stderr,
		logging:  promslog.Config{Writer: stderr},
		commands: map[string]func(context.Context) error{},
	}
	if info, ok := debug.ReadBuildInfo(); ok && version.Version == "" {
		version.Version = info.Main.Version
	}
	p.app.Version(version.Print("tidemark")).UsageWriter(stdout).ErrorWriter(stderr)
	p.app.HelpFlag.Short('h')
	p.addFlags()
	p.addQuotaFlags()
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

// command adds a command that does run.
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
		return exitUsage
	}
	p.log = promslog.New(&p.logging)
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
