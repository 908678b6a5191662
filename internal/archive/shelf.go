package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// batch is records on their way into the bin, as one file.
type batch struct {
	zipped  bytes.Buffer
	writer  *zip.Writer
	records int

	stored sync.Once
	id     string
	err    error
}

// shelf is one attempt's place in the bin. The deletions that arrive during one write share the next. A Namespace has a
// batch to itself, which waits in memory until it is whole: so one that does not fit costs etcd nothing.
type shelf struct {
	*Bin
	terms Terms
	batch *batch
	alone bool
	// record is the index in the batch.
	record int
}

func (s *shelf) add(key string, data []byte) error {
	if s.alone = s.alone || isContent(key); !s.alone {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.filling == nil {
			s.filling = map[Terms]*batch{}
		}
		s.batch = s.filling[s.terms]
	}
	if s.batch == nil {
		s.batch = &batch{}
		if s.batch.writer = zip.NewWriter(&s.batch.zipped); !s.alone {
			s.filling[s.terms] = s.batch
		}
	}
	s.record = s.batch.records
	s.batch.records++
	file, err := s.batch.writer.CreateHeader(&zip.FileHeader{Name: key, Method: zip.Deflate, Modified: time.Now()})
	if err == nil {
		_, err = file.Write(data)
	}
	if s.alone && int64(s.batch.zipped.Len()) > s.terms.Limit {
		return s.about(errBinFull)
	}
	return err
}

// commit returns once what was added is stored. A nil shelf has nothing.
func (s *shelf) commit(ctx context.Context) error {
	if s == nil || s.batch == nil {
		return nil
	}
	full := s.batch
	full.stored.Do(func() {
		s.storing.Lock()
		defer s.storing.Unlock()
		s.mu.Lock()
		if !s.alone {
			delete(s.filling, s.terms)
		}
		s.mu.Unlock()
		if full.err = full.writer.Close(); full.err == nil {
			full.id, full.err = s.store(ctx, full.zipped.Bytes())
		}
		full.writer, full.zipped = nil, bytes.Buffer{}
	})
	return s.about(full.err)
}

func (s *shelf) store(ctx context.Context, zipped []byte) (id string, err error) {
	now, parts := s.Cluster.Now().UTC(), slices.Collect(slices.Chunk(zipped, partBytes))
	file := &binned{binNote: binNote{
		ID: strings.ToLower(rand.Text()[:16]), Parts: len(parts), Bytes: int64(len(zipped) + len(parts)*partOverhead),
		Rule: s.terms.Rule, Data: s.terms.Data, At: now, Until: now.Add(s.terms.Keep),
	}}
	if err := s.makeRoom(ctx, s.terms.Limit-file.Bytes, now); err != nil {
		return "", err
	}
	s.index[file.ID] = file
	s.bytes.Add(file.Bytes)
	for _, part := range parts {
		if err := s.create(ctx, file, part); err != nil {
			// A write may have landed all the same. Whatever stays of the file goes when its time is up.
			if s.drop(ctx, file, noGate) != nil || !HasNoBin(err) {
				s.indexedAt = time.Time{}
			}
			return "", err
		}
	}
	return file.ID, nil
}

// noGate is for the records of deletions that never were.
func noGate(string) *deletion.Hold { return nil }

func (s *shelf) create(ctx context.Context, file *binned, part []byte) error {
	file.Part = len(file.parts)
	note, _ := json.Marshal(file.binNote) // Strings, numbers and a time that a config can reach cannot fail.
	key := kube.Key{Namespace: s.Namespace, Name: partName(file.ID, file.Part)}
	var stored metav1.PartialObjectMetadata
	err := s.Cluster.Client.Create(ctx, kinds.Secrets, key, corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: kinds.Secrets.APIVersion(), Kind: kinds.Secrets.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name,
			Labels: map[string]string{binKey: binVersion}, Annotations: map[string]string{binKey: string(note)},
		},
		Type: binKey, Immutable: new(true), Data: map[string][]byte{binFile: part},
	}, &stored)
	if kube.IsGone(err, kube.Namespaces, s.Namespace) {
		return errNoNamespace
	} else if err == nil {
		created := deletion.Object{Resource: kinds.Secrets, Key: key, UID: stored.UID, ResourceVersion: stored.ResourceVersion}
		file.parts = append(file.parts, created)
	}
	return err
}

// withdraw takes back what was stored. A file goes with the last of its records.
func (s *shelf) withdraw(ctx context.Context) error {
	if s == nil || s.batch == nil {
		return nil
	}
	s.storing.Lock()
	defer s.storing.Unlock()
	file := s.index[s.batch.id]
	if file == nil {
		return nil
	}
	if s.batch.records--; s.alone || s.batch.records == 0 {
		return s.about(s.drop(ctx, file, noGate))
	}
	var stored metav1.PartialObjectMetadata
	first := &file.parts[0] // Lists are by name, so it is also after a refresh.
	patch := map[string]metav1.ObjectMeta{"metadata": {Annotations: map[string]string{fmt.Sprint(withdrawnKey, s.record): "true"}}}
	if err := s.Cluster.Client.Patch(ctx, kinds.Secrets, first.Key, patch, &stored); err != nil {
		return s.about(err)
	}
	first.ResourceVersion = stored.ResourceVersion
	return nil
}
