package state

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

const maxEdits = 2000

// editTimes are in microseconds since 1970, by a digest of the object, since others may read the state.
type editTimes map[string]int64

func (e editTimes) with(more editTimes) editTimes {
	all := maps.Clone(more)
	for object, at := range e {
		all[object] = max(all[object], at)
	}
	if len(all) > maxEdits {
		dropped := slices.Sorted(maps.Values(all))[len(all)-maxEdits-1]
		maps.DeleteFunc(all, func(_ string, at int64) bool { return at <= dropped })
	}
	return all
}

// Edits keeps for the next process when objects of one kind were made overdue by an edit that managedFields do not date.
type Edits struct {
	Control       *Control
	Cluster, Kind string
}

func (e Edits) digest(key kube.Key) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, e.Cluster, e.Kind, key.Workspace, key.Namespace, key.Name)))
}

func (e Edits) Note(key kube.Key, at time.Time) {
	c := e.Control
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.edits[e.digest(key)] = at.UnixMicro(); len(c.edits) > 2*maxEdits {
		c.edits = editTimes{}.with(c.edits)
	}
	c.notify()
}

// At is the stored time of an object's edit, or the start of 1970.
func (e Edits) At(key kube.Key) time.Time {
	e.Control.mu.Lock()
	defer e.Control.mu.Unlock()
	return time.UnixMicro(e.Control.read.Edits[e.digest(key)])
}
