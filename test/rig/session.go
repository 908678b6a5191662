package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
	"sync"
)

// ErrSkipped marks the error of a Run that ended in Skipf.
var ErrSkipped = errors.New("skipped")

// Run gives a program what the testing package gives a test. It calls body,
// runs the clean-ups once body has returned or ctx has ended, and returns what
// failed. Unlike in a test, any goroutine may call Fatalf.
func Run(ctx context.Context, body func(T)) error {
	s := newSession(ctx)
	s.do(body)
	return s.close()
}

// session is a T that lives outside a test.
type session struct {
	ctx    context.Context
	cancel context.CancelFunc

	mu       sync.Mutex
	cleanups []func()
	errs     []error
}

func newSession(ctx context.Context) *session {
	s := &session{}
	s.ctx, s.cancel = context.WithCancel(ctx)
	return s
}

// do gives body a goroutine of its own, since Fatalf ends the one that calls it.
func (s *session) do(body func(T)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		body(s)
	}()
	select {
	case <-done:
	case <-s.ctx.Done():
	}
}

func (s *session) close() error {
	s.cancel()
	for cleanup := s.nextCleanup(); cleanup != nil; cleanup = s.nextCleanup() {
		var wg sync.WaitGroup
		wg.Go(cleanup)
		wg.Wait()
	}
	return s.err()
}

func (s *session) nextCleanup() func() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.cleanups) == 0 {
		return nil
	}
	last := s.cleanups[len(s.cleanups)-1]
	s.cleanups = s.cleanups[:len(s.cleanups)-1]
	return last
}

func (s *session) record(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.errs = append(s.errs, err)
}

func (s *session) err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.errs...)
}

func (s *session) abort(err error) {
	// Whatever fails after the end has begun is an effect of it, not a cause.
	if s.ctx.Err() == nil {
		s.record(err)
	}
	s.cancel()
	runtime.Goexit()
}

func (s *session) Helper()                  {}
func (s *session) Context() context.Context { return s.ctx }

func (s *session) Cleanup(f func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cleanups = append(s.cleanups, f)
}

func (s *session) TempDir() string {
	dir, err := os.MkdirTemp("", "tidemark-")
	Must(s, err)
	s.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (s *session) Failed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.ContainsFunc(s.errs, func(err error) bool { return !errors.Is(err, ErrSkipped) })
}

func (s *session) Logf(format string, args ...any) {
	fmt.Fprintln(os.Stderr, fmt.Sprintf(format, args...))
}

func (s *session) Errorf(format string, args ...any) { s.record(fmt.Errorf(format, args...)) }
func (s *session) Fatalf(format string, args ...any) { s.abort(fmt.Errorf(format, args...)) }

func (s *session) Skipf(format string, args ...any) {
	s.abort(fmt.Errorf("%w: %s", ErrSkipped, fmt.Sprintf(format, args...)))
}
