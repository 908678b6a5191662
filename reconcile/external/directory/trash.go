package directory

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/location"
	"github.com/tidemark/tidemark/reconcile/external"
)

// The trash's stored format: a folder is named after the time until which it stays, and the format's version.
// In it, each item has the path that it had below the root.
const (
	folderLayout  = "until-20060102T150405Z"
	folderVersion = ".v1"
)

// ErrTaken means that an item stays in the trash, since other data has its place.
var ErrTaken = errors.New("other data has its place")

// moveToTrash takes the place of removing an item.
func (p *Provider) moveToTrash(root *dir, id string) error {
	if err := root.root.Mkdir(location.TrashName, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("in %s: %w; make the root writable for Tidemark's user, or set `undo: 0s`", root.path, err)
	}
	trash, err := root.enter(location.TrashName)
	if err != nil {
		return fmt.Errorf("%s: %w", filepath.Join(root.path, location.TrashName), err)
	}
	defer trash.close()
	// The time is rounded up, so that there are about a hundred folders at most.
	step := max(p.Undo/100, time.Second).Truncate(time.Second)
	for until := time.Now().UTC().Add(p.Undo + step).Truncate(step); ; until = until.Add(time.Second) {
		folder := until.Format(folderLayout) + folderVersion
		if _, err := trash.root.Lstat(path.Join(folder, id)); err == nil {
			continue
		}
		if err := trash.root.Mkdir(folder, 0o700); err != nil && !errors.Is(err, fs.ErrExist) {
			return fmt.Errorf("in %s: %w", trash.path, err)
		}
		if err := root.move("", id, path.Join(location.TrashName, folder), id); err != nil {
			return fmt.Errorf("cannot move it to the trash: %w; if it never can be, set `undo: 0s`", err)
		}
		return nil
	}
}

// move renames an item from one base below d to another, and makes its missing parents like those that it has.
func (d *dir) move(fromBase, fromID, toBase, toID string) error {
	from, to := fromBase, toBase
	fromNames, toNames := strings.Split(fromID, "/"), strings.Split(toID, "/")
	for i := range fromNames {
		from, to = path.Join(from, fromNames[i]), path.Join(to, toNames[i])
		info, err := d.root.Lstat(from)
		if err != nil {
			return err
		}
		if i == len(fromNames)-1 {
			return d.rename(from, to, info)
		}
		if err = d.root.Mkdir(to, 0o700); err == nil {
			err = d.root.Chmod(to, info.Mode()|0o700)
		} else if present, _ := d.root.Lstat(to); present != nil && present.IsDir() {
			err = nil
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rename also moves a read-only directory, which takes the right to write to it.
func (d *dir) rename(from, to string, info fs.FileInfo) error {
	err := d.root.Rename(from, to)
	if errors.Is(err, fs.ErrPermission) && info.IsDir() && info.Mode()&0o200 == 0 && d.root.Chmod(from, info.Mode()|0o200) == nil {
		if err = d.root.Rename(from, to); err != nil {
			to = from
		}
		return errors.Join(err, d.root.Chmod(to, info.Mode()))
	}
	return err
}

// folder is one of the trash.
type folder struct {
	name  string
	until time.Time
}

// inTrash calls do with the trash's folders, the latest first, if there is a trash. It leaves out any other name.
func (p *Provider) inTrash(ctx context.Context, do func(ctx context.Context, root, trash *dir, folders []folder) error) error {
	return p.hangs.run(ctx, filepath.Join(p.root, location.TrashName), func(ctx context.Context) error {
		root, err := openRoot(p.root)
		if err != nil {
			return nil //nolint:nilerr // The rounds report a root that cannot be opened.
		}
		defer root.close()
		trash, err := root.enter(location.TrashName)
		if isAbsent(err) {
			return nil
		} else if err != nil {
			return err
		}
		defer trash.close()
		var folders []folder
		if err := trash.each(ctx, func(e fs.DirEntry) error {
			text, known := strings.CutSuffix(e.Name(), folderVersion)
			if until, foreign := time.Parse(folderLayout, text); known && foreign == nil && e.IsDir() {
				folders = append(folders, folder{e.Name(), until})
			}
			return nil
		}); err != nil {
			return err
		}
		slices.SortFunc(folders, func(a, b folder) int { return b.until.Compare(a.until) })
		return do(ctx, root, trash, folders)
	})
}

// EmptyTrash removes what has had its time, each folder by way of gate.
func (p *Provider) EmptyTrash(ctx context.Context, now time.Time, gate func(context.Context, func(context.Context) error) error) error {
	return p.inTrash(ctx, func(ctx context.Context, _, trash *dir, folders []folder) (err error) {
		for _, f := range folders {
			if !now.Before(f.until) {
				err = errors.Join(err, gate(ctx, func(ctx context.Context) error { return trash.removeAll(ctx, f.name) }))
			}
		}
		return err
	})
}

// MoveBack gives a restored owner the item that it last had, under the UID deleted, if that is in the trash.
// It returns the item's path, or "" if there is none. It replaces nothing but an empty directory.
func (p *Provider) MoveBack(ctx context.Context, owner external.Owner, deleted string) (string, error) {
	to, _, fits := p.layout.Path(location.Owner(owner))
	owner.UID = deleted
	from, _, fitted := p.layout.Path(location.Owner(owner))
	if !fits || !fitted {
		return "", nil
	}
	moved := make(chan string, 1) // Work that is given up may still end later.
	err := p.inTrash(ctx, func(_ context.Context, root, trash *dir, folders []folder) error {
		i := slices.IndexFunc(folders, func(f folder) bool {
			info, err := trash.root.Lstat(path.Join(f.name, from))
			return err == nil && p.isItem(info.Mode())
		})
		if i < 0 {
			return nil
		}
		base := path.Join(location.TrashName, folders[i].name)
		if present, err := root.root.Lstat(to); err == nil && (!present.IsDir() || root.root.Remove(to) != nil) {
			return fmt.Errorf("%s: %w", filepath.Join(p.root, base, from), ErrTaken)
		}
		err := root.move(base, from, "", to)
		if err == nil {
			moved <- to
		}
		return err
	})
	if err != nil || len(moved) == 0 {
		return "", err
	}
	return <-moved, nil
}
