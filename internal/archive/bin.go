package archive

import (
	"archive/zip"
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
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

var (
	errBinFull     = errors.New("the bin is full; raise binSize, shorten undo, or set up an archive")
	errNoNamespace = errors.New("its namespace does not exist; create it, or name another with --namespace")
)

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

func partName(id string, part int) string { return fmt.Sprintf("tidemark-bin-%s-%d", id, part) }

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
	err = b.refresh(ctx)
	for _, file := range b.index {
		until = times.Latest(until, file.Until)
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
	err := b.Cluster.Client.Each(ctx, kinds.Secrets, query, func(o *kube.Object) {
		if note, unread := noteOf(o); unread == nil {
			if index[note.ID] == nil {
				index[note.ID], total = &binned{binNote: note}, total+note.Bytes
			}
			part := deletion.Object{Resource: kinds.Secrets, Key: o.Key, UID: o.UID, ResourceVersion: o.ResourceVersion}
			index[note.ID].parts = append(index[note.ID].parts, part)
		}
	})
	if err == nil {
		b.index, b.indexedAt = index, time.Now()
		b.bytes.Store(total)
	}
	return err
}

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
	for _, file := range dropped {
		if err := b.drop(ctx, file, b.Gate); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bin) Expire(ctx context.Context) error {
	b.storing.Lock()
	err, files := b.refresh(ctx), slices.Collect(maps.Keys(b.index))
	b.storing.Unlock()
	// Deletions wait for the lock, so it is given up between files.
	for _, id := range files {
		b.storing.Lock()
		if file := b.index[id]; file != nil && !b.Cluster.Now().Before(file.Until) && ctx.Err() == nil && b.Gate(file.Rule) == nil {
			err = cmp.Or(err, b.drop(ctx, file, b.Gate))
		}
		b.storing.Unlock()
	}
	return b.about(err)
}

// drop removes a file. The caller holds b.storing.
func (b *Bin) drop(ctx context.Context, file *binned, gate func(rule string) *deletion.Hold) error {
	for _, part := range file.parts {
		_, err := b.Deleter.Delete(ctx, deletion.Request{Target: part, Gate: func() *deletion.Hold { return gate(file.Rule) }})
		if err != nil && !kube.IsGone(err, part.Resource, part.Key.Name) {
			b.indexedAt = time.Time{}
			// The cause is only named: a conflict or a withdrawal here says nothing of the object that needs the room.
			return fmt.Errorf("cannot remove Secret %s: %s", part.Key.Name, kube.WithHint(err).Error())
		}
	}
	delete(b.index, file.ID)
	b.bytes.Add(-file.Bytes)
	return nil
}

// OpenBin reads the records in a namespace's bin. They stay compressed. Each Secret that it cannot use is passed to skipped.
func OpenBin(ctx context.Context, client *kube.Client, namespace string, skipped func(error)) (*Archive, error) {
	secrets, files := map[string]*corev1.Secret{}, map[string]binNote{}
	query := kube.Query{Namespace: namespace, LabelSelector: binKey, Content: true}
	if err := client.Each(ctx, kinds.Secrets, query, func(o *kube.Object) {
		note, err := noteOf(o)
		secrets[o.Name] = &corev1.Secret{}
		if err = errors.Join(err, o.Decode(secrets[o.Name])); err != nil {
			skipped(fmt.Errorf("secret %s: %w", o.Key, err))
		} else {
			files[note.ID] = note
		}
	}); err != nil {
		return nil, fmt.Errorf("cannot read the bin, which is the Secrets in namespace %s: %w", namespace, err)
	}
	all := &zip.Reader{}
	for _, note := range files {
		records, err := unzip(note, secrets)
		if all.File = append(all.File, records...); err != nil {
			skipped(fmt.Errorf("secret %s/%s: it is damaged: %w", namespace, partName(note.ID, 0), err))
		}
	}
	return &Archive{reader: tree{all, "bin:" + namespace}}, nil
}

// unzip joins the parts of a file, and returns the records that were not withdrawn.
func unzip(note binNote, secrets map[string]*corev1.Secret) (records []*zip.File, _ error) {
	var zipped []byte
	for i := range note.Parts {
		part := secrets[partName(note.ID, i)]
		if part == nil {
			return nil, fmt.Errorf("part %d of %d is missing", i+1, note.Parts)
		}
		zipped, part.Data = append(zipped, part.Data[binFile]...), nil
	}
	file, err := zip.NewReader(bytes.NewReader(zipped), int64(len(zipped)))
	if err != nil {
		return nil, err
	}
	for i, record := range file.File {
		if secrets[partName(note.ID, 0)].Annotations[fmt.Sprint(withdrawnKey, i)] == "" {
			records = append(records, record)
		}
	}
	return records, nil
}
