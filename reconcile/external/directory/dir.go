package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// maxDepth bounds the descriptors that one deletion holds open.
const maxDepth = 512

var (
	errMount  = errors.New("is a mount point, which is never entered; unmount it")
	errNotDir = errors.New("is not a directory")
)

func isAbsent(err error) bool { return errors.Is(err, fs.ErrNotExist) || errors.Is(err, errNotDir) }

// dir is an open directory. Every step is one name relative to a descriptor,
// so swapping a path for a symlink halfway leads nowhere.
type dir struct {
	root  *os.Root
	file  *os.File
	path  string
	mount uint64
	depth int
}

func openRoot(path string) (*dir, error) {
	info, err := os.Lstat(path)
	if err != nil {
		return nil, fmt.Errorf("the root must exist; create or mount it: %w", err)
	}
	if !info.IsDir() {
		return nil, fmt.Errorf("the root %s is a file or a symlink; name the directory itself", path)
	}
	if top, err := os.Stat("/"); err == nil && os.SameFile(info, top) {
		return nil, fmt.Errorf("the root %s is the whole file system; name a directory that holds only this data", path)
	}
	return open(os.OpenRoot, path, path, info)
}

// open makes sure that the directory which it opens is the one that Lstat saw.
func open(opener func(string) (*os.Root, error), name, path string, seen fs.FileInfo) (*dir, error) {
	root, err := opener(name)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	d := &dir{root: root, path: path}
	if d.file, err = root.Open("."); err != nil {
		err = fmt.Errorf("%s: %w", path, err)
	} else if opened, unread := d.file.Stat(); unread != nil || !os.SameFile(seen, opened) {
		err = cmp.Or(unread, fmt.Errorf("%s was replaced while it was being opened", path))
	} else if d.mount, err = mountID(d.file); err != nil {
		err = fmt.Errorf("cannot tell whether %s is a mount point: %w", path, err)
	}
	if err != nil {
		d.close()
		return nil, err
	}
	return d, nil
}

func (d *dir) close() { _, _ = d.file.Close(), d.root.Close() }

// enter opens a subdirectory that is neither a symlink nor a mount point.
func (d *dir) enter(name string) (*dir, error) {
	path := filepath.Join(d.path, name)
	info, err := d.root.Lstat(name)
	switch {
	case err != nil:
		return nil, fmt.Errorf("in %s: %w", d.path, err)
	case !info.IsDir():
		return nil, errNotDir
	case d.depth >= maxDepth:
		return nil, fmt.Errorf("directories are nested more than %d deep; remove them yourself", maxDepth)
	}
	child, err := open(d.root.OpenRoot, name, path, info)
	if err != nil {
		return nil, err
	}
	if child.mount != d.mount {
		child.close()
		return nil, fmt.Errorf("%s %w", path, errMount)
	}
	child.depth = d.depth + 1
	return child, nil
}

// each reads the entries, a batch at a time. It can be called once.
func (d *dir) each(ctx context.Context, do func(fs.DirEntry) error) error {
	for ctx.Err() == nil {
		entries, err := d.file.ReadDir(512)
		if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) && d.depth > 0 {
			return nil // the second is a directory that was removed meanwhile
		} else if err != nil {
			return err
		}
		for _, e := range entries {
			if err = advance(ctx); err == nil {
				err = do(e)
			}
			if err != nil {
				return err
			}
		}
	}
	return ctx.Err()
}

// walk calls do for everything below name, and last for name itself.
func (d *dir) walk(ctx context.Context, name string, do func(parent *dir, name string) error) error {
	child, err := d.enter(name)
	if isAbsent(err) {
		return do(d, name)
	} else if err != nil {
		return err
	}
	err = child.each(ctx, func(e fs.DirEntry) error {
		if e.IsDir() {
			return child.walk(ctx, e.Name(), do)
		}
		return do(child, e.Name())
	})
	child.close()
	if err != nil {
		return err
	}
	return do(d, name)
}

// removeAll removes name and everything below it.
func (d *dir) removeAll(ctx context.Context, name string) error {
	err := d.walk(ctx, name, func(parent *dir, name string) error {
		if err := advance(ctx); err != nil {
			return err
		}
		err := parent.remove(name)
		// An item's own directories may be read-only, as in a Go module cache. Those above it are not ours to change.
		if errors.Is(err, fs.ErrPermission) && parent.depth > d.depth && parent.makeWritable() == nil {
			return parent.remove(name)
		}
		return err
	})
	if errors.Is(err, fs.ErrPermission) {
		return fmt.Errorf("%w; make that directory writable for Tidemark's user", err)
	}
	return err
}

// remove takes a file, a symlink (not its target) or an empty directory.
func (d *dir) remove(name string) error {
	if err := d.root.Remove(name); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("in %s: %w", d.path, err)
	}
	return nil
}

// makeWritable gives the directory's owner the right to remove its entries. Only the owner can.
func (d *dir) makeWritable() error {
	info, err := d.file.Stat()
	if err != nil {
		return err
	}
	return d.file.Chmod(info.Mode() | 0o200)
}
