package archive

import (
	"maps"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/state"
)

// failureMemory is far longer than a rule waits between two attempts.
const failureMemory = time.Hour

// Recorder archives the deletions of a process, in the archive of whichever config is in force.
type Recorder struct {
	spec func() *config.Archive

	mu       sync.Mutex
	opened   *config.Archive
	archive  *Archive
	writes   map[state.ID]Writes
	failures map[types.UID]failure
	sweptAt  time.Time
}

// failure is what the attempts at one object leave for the next.
type failure struct {
	at time.Time
	// pause keeps a large Namespace from being written again at once.
	pause *deletion.Hold
	// unanswered is one whose DELETE may have landed. The next replaces its records, or a DELETE that keeps failing would fill the archive.
	unanswered *attempt
}

// Writes counts the deletions whose record was stored, and those whose record could not be.
type Writes struct{ Stored, Failed uint64 }

// NewRecorder takes a function that returns nil while the config has no archive.
func NewRecorder(spec func() *config.Archive) *Recorder {
	return &Recorder{spec: spec, writes: map[state.ID]Writes{}, failures: map[types.UID]failure{}}
}

func (r *Recorder) Writes() map[state.ID]Writes {
	r.mu.Lock()
	defer r.mu.Unlock()
	return maps.Clone(r.writes)
}

// On reports whether there is an archive. A nil recorder has none.
func (r *Recorder) On() bool { return r != nil && r.spec() != nil }

// Archive is nil if there is none.
func (r *Recorder) Archive() (*Archive, error) {
	spec := r.spec()
	if spec == nil {
		return nil, nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if spec != r.opened {
		opened, err := Open(spec)
		if err != nil {
			return nil, err
		}
		r.opened, r.archive = spec, opened
	}
	return r.archive, nil
}

func (r *Recorder) count(rule state.ID, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	writes := r.writes[rule]
	if err == nil {
		writes.Stored++
	} else {
		writes.Failed++
	}
	r.writes[rule] = writes
}

func (r *Recorder) failureOf(uid types.UID) failure {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.failures[uid]
}

// remember replaces an object's failure, and now and then forgets the objects that are no longer tried.
func (r *Recorder) remember(uid types.UID, f failure) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if f.at.Sub(r.sweptAt) > time.Minute {
		r.sweptAt = f.at
		maps.DeleteFunc(r.failures, func(_ types.UID, old failure) bool { return f.at.Sub(old.at) > failureMemory })
	}
	if delete(r.failures, uid); f.pause != nil || f.unanswered != nil {
		r.failures[uid] = f
	}
}
