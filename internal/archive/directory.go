package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/tidemark/tidemark/internal/shared"
)

// directory writes files on a disk, which only their owner may read.
type directory string

// folders is held for writing while folders are made or removed. So a writer finds its folder
// absent or durable, and keeps it until its file is in it.
var folders sync.RWMutex

func (d directory) put(_ context.Context, key string, data []byte) error {
	name := filepath.Join(string(d), key)
	file, err := create(name + ".partial")
	if err != nil {
		return withHint(err)
	}
	if _, err = file.Write(data); err == nil {
		err = file.Sync()
	}
	if err = cmp.Or(err, file.Close()); err == nil {
		err = os.Rename(file.Name(), name)
	}
	if err != nil {
		_ = os.Remove(file.Name()) // Prune takes what is left.
		return withHint(err)
	}
	return withHint(syncFolder(filepath.Dir(name)))
}

func create(name string) (*os.File, error) {
	const flags = os.O_WRONLY | os.O_CREATE | os.O_EXCL
	folders.RLock()
	file, err := os.OpenFile(name, flags, 0o600)
	folders.RUnlock()
	if !errors.Is(err, fs.ErrNotExist) {
		return file, err
	}
	folders.Lock()
	defer folders.Unlock()
	if err := makeFolder(filepath.Dir(name)); err != nil {
		return nil, err
	}
	return os.OpenFile(name, flags, 0o600)
}

// makeFolder is os.MkdirAll, made durable.
func makeFolder(name string) error {
	parent := filepath.Dir(name)
	if _, err := os.Stat(parent); errors.Is(err, fs.ErrNotExist) {
		if err := makeFolder(parent); err != nil {
			return err
		}
	}
	if err := os.Mkdir(name, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncFolder(parent)
}

func withHint(err error) error {
	switch {
	case errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT):
		return fmt.Errorf("%w; enlarge the volume, or shorten archive.keep", err)
	case errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.EROFS) || errors.Is(err, syscall.ENOTDIR):
		return fmt.Errorf("%w; archive.directory must be a directory that user %d may write to", err, os.Getuid())
	}
	return err
}

// remove also takes the folders that it leaves empty.
func (d directory) remove(_ context.Context, key string) error {
	if err := os.Remove(filepath.Join(string(d), key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	folders.Lock()
	defer folders.Unlock()
	for key = path.Dir(key); key != "." && syscall.Rmdir(filepath.Join(string(d), key)) == nil; {
		key = path.Dir(key)
	}
	return nil
}

// syncs lets the writers that arrive during one sync of a folder share the next.
var syncs shared.Runs[string, error]

func syncFolder(name string) error {
	return syncs.Next(name, func() error {
		folder, err := os.Open(name)
		if err != nil {
			return err
		}
		return cmp.Or(folder.Sync(), folder.Close())
	})
}
