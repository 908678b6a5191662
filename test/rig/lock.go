package rig

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"syscall"
)

// cacheDir holds fetched programs and the locks that keep the test processes
// of all clones apart.
func cacheDir() (string, error) {
	dir, err := os.UserCacheDir()
	return filepath.Join(dir, "tidemark"), err
}

// lock takes a lock that every process of this user respects, and that the
// kernel frees if this one dies. flags may hold syscall.LOCK_NB.
func lock(name string, flags int) (unlock func(), err error) {
	dir, err := cacheDir()
	if err != nil {
		return nil, err
	}
	dir = filepath.Join(dir, "locks")
	if err := os.MkdirAll(dir, 0o750); err != nil {
		return nil, err
	}
	file, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|flags); err != nil {
		return nil, errors.Join(fmt.Errorf("locking %s: %w", file.Name(), err), file.Close())
	}
	return func() { _ = file.Close() }, nil
}

// Ports come from below the kernel's ephemeral range, so that no outgoing
// connection takes one while its server is starting or restarting.
const firstPort, portCount = 21000, 2000

// Port reserves a free loopback port until t ends.
func Port(t T) int {
	t.Helper()
	var failure error
	for range portCount {
		port := firstPort + rand.IntN(portCount)
		unlock, err := lock("port-"+strconv.Itoa(port), syscall.LOCK_NB)
		if err != nil {
			failure = err
			continue
		}
		listener, err := net.Listen("tcp", loopback(port))
		if err != nil {
			failure = err
			unlock()
			continue
		}
		t.Cleanup(unlock)
		Must(t, listener.Close())
		return port
	}
	t.Fatalf("no free port from %d to %d: %v", firstPort, firstPort+portCount-1, failure)
	return 0
}

// Address reserves a port like Port, and returns 127.0.0.1:PORT.
func Address(t T) string {
	t.Helper()
	return loopback(Port(t))
}

func loopback(port int) string { return "127.0.0.1:" + strconv.Itoa(port) }
