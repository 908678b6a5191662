package restore

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
)

// Report tells a person of each result.
type Report struct {
	manifests, lines io.Writer
	printOnly, named bool

	counts map[Outcome]int
	// locked is the first failure for want of the right identity. It is told once, since it is usually that of all.
	locked   error
	writeErr error
}

// NewReport writes nothing but manifests to stdout if printOnly is set. With named, one object was asked for by name.
func NewReport(stdout, stderr io.Writer, printOnly, named bool) *Report {
	r := &Report{manifests: stdout, lines: stdout, printOnly: printOnly, named: named, counts: map[Outcome]int{}}
	if printOnly {
		r.lines = stderr
	}
	return r
}

// Add tells of one result.
func (r *Report) Add(result Result) {
	r.counts[result.Outcome]++
	subject, notes := result.Subject(), strings.Join(result.Notes, "; ")
	switch result.Outcome {
	case Restored:
		if r.printOnly {
			r.print(result)
		}
		if !r.printOnly {
			r.say("%s", strings.TrimSuffix("Restored "+subject+": "+notes, ": "))
		} else if notes != "" {
			r.say("%s: %s", subject, notes)
		}
	case Exists:
		r.say("Left %s alone: it exists", subject)
	case RunsAgain:
		// Among other manifests it would be piped to kubectl unread.
		if r.printOnly && (!r.named || result.WithNamespace) {
			r.say("Left out %s, since creating it may run it again; name it to get its manifest", subject)
			return
		}
		r.say("Did not create %s, since that may run it again. If it should, create it from this manifest:", subject)
		r.print(result)
	case Redacted:
		r.say("Did not restore %s: without archive.recipients its data was never stored. Create it anew", subject)
	case Waiting:
		r.say("Waiting until the old %s is gone", subject)
	case Failed:
		if errors.Is(result.Err, archive.ErrNoIdentity) || errors.Is(result.Err, archive.ErrWrongIdentity) {
			r.locked = cmp.Or(r.locked, result.Err)
		} else {
			r.say("Cannot restore %s: %v", subject, result.Err)
		}
	case Regenerated:
	}
}

func (r *Report) say(format string, args ...any) {
	fmt.Fprintln(r.lines, plan.Printable(fmt.Sprintf(format, args...)))
}

func (r *Report) print(result Result) {
	text, err := yaml.Marshal(result.Manifest.Object)
	if err == nil {
		_, err = fmt.Fprintf(r.manifests, "---\n%s", text)
	}
	if !r.printOnly { // Lines follow.
		fmt.Fprintln(r.manifests, "...")
	}
	r.writeErr = cmp.Or(r.writeErr, err)
}

// Finish sums up. It returns an error if anything failed, or if nothing came back.
func (r *Report) Finish() error {
	if n := r.counts[Regenerated]; n > 0 {
		r.say("Objects left to their controllers to make again: %d", n)
	}
	if n := r.counts[Restored]; n > 0 {
		verb := "restored"
		if r.printOnly {
			verb = "printed"
		}
		r.say("Objects %s: %d. Each has the label %s=true, so no rule deletes it again; `kubectl label KIND NAME %[3]s-` hands one back to the rules",
			verb, n, kube.KeepKey)
	}
	switch failed := r.counts[Failed]; {
	case r.locked != nil:
		return fmt.Errorf("objects that could not be restored: %d; %w", failed, r.locked)
	case failed > 0:
		return fmt.Errorf("objects that could not be restored: %d; it is safe to run this again", failed)
	case r.counts[Restored] == 0 && (!r.printOnly || r.counts[RunsAgain] == 0):
		return errors.New("nothing was restored")
	}
	return r.writeErr
}
