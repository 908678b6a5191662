package rig

import (
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
)

// Binary returns the path of the daemon: TIDEMARK_BINARY if that is set, else a
// fresh build, with the race detector if the caller has it.
func Binary(t T) string {
	t.Helper()
	path, err := buildOnce()
	Must(t, err)
	return path
}

var buildOnce = sync.OnceValues(func() (string, error) {
	root, err := repositoryRoot()
	if err != nil {
		return "", err
	}
	if err := dependOnSources(root); err != nil {
		return "", err
	}
	if path := os.Getenv("TIDEMARK_BINARY"); path != "" {
		return filepath.Abs(path)
	}

	path, args := filepath.Join(root, ".cache", "plain", "tidemark"), []string{"build"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		path, args = filepath.Join(root, ".cache", "race", "tidemark"), append(args, "-race")
	}
	unlock, err := lock(fmt.Sprintf("build-%x", sha256.Sum256([]byte(path))), 0)
	if err != nil {
		return "", err
	}
	defer unlock()
	_, err = output(root, "go", append(args, "-o", path, ".")...)
	return path, err
})

// dependOnSources opens every directory of the repository. `go test` caches a
// result by the files that the test touched, and would not otherwise notice
// that the daemon has changed.
func dependOnSources(root string) error {
	return filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && path != root && entry.IsDir() && strings.HasPrefix(entry.Name(), ".") {
			return filepath.SkipDir
		}
		return err
	})
}
