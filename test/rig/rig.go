// Package rig runs real programs on loopback for the tests, the demo and the
// benchmarks: a Kubernetes control plane, the daemon, and a faulty proxy to put
// between them. It is test support, not an API that Tidemark offers.
//
// A test package shares one control plane:
//
//	func TestMain(m *testing.M) { rig.Main(m) }
//
//	func TestFinishedJobExpires(t *testing.T) {
//		t.Parallel()
//		c := rig.Shared(t)
//		ns := c.Namespace()
//		job := c.FinishJob(c.Create(rig.Job(ns, "done")), rig.Succeeded, time.Now())
//		c.Daemon(rig.DaemonOptions{Config: "ttl: [{name: jobs, preset: job, after: 1s, namespaces: [" + ns + "]}]"})
//		c.WaitGone(job)
//	}
//
// Helpers return no errors: they fail the T that they were given, and whatever
// they start ends with it.
package rig

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// T is the part of testing.TB that the rig needs. Programs get one from Run.
type T interface {
	Helper()
	Context() context.Context
	Cleanup(func())
	TempDir() string
	Failed() bool
	Logf(format string, args ...any)
	Errorf(format string, args ...any)
	Fatalf(format string, args ...any)
	Skipf(format string, args ...any)
}

// Patience bounds every wait that names no timeout. It is long because it only
// matters on an overloaded machine, or when a test is about to fail anyway.
// TIDEMARK_TEST_PATIENCE, a duration, shortens the wait for a test that is known to fail.
var Patience = func() time.Duration {
	given, _ := time.ParseDuration(os.Getenv("TIDEMARK_TEST_PATIENCE"))
	return cmp.Or(given, 2*time.Minute)
}()

const pollInterval = 50 * time.Millisecond

// Eventually waits until cond holds. what completes "waiting for ...".
func Eventually(t T, what string, cond func() bool) {
	t.Helper()
	Until(t, func() error {
		if cond() {
			return nil
		}
		return errors.New("waiting for " + what)
	})
}

// Until waits until check returns nil, and fails with its last error.
func Until(t T, check func() error) {
	t.Helper()
	Within(t, Patience, check)
}

// Within is Until with a timeout of its own.
func Within(t T, timeout time.Duration, check func() error) {
	t.Helper()
	start := time.Now()
	for {
		err := check()
		if err == nil {
			return
		}
		waited := time.Since(start)
		if waited > timeout || t.Context().Err() != nil {
			t.Fatalf("gave up after %s: %v", waited.Round(time.Second), err)
		}
		// Polling slows down so that long waits leave the CPU to what they wait for.
		time.Sleep(min(pollInterval+waited/20, 10*pollInterval))
	}
}

// Consistently fails unless cond holds throughout the next period.
func Consistently(t T, period time.Duration, what string, cond func() bool) {
	t.Helper()
	for end := time.Now().Add(period); ; time.Sleep(2 * pollInterval) {
		if !cond() {
			t.Fatalf("no longer true: %s", what)
		}
		if time.Now().After(end) {
			return
		}
	}
}

// Root returns the path of elem within the repository.
func Root(t T, elem ...string) string {
	t.Helper()
	root, err := repositoryRoot()
	Must(t, err)
	return filepath.Join(append([]string{root}, elem...)...)
}

func repositoryRoot() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "test", "rig", "rig.go")); err == nil {
			return dir, nil
		}
	}
	return "", errors.New("the working directory is not inside a clone of Tidemark")
}

// WriteFile replaces the file at path in one step, so that a program that
// follows it never reads half of it. It makes missing parents, and returns path.
func WriteFile(t T, path, content string) string {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o750))
	staged := filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".new")
	Must(t, os.WriteFile(staged, []byte(content), 0o600))
	Must(t, os.Rename(staged, path))
	return path
}

// ReadFile returns the content of the file at path.
func ReadFile(t T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return string(content)
}

// Must fails t if err is not nil.
func Must(t T, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}
