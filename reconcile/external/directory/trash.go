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
const folderLayout, folderVersion = "until-20060102T150405Z", ".v1"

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
func (d *dir) move(from, fromID, to, toID string) error {
	for {
		fromName, fromRest, isParent := strings.Cut(fromID, "/")
		toName, toRest, _ := strings.Cut(toID, "/")
		from, fromID, to, toID = path.Join(from, fromName), fromRest, path.Join(to, toName), toRest
		info, err := d.root.Lstat(from)
		if err != nil {
			return err
		} else if !isParent {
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

// eachInTrash calls do with each folder of the trash, if there is one, and when that may go. It leaves out any other name.
func eachInTrash(ctx context.Context, root *dir, do func(trash *dir, folder string, until time.Time)) error {
	trash, err := root.enter(location.TrashName)
	if isAbsent(err) {
		return nil
	} else if err != nil {
		return err
	}
	defer trash.close()
	return trash.each(ctx, func(e fs.DirEntry) error {
		text, known := strings.CutSuffix(e.Name(), folderVersion)
		if until, foreign := time.Parse(folderLayout, text); known && foreign == nil && e.IsDir() {
			do(trash, e.Name(), until)
		}
		return nil
	})
}

// EmptyTrash removes what has had its time, each folder by way of gate.
func (p *Provider) EmptyTrash(ctx context.Context, now time.Time, gate func(context.Context, func(context.Context) error) error) error {
	return p.inRoot(ctx, location.TrashName, func(ctx context.Context, root *dir) (failures error) {
		err := eachInTrash(ctx, root, func(trash *dir, folder string, until time.Time) {
			if !now.Before(until) {
				failures = errors.Join(failures, gate(ctx, func(ctx context.Context) error { return trash.removeAll(ctx, folder) }))
			}
		})
		return errors.Join(err, failures)
	})
}

// MoveBack gives a restored owner the item that it last had, under the UID deleted: from the trash or, within its
// grace period, from under that UID. It replaces nothing but an empty directory.
func (p *Provider) MoveBack(ctx context.Context, owner external.Owner, deleted string) error {
	to, _, fits := p.Layout.Path(location.Owner(owner))
	owner.UID = deleted
	from, _, fitted := p.Layout.Path(location.Owner(owner))
	if !fits || !fitted {
		return nil
	}
	return p.inRoot(ctx, location.TrashName, func(ctx context.Context, root *dir) error {
		var bases []string
		err := eachInTrash(ctx, root, func(_ *dir, folder string, _ time.Time) { bases = append(bases, path.Join(location.TrashName, folder)) })
		if slices.Sort(bases); from != to {
			bases = append(bases, "")
		}
		for _, base := range slices.Backward(bases) {
			if info, absent := root.root.Lstat(path.Join(base, from)); absent != nil || !p.isItem(info.Mode()) {
				continue
			}
			if present, absent := root.root.Lstat(to); absent == nil && (!present.IsDir() || root.root.Remove(to) != nil) {
				return fmt.Errorf("%s: %w", filepath.Join(p.Root, base, from), ErrTaken)
			}
			if err = root.move(base, from, "", to); err == nil {
				p.Log.Info("Moved outside data back to its restored owner", "item", to, "from", path.Join(base, from))
			}
			break
		}
		return err
	})
}
