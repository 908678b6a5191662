// Package directory provides the directories and files below a root.
package directory

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
)

const maxMarkerSize = 64 << 10

// Provider never follows a symlink and never enters a mount below its root. The root need not exist yet.
type Provider struct {
	Root   string
	Layout *location.Layout
	// Undo is how long a deleted item lies in the trash. With 0 it is removed at once.
	Undo time.Duration
	Log  *slog.Logger

	hangs   hangs
	skipped atomic.Pointer[[]external.Problem]
}

// inRoot opens the root, for work on a path below it.
func (p *Provider) inRoot(ctx context.Context, path string, work func(context.Context, *dir) error) error {
	return p.hangs.run(ctx, filepath.Join(p.Root, path), func(ctx context.Context) error {
		root, err := openRoot(filepath.Clean(p.Root))
		if err != nil {
			return err
		}
		defer root.close()
		return work(ctx, root)
	})
}

// List finds what fits the layout.
func (p *Provider) List(ctx context.Context, found func(external.Item)) error {
	var skipped []external.Problem
	if err := p.inRoot(ctx, "", func(ctx context.Context, root *dir) error { return p.list(ctx, root, "", found, &skipped) }); err != nil {
		return err
	}
	slices.SortFunc(skipped, func(a, b external.Problem) int { return strings.Compare(a.Item.ID, b.Item.ID) })
	if len(skipped) > 0 && !slices.Equal(skipped, p.Skipped()) {
		p.Log.Warn("Cannot look for items in some directories", "directories", len(skipped), "first", skipped[0].Reason)
	}
	p.skipped.Store(&skipped)
	return nil
}

// Skipped returns the directories that may hold items, and that the last List could not enter.
func (p *Provider) Skipped() []external.Problem {
	return *cmp.Or(p.skipped.Load(), new([]external.Problem))
}

func (p *Provider) list(ctx context.Context, d *dir, prefix string, found func(external.Item), skipped *[]external.Problem) error {
	return d.each(ctx, func(e fs.DirEntry) error {
		if !p.Layout.Fits(d.depth, e.Name()) {
			return nil
		}
		id := path.Join(prefix, e.Name())
		if d.depth+1 == p.Layout.Depth() {
			if owner, ok := p.Layout.Owner(id); ok && p.isItem(e.Type()) {
				found(external.Item{ID: id, Owner: external.Owner(owner)})
			}
			return nil
		}
		child, err := d.enter(e.Name())
		switch {
		case isAbsent(err):
			return nil
		case errors.Is(err, fs.ErrPermission):
			err = fmt.Errorf("%w; run Tidemark as a user who may read it", err)
			fallthrough
		case errors.Is(err, errMount):
			*skipped = append(*skipped, external.Problem{Item: external.Item{ID: id}, Reason: err.Error()})
			return nil
		case err != nil:
			return err
		}
		defer child.close()
		return p.list(ctx, child, id, found, skipped)
	})
}

func (p *Provider) isItem(mode fs.FileMode) bool {
	return mode.IsDir() || mode.IsRegular() && p.Layout.TakesFiles()
}

// Find looks at the one path that an owner can have.
func (p *Provider) Find(ctx context.Context, owner external.Owner) ([]external.Item, error) {
	var items []external.Item
	if id, named, fits := p.Layout.Path(location.Owner(owner)); fits {
		if err := p.visit(ctx, id, func(context.Context, []*dir, []string) error {
			items = []external.Item{{ID: id, Owner: external.Owner(named)}}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	return items, nil
}

// Delete removes an item or moves it to the trash, and then removes the parents that this leaves empty. An item
// with a mount in it, or another root in or around it, is probably in use, so none of it is removed.
func (p *Provider) Delete(ctx context.Context, item external.Item) error {
	if err := p.Layout.Check(item.ID, location.Owner(item.Owner)); err != nil {
		return err
	}
	return p.visit(ctx, item.ID, p.remove)
}

func (p *Provider) remove(ctx context.Context, parents []*dir, names []string) error {
	for _, parent := range parents[1:] {
		if _, err := parent.root.Lstat(location.MarkerName); !errors.Is(err, fs.ErrNotExist) {
			return cmp.Or(err, refuseMarker(parent, location.MarkerName))
		}
	}
	last := len(names) - 1
	err := cmp.Or(parents[last].walk(ctx, names[last], refuseMarker), advance(ctx))
	if err == nil && p.Undo > 0 {
		err = p.moveToTrash(parents[0], path.Join(names...))
	} else if err == nil {
		err = parents[last].removeAll(ctx, names[last])
	}
	// The kernel refuses to remove a directory that is not empty.
	for i := last - 1; err == nil && i >= 0 && parents[i].remove(names[i]) == nil; {
		i--
	}
	return err
}

func refuseMarker(parent *dir, name string) error {
	if name == location.MarkerName {
		return fmt.Errorf("%s %w", filepath.Join(parent.path, name), location.ErrNestedRoot)
	}
	return nil
}

// visit calls do if the item exists. Each of names is an entry of the parent with the same index.
func (p *Provider) visit(ctx context.Context, id string, do func(ctx context.Context, parents []*dir, names []string) error) error {
	return p.inRoot(ctx, id, func(ctx context.Context, d *dir) (err error) {
		parents, names := []*dir{d}, strings.Split(id, "/")
		for _, name := range names[:len(names)-1] {
			if d, err = d.enter(name); isAbsent(err) {
				return nil
			} else if err != nil {
				return err
			}
			defer d.close()
			parents = append(parents, d)
		}
		info, err := d.root.Lstat(names[len(names)-1])
		if isAbsent(err) || err == nil && !p.isItem(info.Mode()) {
			return nil
		} else if err != nil {
			return err
		}
		return do(ctx, parents, names)
	})
}

// MarkerLocation is the marker's path.
func (p *Provider) MarkerLocation() string { return filepath.Join(p.Root, location.MarkerName) }

// ReadMarker returns nil if the root has no marker. A missing root is an error.
func (p *Provider) ReadMarker(ctx context.Context) ([]byte, error) {
	var data []byte
	if err := p.inRoot(ctx, location.MarkerName, func(_ context.Context, d *dir) error {
		info, err := d.root.Lstat(location.MarkerName)
		switch {
		case errors.Is(err, fs.ErrNotExist):
			return nil
		case err != nil || !info.Mode().IsRegular() || info.Size() > maxMarkerSize:
			return cmp.Or(err, errors.New("it is not a small, regular file; remove it"))
		}
		data, err = d.root.ReadFile(location.MarkerName)
		return err
	}); err != nil {
		return nil, err
	}
	return data, nil
}

// WriteMarker replaces the marker in one step, so that a crash leaves the old one or the new.
func (p *Provider) WriteMarker(ctx context.Context, marker []byte) error {
	return p.inRoot(ctx, location.MarkerName, func(_ context.Context, d *dir) error {
		temp := location.MarkerName + "." + rand.Text()
		f, err := d.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
		if err != nil {
			return cmp.Or(errors.Unwrap(err), err) // Without the temporary name, the same fault reads the same each time.
		}
		_, err = f.Write(marker)
		if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
			err = d.root.Rename(temp, location.MarkerName)
		}
		if err != nil {
			_ = d.root.Remove(temp)
		}
		return err
	})
}
