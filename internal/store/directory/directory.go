// Package directory provides the directories and files below a root.
package directory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/internal/store/layout"
	"github.com/tidemark/tidemark/reconcile/external"
)

// Provider never follows a symlink and never enters a mount below its root.
type Provider struct {
	root   string
	layout *layout.Layout
	log    *slog.Logger
}

var (
	_ external.Finder = (*Provider)(nil)
	_ external.Marker = (*Provider)(nil)
)

// CheckRoot refuses a root that is more likely a slip than a choice.
func CheckRoot(root string) error {
	switch {
	case !filepath.IsAbs(root):
		return fmt.Errorf("the root %q must be an absolute path, such as /var/lib/scratch", root)
	case slices.Contains(strings.Split(filepath.ToSlash(root), "/"), ".."):
		return fmt.Errorf(`the root %q has ".." in it; write the path that it leads to`, root)
	case filepath.Dir(filepath.Clean(root)) == filepath.Clean(root):
		return fmt.Errorf("the root %q is the whole file system; name a directory that holds only this data", root)
	}
	return nil
}

// New does not touch the disk: a root may appear later.
func New(root string, l *layout.Layout, log *slog.Logger) (*Provider, error) {
	if err := CheckRoot(root); err != nil {
		return nil, err
	}
	return &Provider{filepath.Clean(root), l, log}, nil
}

// List finds what fits the layout.
func (p *Provider) List(ctx context.Context, found func(external.Item)) error {
	root, err := openRoot(p.root)
	if err != nil {
		return err
	}
	defer root.close()
	return p.list(ctx, root, "", 0, found)
}

func (p *Provider) list(ctx context.Context, d *dir, prefix string, depth int, found func(external.Item)) error {
	return d.each(ctx, func(e fs.DirEntry) error {
		if !p.layout.Fits(depth, e.Name()) {
			return nil
		}
		id := path.Join(prefix, e.Name())
		if depth+1 == p.layout.Depth() {
			if owner, ok := p.layout.Owner(id); ok && p.isItem(e.Type()) {
				found(external.Item{ID: id, Owner: owner})
			}
			return nil
		}
		if !e.IsDir() {
			return nil
		}
		child, err := d.enter(e.Name())
		switch {
		case isAbsent(err):
			return nil
		case errors.Is(err, errMount), errors.Is(err, fs.ErrPermission):
			p.log.Warn("Leaving a directory alone", "err", err)
			return nil
		case err != nil:
			return err
		}
		defer child.close()
		return p.list(ctx, child, id, depth+1, found)
	})
}

func (p *Provider) isItem(mode fs.FileMode) bool {
	return mode.IsDir() || mode.IsRegular() && p.layout.TakesFiles()
}

// Find looks at the one path that an owner can have.
func (p *Provider) Find(_ context.Context, owner external.Owner) ([]external.Item, error) {
	item, ok := p.layout.Item(owner)
	if !ok {
		return nil, nil
	}
	var items []external.Item
	err := p.visit(item.ID, func([]*dir, []string) error {
		items = append(items, item)
		return nil
	})
	return items, err
}

// Delete removes an item, and then the parents that this leaves empty. An item
// with a mount or another root in it is probably in use, so none of it is removed.
func (p *Provider) Delete(ctx context.Context, item external.Item) error {
	if err := p.layout.Check(item); err != nil {
		return err
	}
	return p.visit(item.ID, func(parents []*dir, names []string) error {
		last := len(names) - 1
		if err := parents[last].walk(ctx, names[last], refuseMarker); err != nil {
			return err
		}
		if err := parents[last].walk(ctx, names[last], (*dir).remove); err != nil {
			return err
		}
		for i := last - 1; i >= 0; i-- {
			// The kernel refuses to remove a directory that is not empty.
			if parents[i].remove(names[i]) != nil {
				break
			}
		}
		return nil
	})
}

func refuseMarker(parent *dir, name string) error {
	if name == layout.MarkerName {
		return fmt.Errorf("%s %w", filepath.Join(parent.path, name), layout.ErrNestedRoot)
	}
	return nil
}

// visit calls do if the item exists. Each of names is an entry of the parent with the same index.
func (p *Provider) visit(id string, do func(parents []*dir, names []string) error) error {
	d, err := openRoot(p.root)
	if err != nil {
		return err
	}
	parents, names := []*dir{d}, strings.Split(id, "/")
	defer func() {
		for _, parent := range parents {
			parent.close()
		}
	}()
	for _, name := range names[:len(names)-1] {
		if d, err = d.enter(name); isAbsent(err) {
			return nil
		} else if err != nil {
			return err
		}
		parents = append(parents, d)
	}
	info, err := d.root.Lstat(names[len(names)-1])
	if isAbsent(err) || err == nil && !p.isItem(info.Mode()) {
		return nil
	} else if err != nil {
		return err
	}
	return do(parents, names)
}
