package archive

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/tidemark/tidemark/internal/kube"
)

// allocated is how many bytes a function takes from the heap.
func allocated(run func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

func TestARecordGrowsNoFasterThanItsObject(t *testing.T) {
	h := Header{APIVersion: "example.org/v1", Kind: "Doll", Resource: "dolls", Name: "n", UID: "u"}
	nested := func(depth int) []byte {
		return []byte(strings.Repeat(`{"a":`, depth-1) + "{}" + strings.Repeat("}", depth-1))
	}
	var (
		file []byte
		err  error
	)
	used := allocated(func() { file, err = encode(h, nested(5000), nil) })
	must(t, err)
	if len(file) > 31_000 || used > 16<<20 {
		t.Errorf("an object of 30 KB made a record of %d bytes, and took %d", len(file), used)
	}
	_, err = decode(bytes.NewReader(file))
	must(t, err)
	if _, err := encode(h, nested(10_000), nil); err == nil {
		t.Error("a record that cannot be read was made")
	}
}

func TestOversizedFilesAreRefusedUnread(t *testing.T) {
	a := newArchive(t)
	for i := range 20 {
		key, _ := storeSecret(t, a, fmt.Sprint("large", i), noon)
		must(t, os.Truncate(a.Locate(key), 2*maxRecordBytes))
	}
	var skipped string
	if used := allocated(func() { _, skipped = find(t, a, Filter{}) }); used > 8<<20 || strings.Count(skipped, "larger than") != 20 {
		t.Errorf("took %d bytes, and skipped %s", used, skipped)
	}
}

// largeStream is a file that does not tell its size. It counts those of its like that are read past the usual size.
type largeStream struct {
	sent int
	open *atomic.Int32
}

var errSideBySide = errors.New("two large files are in memory")

func (s *largeStream) Read(p []byte) (int, error) {
	runtime.Gosched()
	if s.sent == usualRecordBytes && s.open.Add(1) > 1 {
		return 0, errSideBySide
	}
	if s.sent > 2*usualRecordBytes {
		s.open.Add(-1)
		return 0, io.EOF
	}
	s.sent += len(p)
	return len(p), nil
}

func TestLargeFilesOfUnknownSizeAreReadOneAtATime(t *testing.T) {
	var (
		open    atomic.Int32
		readers sync.WaitGroup
	)
	for range maxReads {
		readers.Go(func() {
			if _, err := decode(&largeStream{open: &open}); errors.Is(err, errSideBySide) {
				t.Error(err)
			}
		})
	}
	readers.Wait()
}

func TestAnObjectOfManySmallMapsIsRecordedWithoutBuildingThem(t *testing.T) {
	text := `{"metadata":{"name":"n"},"spec":[` + strings.Repeat(`{"a":0},`, 125_000) + `{}]}`
	object, err := kube.ParseObject([]byte(text))
	must(t, err)
	a := &attempt{archive: &Archive{}}
	used := allocated(func() { _, err = a.file("key", Header{}, object) })
	if must(t, err); used > 15*uint64(len(text)) {
		t.Errorf("an object of %d bytes took %d", len(text), used)
	}
}
