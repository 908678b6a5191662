package policy

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

const MatchedKey = "tidemark.dev/matched"

const ActivityKey = "tidemark.dev/activity"

const stampVersion = 1

// stamp records when a rule with `since: matched` began to match an object. It is a stored format.
type stamp struct {
	Version int       `json:"version"`
	Time    time.Time `json:"time"`
	Rule    string    `json:"rule"`
	// Tests is the rule's MatchDigest: time spent in one state says nothing about another.
	Tests string    `json:"tests"`
	UID   types.UID `json:"uid"`
}

func (r *Rule) NewStamp(uid types.UID, now Instant) string {
	text, _ := json.Marshal(stamp{stampVersion, now.Time(), r.Name, r.tests, uid}) //nolint:errchkjson // The time is the present.
	return string(text)
}

// stampOn returns the stamp that was made for this very object. A copy, a restored object, and a
// ReplicaSet that has its Deployment's annotations carry another's.
func stampOn(object *kube.Object) (s stamp, own bool) {
	text, present := object.Annotations[MatchedKey]
	return s, present && json.Unmarshal([]byte(text), &s) == nil && s.Version == stampVersion && s.UID == object.UID
}

// matchedAt is when the rule began to match, or zero if no stamp proves it.
func (r *Rule) matchedAt(object *kube.Object) time.Time {
	s, own := stampOn(object)
	if !own || s.Rule != r.Name || s.Tests != r.tests || s.Time.Before(r.stampsFrom) || s.Time.IsZero() {
		return time.Time{}
	}
	// `kubectl rollout undo` and an old manifest bring back a stamp that we had removed. The server then records another writer.
	ours := func(w kube.Write) bool { return w.Manager == kube.FieldManager && w.HasAnnotation(MatchedKey) }
	if writes := object.Writes(); len(writes) > 0 && !slices.ContainsFunc(writes, ours) {
		return time.Time{}
	}
	return times.Latest(s.Time, object.Created)
}

// Stamps reports whether this process writes the rule's stamps.
func (r *Rule) Stamps() bool { return r.Since.Matched && r.Active && !r.OnlyLogs }

// DistrustOldStamps is for the rules after a reload. Nobody has removed the stamps of a rule that
// was absent, in dry run or for another kind, so they say nothing about the time since.
func DistrustOldStamps(rules, before []*Rule, now time.Time) {
	for _, r := range rules {
		if !r.Stamps() || slices.Contains(before, r) {
			continue
		}
		r.stampsFrom = now.Truncate(time.Microsecond)
		if i := slices.IndexFunc(before, func(old *Rule) bool {
			return old.Name == r.Name && old.APIVersion.Group() == r.APIVersion.Group() && strings.EqualFold(old.Kind, r.Kind) && old.Stamps()
		}); i >= 0 {
			r.stampsFrom = before[i].stampsFrom
		}
	}
}

// StampedBy returns the rule whose stamp an object carries, if that is this process's to remove.
// The stamp of a rule that is not in the config may be another installation's.
func (p *Policy) StampedBy(object *kube.Object) *Rule {
	if s, own := stampOn(object); own {
		if i := slices.IndexFunc(p.Rules, func(r *Rule) bool { return r.Name == s.Rule && r.Stamps() }); i >= 0 {
			return p.Rules[i]
		}
	}
	return nil
}
