package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"errors"
	"strings"
	"sync"
	"time"

	"github.com/tidemark/tidemark/internal/deletion"
)

// batch is records on their way into the bin, as one file.
type batch struct {
	zipped bytes.Buffer
	writer *zip.Writer
	// alone is true if all its records are of one deletion.
	alone              bool
	records, withdrawn int

	stored sync.Once
	id     string
	err    error
}

// add returns the index of the record.
func (b *batch) add(key string, data []byte) (int, error) {
	if b.writer == nil {
		b.writer = zip.NewWriter(&b.zipped)
	}
	file, err := b.writer.CreateHeader(&zip.FileHeader{Name: key, Method: zip.Deflate, Modified: time.Now()})
	if err == nil {
		_, err = file.Write(data)
	}
	b.records++
	return b.records - 1, err
}

// commit returns once a batch is stored. The deletions that arrive during one write share the next.
func (b *Bin) commit(ctx context.Context, terms Terms, full *batch) error {
	full.stored.Do(func() {
		b.storing.Lock()
		defer b.storing.Unlock()
		b.mu.Lock()
		if b.filling[terms] == full {
			delete(b.filling, terms)
		}
		b.mu.Unlock()
		if full.err = full.writer.Close(); full.err == nil {
			full.id, full.err = b.store(ctx, terms, full.zipped.Bytes())
		}
		full.writer, full.zipped = nil, bytes.Buffer{}
	})
	return b.about(full.err)
}

// join adds a record to the batch that is stored next.
func (b *Bin) join(terms Terms, key string, data []byte) (_ *batch, record int, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.filling == nil {
		b.filling = map[Terms]*batch{}
	}
	if b.filling[terms] == nil {
		b.filling[terms] = &batch{}
	}
	record, err = b.filling[terms].add(key, data)
	return b.filling[terms], record, err
}

// Safeguard returns what records one object, for one attempt: in the recorder's archive, or else in the bin.
func (b *Bin) Safeguard(r *Recorder, object deletion.Object, cause Cause, terms Terms) deletion.Safeguard {
	shelf := &shelf{binReader: &binReader{namespace: b.Namespace}, bin: b, terms: terms, places: map[string]place{}}
	return &attempt{recorder: r, cluster: b.Cluster, deletion: object, shared: Header{Cause: cause}, shelf: shelf}
}

// shelf is the bin as the store of one attempt, which only writes. A Namespace's contents wait in memory,
// compressed, for its own record: so one that does not fit costs etcd nothing.
type shelf struct {
	*binReader
	bin   *Bin
	terms Terms

	mu       sync.Mutex
	contents *batch
	places   map[string]place
}

// place is where a record is.
type place struct {
	batch  *batch
	record int
}

// beside returns where an attempt writes, given the config's archive or nil.
func (s *shelf) beside(a *Archive) *Archive {
	switch {
	case s == nil:
		return a
	case a == nil:
		return &Archive{store: s, keepsSecrets: true}
	case a.recipients == nil:
		return &Archive{store: secretsApart{a.store, s}, keepsSecrets: true}
	}
	return a
}

func (s *shelf) put(ctx context.Context, key string, data []byte) (err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.contents == nil && isContent(key) {
		s.contents = &batch{alone: true}
	}
	at := place{batch: s.contents}
	if at.batch == nil {
		at.batch, at.record, err = s.bin.join(s.terms, key, data)
	} else if at.record, err = at.batch.add(key, data); int64(at.batch.zipped.Len()) > s.terms.Limit {
		err = s.bin.about(errBinFull)
	}
	if err != nil {
		return err
	}
	if s.places[key] = at; isContent(key) {
		return nil
	}
	return s.bin.commit(ctx, s.terms, at.batch)
}

// flush stores the contents of a Namespace whose own record goes elsewhere.
func (s *shelf) flush(ctx context.Context) error {
	if s.contents == nil {
		return nil
	}
	return s.bin.commit(ctx, s.terms, s.contents)
}

func (s *shelf) remove(ctx context.Context, key string) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	at, placed := s.places[key]
	if delete(s.places, key); !placed || at.batch.id == "" {
		return nil
	}
	return s.bin.withdraw(ctx, at.batch, at.record)
}

// secretsApart is an archive that may not have the data of Secrets. The bin has their whole records, under the same keys.
type secretsApart struct {
	store
	bin store
}

// maybeSecret also holds for a custom kind of that name.
func maybeSecret(key string) bool {
	return strings.Contains(key, "_Secret_") || strings.Contains(key, "/Secret_")
}

func (s secretsApart) put(ctx context.Context, key string, data []byte) error {
	var err error
	if maybeSecret(key) {
		data, err = s.putWhole(ctx, key, data)
	}
	if shelf, writes := s.bin.(*shelf); writes && err == nil && !isContent(key) {
		err = shelf.flush(ctx)
	}
	if err != nil {
		return err
	}
	return s.store.put(ctx, key, data)
}

// putWhole returns the record as the archive is to have it.
func (s secretsApart) putWhole(ctx context.Context, key string, data []byte) ([]byte, error) {
	r, err := decode(bytes.NewReader(data))
	if err != nil || !r.isSecret() {
		return data, err
	}
	object, err := r.object(nil)
	if err == nil {
		err = s.bin.put(ctx, key, data)
	}
	if err != nil {
		return nil, err
	}
	return encode(r.Header, object.Object, nil)
}

func (s secretsApart) remove(ctx context.Context, key string) error {
	return errors.Join(s.store.remove(ctx, key), s.bin.remove(ctx, key))
}
