package directory

import (
	"context"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/tidemark/tidemark/internal/location"
)

const maxMarkerSize = 64 << 10

// MarkerLocation is the marker's path.
func (p *Provider) MarkerLocation() string { return filepath.Join(p.root, location.MarkerName) }

// ReadMarker returns nil if the root has no marker. A missing root is an error.
func (p *Provider) ReadMarker(ctx context.Context) ([]byte, error) {
	return bounded(ctx, &p.hangs, p.MarkerLocation(), p.readMarker)
}

func (p *Provider) readMarker(context.Context) ([]byte, error) {
	d, err := openRoot(p.root)
	if err != nil {
		return nil, err
	}
	defer d.close()
	info, err := d.root.Lstat(location.MarkerName)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, err
	case !info.Mode().IsRegular() || info.Size() > maxMarkerSize:
		return nil, errors.New("it is not a small, regular file; remove it")
	}
	return d.root.ReadFile(location.MarkerName)
}

// WriteMarker replaces the marker in one step, so that a crash leaves the old one or the new.
func (p *Provider) WriteMarker(ctx context.Context, marker []byte) error {
	return p.hangs.run(ctx, p.MarkerLocation(), func(context.Context) error { return p.writeMarker(marker) })
}

func (p *Provider) writeMarker(marker []byte) error {
	d, err := openRoot(p.root)
	if err != nil {
		return err
	}
	defer d.close()
	temp := location.MarkerName + "." + rand.Text()
	f, err := d.root.OpenFile(temp, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		// Without the temporary name, the same fault reads the same each time.
		var pathErr *fs.PathError
		if errors.As(err, &pathErr) {
			return pathErr.Err
		}
		return err
	}
	_, err = f.Write(marker)
	if err = errors.Join(err, f.Sync(), f.Close()); err == nil {
		err = d.root.Rename(temp, location.MarkerName)
	}
	if err != nil {
		_ = d.root.Remove(temp)
	}
	return err
}
