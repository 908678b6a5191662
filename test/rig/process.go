package rig

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// Command is a program to run. It gets an empty home and a bare environment, so
// it cannot find the user's kubeconfig, cloud credentials or surrounding cluster.
type Command struct {
	Path  string
	Args  []string
	Env   []string // KEY=VALUE, added to the bare environment
	Dir   string
	Stdin string
	User  *syscall.Credential // for programs that refuse to run as root
}

func (c Command) build(t T, stdout, stderr io.Writer) *exec.Cmd {
	home := t.TempDir()
	cmd := exec.Command(c.Path, c.Args...)
	cmd.Env = append([]string{
		"PATH=" + os.Getenv("PATH"),
		"HOME=" + home,
		"KUBECONFIG=" + filepath.Join(home, "no-kubeconfig"),
		"AWS_EC2_METADATA_DISABLED=true",
		"GORACE=atexit_sleep_ms=0",
	}, c.Env...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = c.Dir, stdout, stderr
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	cmd.SysProcAttr = childAttributes()
	cmd.SysProcAttr.Credential = c.User
	cmd.WaitDelay = time.Second
	return cmd
}

// Process is a running program, whose output goes to a file.
type Process struct {
	LogFile string

	t    T
	cmd  *exec.Cmd
	done chan struct{}
}

// chatter is what Kubernetes' servers log when all is well.
var chatter = regexp.MustCompile(`(?m)^(I\d{4} |[WE]\d{4} .*(addrConn\.createTransport|Skipping API|Found stale data|rejected by webhook|Failed to update lease)).*\n`)

// Start runs a program until t ends. If t fails, it shows the end of the output.
func Start(t T, c Command) *Process {
	t.Helper()
	log, err := os.Create(filepath.Join(t.TempDir(), filepath.Base(c.Path)+".log"))
	Must(t, err)
	defer log.Close()

	p := spawn(t, c.build(t, log, log))
	p.LogFile = log.Name()
	t.Cleanup(func() {
		p.Kill()
		logs := p.Logs()
		if failOnRace(t, logs) || !t.Failed() {
			return
		}
		if last := tail(chatter.ReplaceAllString(logs, ""), 40); last != "" {
			t.Logf("last output of %s (pid %d):\n%s", p.name(), p.PID(), last)
		}
	})
	return p
}

func spawn(t T, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{t: t, cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel ties the parent-death signal to the thread, not to the process.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(p.done)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // Callers read ProcessState.
		}
	}()
	Must(t, <-started)
	t.Cleanup(p.Kill)
	return p
}

func failOnRace(t T, output string) bool {
	_, report, raced := strings.Cut(output, "WARNING: DATA RACE")
	if raced {
		report, _, _ = strings.Cut(report, "==================")
		t.Errorf("DATA RACE in a child process:%s", report)
	}
	return raced
}

func tail(text string, n int) string {
	lines := strings.Split(strings.TrimSpace(text), "\n")
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

func (p *Process) name() string { return filepath.Base(p.cmd.Path) }

// PID returns the process ID.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Exited reports whether the process has ended.
func (p *Process) Exited() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Signal sends a signal, unless the process has ended.
func (p *Process) Signal(signal os.Signal) {
	if err := p.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		p.t.Errorf("sending %v to %s: %v", signal, p.name(), err)
	}
}

// Wait waits for the process to end, and returns its exit code, or -1 if a signal killed it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.done:
	case <-time.After(Patience):
		p.t.Fatalf("%s is still running after %s", p.cmd, Patience)
	}
	return p.cmd.ProcessState.ExitCode()
}

// Stop sends SIGTERM and returns the exit code.
func (p *Process) Stop() int {
	p.t.Helper()
	p.Signal(syscall.SIGTERM)
	p.Signal(syscall.SIGCONT)
	return p.Wait()
}

// Kill sends SIGKILL, to the process's own children too, and waits for its end.
func (p *Process) Kill() {
	if p.cmd.SysProcAttr.Setpgid && !p.Exited() {
		_ = syscall.Kill(-p.PID(), syscall.SIGKILL)
	}
	p.Signal(syscall.SIGKILL)
	<-p.done
}

// Await is Until, but gives up at once if the process ends.
func (p *Process) Await(check func() error) {
	p.t.Helper()
	Until(p.t, func() error {
		p.t.Helper()
		exited := p.Exited()
		err := check()
		if err != nil && exited {
			p.t.Fatalf("%s ended (%s): %v", p.name(), p.cmd.ProcessState, err)
		}
		return err
	})
}

// Logs returns all that the process has written so far.
func (p *Process) Logs() string { return ReadFile(p.t, p.LogFile) }

// LogLines returns the lines of output that contain every one of parts.
func (p *Process) LogLines(parts ...string) []string {
	var lines []string
	for line := range strings.Lines(p.Logs()) {
		if !slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(line, part) }) {
			lines = append(lines, strings.TrimSpace(line))
		}
	}
	return lines
}

// WaitLog waits for a line of output that contains every one of parts, and returns it.
func (p *Process) WaitLog(parts ...string) string {
	p.t.Helper()
	p.Await(func() error {
		if len(p.LogLines(parts...)) == 0 {
			return fmt.Errorf("%s logged no line with %q", p.name(), parts)
		}
		return nil
	})
	return p.LogLines(parts...)[0]
}

// RSS returns the resident memory of the running process in bytes. It needs Linux.
func (p *Process) RSS() float64 { return p.memory("VmRSS:") }

// PeakRSS returns the highest RSS so far.
func (p *Process) PeakRSS() float64 { return p.memory("VmHWM:") }

// CPU returns the time that the running process has computed for.
func (p *Process) CPU() time.Duration {
	_, rest, _ := strings.Cut(ReadFile(p.t, fmt.Sprintf("/proc/%d/stat", p.PID())), ") ")
	ticks := 0
	for _, figure := range strings.Fields(rest)[11:13] { // utime and stime
		n, err := strconv.Atoi(figure)
		Must(p.t, err)
		ticks += n
	}
	return time.Duration(ticks) * 10 * time.Millisecond
}

func (p *Process) memory(key string) float64 {
	_, rest, _ := strings.Cut(ReadFile(p.t, fmt.Sprintf("/proc/%d/status", p.PID())), key)
	figure, _, _ := strings.Cut(rest, "kB")
	kib, err := strconv.ParseFloat(strings.TrimSpace(figure), 64)
	Must(p.t, err)
	return kib * 1024
}

// Result is what a finished command left.
type Result struct {
	Stdout, Stderr string
	Code           int

	t       T
	command string
}

// Exec runs a program to its end.
func Exec(t T, c Command) Result {
	t.Helper()
	var stdout, stderr bytes.Buffer
	p := spawn(t, c.build(t, &stdout, &stderr))
	code := p.Wait()
	failOnRace(t, stderr.String())
	return Result{Stdout: stdout.String(), Stderr: stderr.String(), Code: code, t: t, command: p.cmd.String()}
}

// Output returns standard output followed by standard error.
func (r Result) Output() string { return r.Stdout + r.Stderr }

// OK fails unless the exit code was 0, and returns standard output.
func (r Result) OK() string {
	r.t.Helper()
	if r.Code != 0 {
		r.t.Fatalf("%s: exit code %d\n%s", r.command, r.Code, r.Output())
	}
	return r.Stdout
}
