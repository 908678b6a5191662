package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"sync"
	"syscall"

	"github.com/tidemark/tidemark/internal/shared"
)

// directory is a store on a disk. Only its owner may read it.
type directory string

// folders is held for writing while folders are made or removed. So a writer finds its folder
// absent or durable, and keeps it until its file is in it.
var folders sync.RWMutex

func (d directory) locate(key string) string {
	return filepath.Join(string(d), filepath.FromSlash(key))
}

func (d directory) put(_ context.Context, key string, data []byte) error {
	name := d.locate(key)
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
	if err := os.Mkdir(name, 0o700); errors.Is(err, fs.ErrExist) {
		return nil
	} else if err != nil {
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

func (d directory) open(_ context.Context, key string) (io.ReadCloser, error) {
	// Opening a pipe would wait for good.
	if info, err := os.Stat(d.locate(key)); err == nil && !info.Mode().IsRegular() {
		return nil, errForeign
	}
	return os.Open(d.locate(key))
}

// remove also takes the folders that it leaves empty.
func (d directory) remove(_ context.Context, key string) error {
	if err := os.Remove(d.locate(key)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	folders.Lock()
	defer folders.Unlock()
	for key = path.Dir(key); key != "." && syscall.Rmdir(d.locate(key)) == nil; {
		key = path.Dir(key)
	}
	return nil
}

func (d directory) top(context.Context) (names []string, err error) {
	entries, err := os.ReadDir(string(d))
	for _, entry := range entries {
		if entry.Name() != "lost+found" { // Every new ext4 volume has one.
			names = append(names, entry.Name())
		}
	}
	return names, err
}

// walk goes on past a folder that it cannot read, and then returns why.
func (d directory) walk(_ context.Context, folder string, visit func(key string) error) error {
	var unread error
	err := fs.WalkDir(os.DirFS(string(d)), folder, func(key string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			return visit(key)
		}
		if !errors.Is(err, fs.ErrNotExist) {
			unread = cmp.Or(unread, err)
		}
		return nil
	})
	return cmp.Or(err, unread)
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
