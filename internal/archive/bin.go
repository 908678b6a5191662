package archive

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
)

// The bin's stored format. The records that were written together are one zip file, with their keys as its paths.
// That file is cut into parts, and each part is a Secret.
const (
	// binKey is a label with the format's version, an annotation with a binNote, and the Secrets' type.
	binKey     = "tidemark.dev/bin"
	binVersion = "1"
	binFile    = "records.zip"
	// withdrawnKey is an annotation of the first part, followed by the index of a record whose object was not deleted.
	withdrawnKey = "tidemark.dev/withdrawn-"
)

const (
	// partBytes is below the limit of a Secret, and partOverhead is what one costs beside its data.
	partBytes    = 900 << 10
	partOverhead = 2 << 10
	// minStay is how long a record is safe from being dropped for room.
	minStay = time.Hour
	// indexLifetime is how long the writes of another process may go uncounted.
	indexLifetime = 10 * time.Minute
)

var errBinFull = errors.New("the bin is full; raise binSize, shorten undo, or set up an archive")

// binNote describes the file that a Secret is a part of.
type binNote struct {
	ID    string `json:"id"`
	Part  int    `json:"part"`
	Parts int    `json:"parts"`
	Bytes int64  `json:"bytes"`
	Rule  string `json:"rule"`
	// Data is true if it is never dropped for room.
	Data  bool      `json:"data,omitempty"`
	At    time.Time `json:"at"`
	Until time.Time `json:"until"`
}

func noteOf(secret *kube.Object) (note binNote, err error) {
	if version := secret.Labels[binKey]; version != binVersion {
		return note, fmt.Errorf("it has version %q of the format; read it with a newer Tidemark", version)
	}
	if json.Unmarshal([]byte(secret.Annotations[binKey]), &note) != nil || note.ID == "" || note.Until.IsZero() {
		return note, errForeign
	}
	return note, nil
}

// binned is a file in the bin, with the Secrets that it still has.
type binned struct {
	binNote
	parts []deletion.Object
}

// Bin writes records to Secrets in one namespace, and removes them when their time is up. It is safe for concurrent use.
type Bin struct {
	Cluster   *cluster.Cluster
	Namespace string
	// Deleter removes the Secrets, and Gate says whether those of a rule may go now.
	Deleter *deletion.Deleter
	Gate    func(rule string) *deletion.Hold

	mu sync.Mutex
	// filling are the batches that wait for their turn to be stored, and take more records meanwhile.
	filling map[Terms]*batch

	// storing is held across requests, so that room is handed out once. It guards the index.
	storing   sync.Mutex
	index     map[string]*binned
	indexedAt time.Time
	bytes     atomic.Int64
}

// Terms are those on which records lie in the bin.
type Terms struct {
	Rule string
	Keep time.Duration
	Data bool
	// Limit is the size of the whole bin.
	Limit int64
}

// Bytes is how much the bin held when it was last used.
func (b *Bin) Bytes() int64 { return b.bytes.Load() }

// Forget drops what is known of the bin, which another process may write from now on.
func (b *Bin) Forget() {
	b.storing.Lock()
	defer b.storing.Unlock()
	b.index, b.indexedAt = nil, time.Time{}
	b.bytes.Store(0)
}

// HasNoBin reports whether a write failed for a cause that waiting does not end: no room, no namespace, or a refusal.
func HasNoBin(err error) bool {
	return errors.Is(err, errBinFull) || kube.IsStorageFull(err) || errors.Is(err, errNoNamespace) ||
		apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)
}

var errNoNamespace = errors.New("its namespace does not exist; create it, or name another with --namespace")

func (b *Bin) about(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("the bin in namespace %s: %w", b.Namespace, kube.WithHint(err))
}

// Look reads what the bin holds, and returns when the last of that goes.
func (b *Bin) Look(ctx context.Context) (until time.Time, err error) {
	b.storing.Lock()
	defer b.storing.Unlock()
	b.indexedAt = time.Time{}
	err = b.refresh(ctx)
	for _, file := range b.index {
		if file.Until.After(until) {
			until = file.Until
		}
	}
	return until, b.about(err)
}

// refresh lists the Secrets, unless that has lately been done. What it cannot read, it neither counts nor removes.
func (b *Bin) refresh(ctx context.Context) error {
	if time.Since(b.indexedAt) < indexLifetime {
		return nil
	}
	index, total := map[string]*binned{}, int64(0)
	query := kube.Query{Namespace: b.Namespace, LabelSelector: binKey}
	_, err := b.Cluster.Client.List(ctx, kinds.Secrets, query, func(o *kube.Object) error {
		if note, unread := noteOf(o); unread == nil {
			if index[note.ID] == nil {
				index[note.ID], total = &binned{binNote: note}, total+note.Bytes
			}
			part := deletion.Object{Resource: kinds.Secrets, Key: o.Key, UID: o.UID, ResourceVersion: o.ResourceVersion}
			index[note.ID].parts = append(index[note.ID].parts, part)
		}
		return nil
	})
	if err == nil {
		b.index, b.indexedAt = index, time.Now()
		b.bytes.Store(total)
	}
	return err
}

