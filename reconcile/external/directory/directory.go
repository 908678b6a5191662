// Package directory provides the directories and files below a root.
package directory

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
)

// Provider never follows a symlink and never enters a mount below its root.
type Provider struct {
	// Undo is how long a deleted item lies in the trash. With 0 it is removed at once. Set it before any other call.
	Undo time.Duration

	root   string
	layout *location.Layout
	log    *slog.Logger
	hangs  hangs

	mu      sync.Mutex
	skipped []external.Problem
}

var (
	_ external.Finder = (*Provider)(nil)
	_ external.Marker = (*Provider)(nil)
)

// New does not touch the disk: a root may appear later.
func New(root string, l *location.Layout, log *slog.Logger) (*Provider, error) {
	if err := location.CheckRoot(root); err != nil {
		return nil, err
	}
	return &Provider{root: filepath.Clean(root), layout: l, log: log}, nil
}

// List finds what fits the layout.
func (p *Provider) List(ctx context.Context, found func(external.Item)) error {
	var (
		items   []external.Item
		skipped []external.Problem
	)
	// A listing that is given up must not call found later.
	if err := p.hangs.run(ctx, p.root, func(ctx context.Context) error {
		root, err := openRoot(p.root)
		if err != nil {
			return err
		}
		defer root.close()
		return p.list(ctx, root, "", func(item external.Item) { items = append(items, item) }, &skipped)
	}); err != nil {
		return err
	}
	for _, item := range items {
		found(item)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	slices.SortFunc(skipped, func(a, b external.Problem) int { return strings.Compare(a.Item.ID, b.Item.ID) })
	if len(skipped) > 0 && !slices.Equal(skipped, p.skipped) {
		p.log.Warn("Cannot look for items in some directories", "directories", len(skipped), "first", skipped[0].Reason)
	}
	p.skipped = skipped
	return nil
}

// Skipped returns the directories that may hold items, and that the last List could not enter.
func (p *Provider) Skipped() []external.Problem {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.skipped
}

func (p *Provider) list(ctx context.Context, d *dir, prefix string, found func(external.Item), skipped *[]external.Problem) error {
	depth := d.depth
	return d.each(ctx, func(e fs.DirEntry) error {
		if !p.layout.Fits(depth, e.Name()) {
			return nil
		}
		id := path.Join(prefix, e.Name())
		if depth+1 == p.layout.Depth() {
			if owner, ok := p.layout.Owner(id); ok && p.isItem(e.Type()) {
				found(external.Item{ID: id, Owner: external.Owner(owner)})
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
	return mode.IsDir() || mode.IsRegular() && p.layout.TakesFiles()
}

// Find looks at the one path that an owner can have.
func (p *Provider) Find(ctx context.Context, owner external.Owner) ([]external.Item, error) {
	path, named, ok := p.layout.Path(location.Owner(owner))
	item := external.Item{ID: path, Owner: external.Owner(named)}
	if !ok {
		return nil, nil
	}
	return bounded(ctx, &p.hangs, filepath.Join(p.root, item.ID), func(context.Context) (items []external.Item, err error) {
		err = p.visit(item.ID, func([]*dir, []string) error {
			items = append(items, item)
			return nil
		})
		return items, err
	})
}

// Delete removes an item or moves it to the trash, and then removes the parents that this leaves empty. An item
// with a mount in it, or another root in or around it, is probably in use, so none of it is removed.
func (p *Provider) Delete(ctx context.Context, item external.Item) error {
	return p.hangs.run(ctx, filepath.Join(p.root, item.ID), func(ctx context.Context) error { return p.delete(ctx, item) })
}

func (p *Provider) delete(ctx context.Context, item external.Item) error {
	if err := p.layout.Check(item.ID, location.Owner(item.Owner)); err != nil {
		return err
	}
	return p.visit(item.ID, func(parents []*dir, names []string) error {
		for _, parent := range parents[1:] {
			if _, err := parent.root.Lstat(location.MarkerName); !errors.Is(err, fs.ErrNotExist) {
				return cmp.Or(err, refuseMarker(parent, location.MarkerName))
			}
		}
		last := len(names) - 1
		if err := parents[last].walk(ctx, names[last], refuseMarker); err != nil {
			return err
		}
		err := advance(ctx)
		if err == nil && p.Undo > 0 {
			err = p.moveToTrash(parents[0], item.ID)
		} else if err == nil {
			err = parents[last].removeAll(ctx, names[last])
		}
		if err != nil {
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
	if name == location.MarkerName {
		return fmt.Errorf("%s %w", filepath.Join(parent.path, name), location.ErrNestedRoot)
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
