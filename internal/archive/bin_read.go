package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// OpenBin returns the records in a namespace's bin, to be read. It reads them all when first asked,
// and passes each Secret that it cannot use to skipped.
func OpenBin(client *kube.Client, namespace string, skipped func(error)) *Archive {
	return &Archive{store: &binReader{client: client, namespace: namespace, skipped: skipped}}
}

// WithSecretsFrom returns the archive with the data of those Secrets that a bin still has.
func (a *Archive) WithSecretsFrom(bin *Archive) *Archive {
	joined := *a
	joined.store = secretsApart{a.store, bin.store}
	return &joined
}

// open falls back on the record without data, since reading an archive takes no right in the cluster.
func (s secretsApart) open(ctx context.Context, key string) (io.ReadCloser, error) {
	if maybeSecret(key) {
		if file, err := s.bin.open(ctx, key); err == nil {
			return file, nil
		}
	}
	return s.store.open(ctx, key)
}

// binReader is the bin as it was at one moment. The records stay compressed.
type binReader struct {
	client    *kube.Client
	namespace string
	skipped   func(error)

	loaded sync.Once
	files  map[string]*zip.File
	keys   []string
	err    error
}

// cutFile is the parts of a file, by their index.
type cutFile struct {
	parts       map[int][]byte
	count       int
	annotations map[string]string
}

func (b *binReader) load(ctx context.Context) error {
	b.loaded.Do(func() {
		b.files = map[string]*zip.File{}
		cut, err := b.list(ctx)
		if err != nil {
			b.err = fmt.Errorf("the bin is the Secrets in namespace %s: %w", b.namespace, err)
			return
		}
		for id, file := range cut {
			if err := b.unzip(file); err != nil {
				b.skipped(fmt.Errorf("secret %s/%s: it is damaged: %w", b.namespace, partName(id, 0), err))
			}
		}
		b.keys = slices.Sorted(maps.Keys(b.files))
	})
	return b.err
}

func (b *binReader) list(ctx context.Context) (map[string]*cutFile, error) {
	if b.client == nil {
		return nil, errors.ErrUnsupported
	}
	cut := map[string]*cutFile{}
	query := kube.Query{Namespace: b.namespace, LabelSelector: binKey, Content: true}
	_, err := b.client.List(ctx, kinds.Secrets, query, func(o *kube.Object) error {
		var secret corev1.Secret
		note, err := noteOf(o)
		if err = errors.Join(err, o.Decode(&secret)); err != nil {
			b.skipped(fmt.Errorf("secret %s: %w", o.Key, err))
			return nil
		}
		if cut[note.ID] == nil {
			cut[note.ID] = &cutFile{parts: map[int][]byte{}, count: note.Parts}
		}
		if cut[note.ID].parts[note.Part] = secret.Data[binFile]; note.Part == 0 {
			cut[note.ID].annotations = o.Annotations
		}
		return nil
	})
	return cut, err
}

func (b *binReader) unzip(file *cutFile) error {
	var zipped []byte
	for i := range file.count {
		if file.parts[i] == nil {
			return fmt.Errorf("part %d of %d is missing", i+1, file.count)
		}
		zipped = append(zipped, file.parts[i]...)
		delete(file.parts, i)
	}
	records, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return err
	}
	for i, record := range records.File {
		if file.annotations[fmt.Sprint(withdrawnKey, i)] == "" {
			b.files[record.Name] = record
		}
	}
	return nil
}

func (b *binReader) locate(key string) string { return "bin:" + b.namespace + "/" + key }

func (*binReader) put(context.Context, string, []byte) error { return errors.ErrUnsupported }

func (*binReader) remove(context.Context, string) error { return errors.ErrUnsupported }

func (b *binReader) open(ctx context.Context, key string) (io.ReadCloser, error) {
	if err := b.load(ctx); err != nil {
		return nil, err
	}
	if b.files[key] == nil {
		return nil, fs.ErrNotExist
	}
	return b.files[key].Open()
}

func (b *binReader) top(ctx context.Context) (names []string, err error) {
	err = b.load(ctx)
	for _, key := range b.keys {
		name, _, _ := strings.Cut(key, "/")
		names = append(names, name)
	}
	return slices.Compact(names), err
}

func (b *binReader) walk(ctx context.Context, folder string, visit func(key string) error) error {
	err := b.load(ctx)
	i, _ := slices.BinarySearch(b.keys, folder+"/")
	for ; err == nil && i < len(b.keys) && strings.HasPrefix(b.keys[i], folder+"/"); i++ {
		err = visit(b.keys[i])
	}
	return err
}