// store writes a zip file. The caller holds b.storing.
func (b *Bin) store(ctx context.Context, terms Terms, zipped []byte) (id string, err error) {
	now, parts := b.Cluster.Now().UTC(), slices.Collect(slices.Chunk(zipped, partBytes))
	file := &binned{binNote: binNote{
		ID: strings.ToLower(rand.Text()[:16]), Parts: len(parts), Bytes: int64(len(zipped) + len(parts)*partOverhead),
		Rule: terms.Rule, Data: terms.Data, At: now, Until: now.Add(terms.Keep),
	}}
	if err := b.makeRoom(ctx, terms.Limit-file.Bytes, now); err != nil {
		return "", err
	}
	b.index[file.ID] = file
	b.bytes.Add(file.Bytes)
	for _, part := range parts {
		if err := b.create(ctx, file, part); err != nil {
			// A write may have landed all the same. Whatever stays of the file goes when its time is up.
			if b.drop(ctx, file, b.Deleter.Discard) != nil || !HasNoBin(err) {
				b.indexedAt = time.Time{}
			}
			return "", err
		}
	}
	return file.ID, nil
}

func (b *Bin) create(ctx context.Context, file *binned, part []byte) error {
	note := file.binNote
	note.Part = len(file.parts)
	text, err := json.Marshal(note)
	if err != nil {
		return err
	}
	key := kube.Key{Namespace: b.Namespace, Name: partName(note.ID, note.Part)}
	var stored metav1.PartialObjectMetadata
	err = b.Cluster.Client.Create(ctx, kinds.Secrets, key, corev1.Secret{
		TypeMeta: metav1.TypeMeta{APIVersion: kinds.Secrets.APIVersion(), Kind: kinds.Secrets.Kind},
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name,
			Labels: map[string]string{binKey: binVersion}, Annotations: map[string]string{binKey: string(text)},
		},
		Type: binKey, Immutable: new(true), Data: map[string][]byte{binFile: part},
	}, &stored)
	if kube.IsGone(err, kube.Namespaces, b.Namespace) {
		return errNoNamespace
	} else if err != nil {
		return err
	}
	created := deletion.Object{Resource: kinds.Secrets, Key: key, UID: stored.UID, ResourceVersion: stored.ResourceVersion}
	file.parts = append(file.parts, created)
	return nil
}

func partName(id string, part int) string { return fmt.Sprintf("tidemark-bin-%s-%d", id, part) }

// makeRoom drops the oldest records until the bin holds no more than most. If that cannot be done, it drops none.
func (b *Bin) makeRoom(ctx context.Context, most int64, now time.Time) error {
	if err := b.refresh(ctx); err != nil || b.Bytes() <= most {
		return err
	}
	var dropped []*binned
	left := b.Bytes()
	for _, file := range slices.SortedFunc(maps.Values(b.index), func(a, b *binned) int { return a.At.Compare(b.At) }) {
		spare := !file.Data && now.Sub(file.At) >= minStay || !now.Before(file.Until)
		if left > most && spare && b.Gate(file.Rule) == nil {
			dropped, left = append(dropped, file), left-file.Bytes
		}
	}
	if left > most {
		return errBinFull
	}
	return b.expire(ctx, dropped)
}

// Expire removes the records whose time is up.
func (b *Bin) Expire(ctx context.Context) error {
	b.storing.Lock()
	err, now := b.refresh(ctx), b.Cluster.Now()
	due := slices.DeleteFunc(slices.Collect(maps.Values(b.index)), func(file *binned) bool { return now.Before(file.Until) })
	b.storing.Unlock()
	// Deletions wait for the lock, so it is given up between files.
	for _, file := range due {
		b.storing.Lock()
		if file = b.index[file.ID]; file != nil && ctx.Err() == nil && b.Gate(file.Rule) == nil {
			err = cmp.Or(err, b.expire(ctx, []*binned{file}))
		}
		b.storing.Unlock()
	}
	return b.about(err)
}

func (b *Bin) expire(ctx context.Context, files []*binned) error {
	for _, file := range files {
		if err := b.drop(ctx, file, func(ctx context.Context, part deletion.Object) error {
			_, err := b.Deleter.Delete(ctx, deletion.Request{Target: part, Gate: func() *deletion.Hold { return b.Gate(file.Rule) }})
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bin) drop(ctx context.Context, file *binned, remove func(context.Context, deletion.Object) error) error {
	for _, part := range file.parts {
		if err := remove(ctx, part); err != nil && !kube.IsGone(err, part.Resource, part.Key.Name) {
			b.indexedAt = time.Time{}
			// The cause is only named: a conflict or a withdrawal here says nothing of the object that needs the room.
			return fmt.Errorf("cannot remove Secret %s: %s", part.Key.Name, kube.WithHint(err).Error())
		}
	}
	delete(b.index, file.ID)
	b.bytes.Add(-file.Bytes)
	return nil
}

// withdraw takes one record of a batch back, and removes the file with the last.
func (b *Bin) withdraw(ctx context.Context, from *batch, record int) error {
	b.storing.Lock()
	defer b.storing.Unlock()
	file := b.index[from.id]
	if from.withdrawn++; file == nil {
		return nil
	}
	if from.alone || from.withdrawn == from.records {
		return b.about(b.drop(ctx, file, b.Deleter.Discard))
	}
	var stored metav1.PartialObjectMetadata
	key := kube.Key{Namespace: b.Namespace, Name: partName(file.ID, 0)}
	patch := map[string]metav1.ObjectMeta{"metadata": {Annotations: map[string]string{fmt.Sprint(withdrawnKey, record): "true"}}}
	if err := b.Cluster.Client.Patch(ctx, kinds.Secrets, key, patch, &stored); err != nil {
		return b.about(err)
	}
	file.parts[0].ResourceVersion = stored.ResourceVersion // Lists are by name, so this is the first part.
	return nil
}
