package restore

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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

// Report tells a person of each result.
type Report struct {
	manifests, lines, stderr io.Writer
	printOnly, named         bool
	// saying is held for a line, since Namespaces wait side by side.
	saying sync.Mutex

	counts map[Outcome]int
	// regenerated counts by kind.
	regenerated      map[string]int
	told, incomplete int
	// kept counts the objects that were marked to keep, and firstKept is one of them.
	kept       int
	firstKept  archive.Entry
	progressAt time.Time
	// locked is the first failure for want of the right identity. It is told once, since it is usually that of all.
	locked   error
	writeErr error
}

// NewReport writes nothing but manifests to stdout if printOnly is set. With named, one object was asked for by name.
func NewReport(stdout, stderr io.Writer, printOnly, named bool) *Report {
	r := &Report{
		manifests: stdout, lines: stdout, stderr: stderr, printOnly: printOnly, named: named,
		counts: map[Outcome]int{}, regenerated: map[string]int{}, progressAt: time.Now(),
	}
	if printOnly {
		r.lines = stderr
	}
	return r
}

// add tells of one result.
func (r *Report) add(result Result) {
	r.told++
	r.counts[result.Outcome]++
	subject, notes := result.Subject(), strings.Join(result.Notes, "; ")
	switch result.Outcome {
	case Restored:
		r.addRestored(result, notes)
	case Exists:
		r.say("Left %s alone: %s", subject, cmp.Or(notes, "it exists"))
	case Regenerated:
		r.regenerated[result.Kind]++
		return
	case RunsAgain:
		result.Incomplete = true
		// Among other manifests it would be piped to kubectl unread.
		if r.printOnly && (!r.named || r.told > 1) {
			r.say("Left out %s, since creating it may run it again; name it to get its manifest", subject)
			break
		}
		r.say("Did not create %s, since that may run it again. If it should, create it from this manifest:", subject)
		r.print(result)
	case Redacted:
		result.Incomplete = true
		r.say("Did not restore %s: without archive.recipients its data was never stored. Create it anew", subject)
	case Failed:
		if errors.Is(result.Err, archive.ErrNoIdentity) || errors.Is(result.Err, archive.ErrWrongIdentity) {
			r.locked = cmp.Or(r.locked, result.Err)
		} else {
			r.say("Cannot restore %s: %v", subject, result.Err)
		}
	}
	if result.Incomplete {
		r.incomplete++
	}
}

func (r *Report) addRestored(result Result, notes string) {
	if result.Kept {
		if r.kept++; r.kept == 1 {
			r.firstKept = result.Entry
		}
	}
	switch subject := result.Subject(); {
	case r.printOnly:
		if r.print(result); notes != "" {
			r.say("%s: %s", subject, notes)
		}
	case result.Incomplete:
		r.say("Restored %s in part: %s", subject, notes)
	default:
		r.say("%s", strings.TrimSuffix("Restored "+subject+": "+notes, ": "))
	}
}

// progress says now and then how far a long restore has come.
func (r *Report) progress(left int) {
	if left > 0 && time.Since(r.progressAt) >= progressInterval {
		r.progressAt = time.Now()
		fmt.Fprintf(r.stderr, "Progress: %d objects done, %d to go\n", r.told, left)
	}
}

func (r *Report) say(format string, args ...any) {
	r.saying.Lock()
	defer r.saying.Unlock()
	fmt.Fprintln(r.lines, plan.Printable(fmt.Sprintf(format, args...)))
}

func (r *Report) print(result Result) {
	text, err := json.Marshal(result.Manifest.Object)
	if text = append(text, '\n'); err == nil && depth(result.Manifest.Object) <= maxYAMLDepth {
		text, err = yaml.JSONToYAML(text)
	}
	if err == nil {
		_, err = fmt.Fprintf(r.manifests, "---\n%s", text)
	}
	if !r.printOnly { // Lines follow.
		fmt.Fprintln(r.manifests, "...")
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

// Finish sums up. It returns an error if anything failed or is not as it was, or if nothing came back.
func (r *Report) Finish() error {
	var byKind []string
	for _, kind := range slices.Sorted(maps.Keys(r.regenerated)) {
		byKind = append(byKind, fmt.Sprint(r.regenerated[kind], " ", kind))
	}
	if byKind != nil {
		r.say("Left to the cluster to make again: %s", strings.Join(byKind, ", "))
	}
	if n := r.counts[Restored]; n > 0 && r.printOnly {
		r.say("Objects printed: %d", n)
	} else if n > 0 {
		r.say("Objects restored: %d", n)
	}
	if r.kept > 0 {
		r.say("Objects labelled %s=true, so that no rule takes them again: %d. To hand one back to the rules: %s",
			kube.KeepKey, r.kept, handBack(r.firstKept))
	}
	switch failed := r.counts[Failed]; {
	case r.locked != nil:
		return fmt.Errorf("objects that could not be restored: %d; %w", failed, r.locked)
	case failed > 0:
		return fmt.Errorf("objects that could not be restored: %d; it is safe to run this again", failed)
	case r.counts[Restored] == 0 && (!r.printOnly || r.counts[RunsAgain] == 0):
		return errors.New("nothing was restored")
	case r.incomplete > 0 && !r.printOnly:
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
