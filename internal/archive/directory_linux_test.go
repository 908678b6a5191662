package archive

import (
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestAWriteThatIsCutOffLeavesNoFile(t *testing.T) {
	a := newArchive(t)
	var limit syscall.Rlimit
	must(t, syscall.Getrlimit(syscall.RLIMIT_FSIZE, &limit))
	// As on a disk that fills up, a part of the file is written.
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &syscall.Rlimit{Cur: 1 << 20, Max: limit.Max}))
	err := a.put(t.Context(), "day/record.json", make([]byte, 2<<20))
	must(t, syscall.Setrlimit(syscall.RLIMIT_FSIZE, &limit))
	if left, _ := os.ReadDir(a.Locate("day")); err == nil || len(left) > 0 {
		t.Errorf("got %v, and the files %v", err, left)
	}
}

func TestAFullDiskIsToldWithItsCure(t *testing.T) {
	if err := withHint(os.WriteFile("/dev/full", []byte("x"), 0)); !strings.HasSuffix(err.Error(), "no space left on device; enlarge the volume, or shorten archive.keep") {
		t.Error(err)
	}
}
