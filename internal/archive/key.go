package archive

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"path"
	"regexp"
	"strings"
	"time"
)

const (
	dayLayout   = "2006-01-02"
	clockLayout = "150405"
	extension   = ".json"
	// noNamespace is the folder of cluster-scoped objects. No namespace can have its name.
	noNamespace = "_cluster"
	// maxPartBytes keeps a file's name within the 255 bytes that file systems allow.
	maxPartBytes = 100
)

var (
	unsafeInPath = regexp.MustCompile(`^\.|[^A-Za-z0-9.-]`)
	// ownKey matches what the archive writes: a record, one in a Namespace's folder, or either while it is being written.
	ownKey = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)/[\w.-]+/(\d{6})_[\w.-]+_[A-Z2-7]{10}(/[\w.-]+_[A-Z2-7]{10})?\.json(\.partial)?$`)
)

// part is a name as it appears in a path. That need not be exact: the record has the name, and the path has a random part.
func part(name string) string {
	safe := unsafeInPath.ReplaceAllString(name, "-")
	return safe[:min(len(safe), maxPartBytes)]
}

// fileName is another at each call, so that no two attempts, of one process or of two, share a file.
func fileName(h *Header) string {
	return fmt.Sprintf("%s_%s_%s%s", part(h.Kind), part(h.Name), rand.Text()[:10], extension)
}

func newKey(h *Header) string {
	return path.Join(h.Time.Format(dayLayout), cmp.Or(part(h.Namespace), noNamespace), h.Time.Format(clockLayout)+"_"+fileName(h))
}

// folderOf is where the contents of a Namespace are, given the key of its record.
func folderOf(key string) string { return strings.TrimSuffix(key, extension) }

// timeOf returns the time of a deletion, in whole seconds. It reports false for a path that the archive did not make.
func timeOf(key string) (time.Time, bool) {
	match := ownKey.FindStringSubmatch(key)
	if match == nil {
		return time.Time{}, false
	}
	at, err := time.Parse(dayLayout+clockLayout, match[1]+match[2])
	return at, err == nil
}

// isContent reports whether a record is in a Namespace's folder.
func isContent(key string) bool { return strings.Count(key, "/") == 3 }
