package restore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/state"
)

const (
	progressInterval = 2 * time.Second
	// maxYAMLDepth is where a manifest is printed on one line: indented, it grows with the square of its depth.
	maxYAMLDepth = 100
)

// tally is what has been told so far.
type tally struct {
	// saying is held for a line, since Namespaces wait side by side.
	saying sync.Mutex

	counts                   [redacted + 1]int
	told, incomplete, failed int
	regenerated              plan.Contents
	// kept counts the objects that were marked to keep, and handBack is the command that takes the mark off the first.
	kept       int
	handBack   string
	progressAt time.Time
	// locked is the first failure for want of the right identity. It is told once, since it is usually that of all.
	locked, writeErr error
}

func (r *Restorer) tell(t *task) {
	r.told++
	subject, notes := t.Subject(), strings.Join(t.notes, "; ")
	switch {
	case errors.Is(t.err, archive.ErrNoIdentity) || errors.Is(t.err, archive.ErrWrongIdentity):
		r.locked = cmp.Or(r.locked, t.err)
	case t.err != nil:
		r.say("Cannot restore %s: %v", subject, t.err)
	case t.outcome == regenerated:
		r.regenerated.Objects[t.Kind]++
		return
	case t.outcome == exists:
		r.say("Left %s alone: %s", subject, cmp.Or(notes, "it exists"))
	case t.outcome == redacted:
		r.say("Did not restore %s: without archive.recipients its data was never stored. Create it anew", subject)
	case t.outcome == runsAgain && r.PrepareOnly && (!r.Named || r.told > 1): // Among other manifests it would be piped to kubectl unread.
		r.say("Left out %s, since creating it may run it again; name it to get its manifest", subject)
	case t.outcome == runsAgain:
		r.say("Did not create %s, since that may run it again. If it should, create it from this manifest:", subject)
		r.print(t.Object)
	case r.PrepareOnly:
		if r.print(t.Object); notes != "" {
			r.say("%s: %s", subject, notes)
		}
	case t.incomplete:
		r.say("Restored %s in part: %s", subject, notes)
	default:
		r.say("%s", strings.TrimSuffix("Restored "+subject+": "+notes, ": "))
	}
	if t.err != nil {
		r.failed++
		return
	}
	r.counts[t.outcome]++
	if t.incomplete || t.outcome == redacted || t.outcome == runsAgain {
		r.incomplete++
	}
	if t.kept && t.outcome == restored {
		r.kept, r.handBack = r.kept+1, cmp.Or(r.handBack, handBack(t.Entry))
	}
}

// progress says now and then how far a long restore has come.
func (r *Restorer) progress(left int) {
	if left > 0 && time.Since(r.progressAt) >= progressInterval {
		r.progressAt = time.Now()
		fmt.Fprintf(r.Stderr, "Progress: %d objects done, %d to go\n", r.told, left)
	}
}

func (r *Restorer) say(format string, args ...any) {
	r.saying.Lock()
	defer r.saying.Unlock()
	lines := r.Stdout
	if r.PrepareOnly {
		lines = r.Stderr
	}
	fmt.Fprintln(lines, plan.Printable(fmt.Sprintf(format, args...)))
}

func (r *Restorer) print(manifest map[string]any) {
	text, err := json.Marshal(manifest)
	if text = append(text, '\n'); err == nil && depth(manifest) <= maxYAMLDepth {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = fmt.Fprintf(r.Stdout, "---\n%s", text)
	}
	if !r.PrepareOnly { // Lines follow.
		fmt.Fprintln(r.Stdout, "...")
	}
	r.writeErr = cmp.Or(r.writeErr, err)
}

// depth is how deeply a JSON value is nested.
func depth(value any) (deepest int) {
	items, _ := value.([]any)
	if mapping, ok := value.(map[string]any); ok {
		items = slices.Collect(maps.Values(mapping))
	}
	for _, item := range items {
		deepest = max(deepest, depth(item)+1)
	}
	return deepest
}

// sumUp returns an error if anything failed or is not as it was, or if nothing came back.
func (r *Restorer) sumUp() error {
	if len(r.regenerated.Objects) > 0 {
		r.say("Left to the cluster to make again: %s", r.regenerated.Summary())
	}
	if n := r.counts[restored]; n > 0 && r.PrepareOnly {
		r.say("Objects printed: %d", n)
	} else if n > 0 {
		r.say("Objects restored: %d", n)
	}
	if r.kept > 0 {
		r.say("Objects labelled %s=true, so that no rule takes them again: %d. To hand one back to the rules: %s",
			kube.KeepKey, r.kept, r.handBack)
	}
	switch {
	case r.locked != nil:
		return fmt.Errorf("objects that could not be restored: %d; %w", r.failed, r.locked)
	case r.failed > 0:
		return fmt.Errorf("objects that could not be restored: %d; it is safe to run this again", r.failed)
	case r.counts[restored] == 0 && (!r.PrepareOnly || r.counts[runsAgain] == 0):
		return errors.New("nothing was restored")
	case r.incomplete > 0 && !r.PrepareOnly:
		return fmt.Errorf("objects that are not as they were: %d; each is named above", r.incomplete)
	}
	return r.writeErr
}

// handBack is the command that takes the mark off an object.
func handBack(e archive.Entry) string {
	words := []string{"kubectl", "label", strings.TrimSuffix(e.Resource+"."+e.GroupKind().Group, ".") + "/" + e.Name}
	if e.Namespace != "" {
		words = append(words, "-n", e.Namespace)
	}
	return state.ShellWords(append(words, kube.KeepKey+"-")...)
}
