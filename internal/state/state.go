// Package state keeps what must outlast a process in one ConfigMap: pauses, halts, and what the brake has
// accepted. Its Guard is the gate that says whether a rule may delete now.
package state

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
)

// stateVersion is the version of the stored format. Keys and fields may be added within it.
const stateVersion = "1"

// State is what must outlast a process. A State that others can see is never changed.
type State struct {
	Pauses []Pause
	Halts  []Halt
	// Accepted has, by name, the version in which each rule last passed the brake.
	Accepted map[string]string
	// Terms has, by name, what the approval of each rule's first deletion covers. It is nil in a state of release 78e6da4.
	Terms map[string]brake.Terms
	// Clusters are those on which they passed it. One that joins later is counted.
	Clusters []string
	// Names are those of all installed rules, and Rules is the part of their config that anyone may read.
	Names []string
	Rules string
	// Tenancies and Edits are replaced, never changed. LeftOut counts the namespaces for which Tenancies had no room.
	Tenancies Tenancies
	LeftOut   int
	Edits     editTimes
}

// documents are the keys of the ConfigMap that hold JSON.
func (s *State) documents() map[string]any {
	return map[string]any{
		"pauses": &s.Pauses, "halts": &s.Halts, "accepted": &s.Accepted, "terms": &s.Terms, "clusters": &s.Clusters,
		"expiryRules": &s.Tenancies, "expiryRulesLeftOut": &s.LeftOut, "edits": &s.Edits,
	}
}

// Pause stops the deletions of one rule, or of all.
type Pause struct {
	Rule string `json:"rule,omitempty"`
	// Since is zero for a pause that was set by hand, and Until for one without an end.
	Since  time.Time `json:"since,omitzero"`
	Until  time.Time `json:"until,omitzero"`
	Reason string    `json:"reason,omitempty"`
	// Digest and Group are the rule's, once a leader has noted them, and Was is its name before a rename.
	Digest string  `json:"digest,omitempty"`
	Group  *string `json:"group,omitempty"`
	Was    string  `json:"was,omitempty"`
}

func (p Pause) holds(now time.Time) bool { return p.Until.IsZero() || now.Before(p.Until) }

// total reports whether the pause is the one that the key `paused` turns on and off.
func (p Pause) total() bool { return p.Rule == "" && p.Until.IsZero() }

func (p Pause) String() string {
	text := "all rules are paused"
	if p.Rule != "" {
		text = "rule " + p.Rule + " is paused"
	}
	if p.Was != "" {
		text += " in place of " + p.Was
	}
	if !p.Since.IsZero() {
		text += " since " + p.Since.UTC().Format(time.RFC3339)
	}
	if !p.Until.IsZero() {
		text += " until " + p.Until.UTC().Format(time.RFC3339)
	}
	if p.Reason != "" {
		text += fmt.Sprintf(" (%q)", p.Reason)
	}
	return text
}

// Halt is a rule that its brake has stopped on one cluster. An ExpiryRule goes by NAMESPACE/NAME.
type Halt struct {
	ID
	// Digest is that of the rule as it was written when it halted.
	Digest string `json:"digest"`
	brake.Halt
	Approved bool `json:"approved,omitempty"`
	// Cause takes the place of the brake's own words, and Final says that no approval can end the halt.
	Cause string `json:"cause,omitempty"`
	Final bool   `json:"final,omitempty"`
}

func (h Halt) String() string { return cmp.Or(h.Cause, h.Halt.String()) }

func (h Halt) OfTenant() bool { return strings.Contains(h.Rule, "/") }

// Approves reports whether h is an approval of another halt. One that began later needs its own, unless only a first deletion waits.
func (h Halt) Approves(other Halt) bool {
	return h.Approved && h.ID == other.ID && h.Digest == other.Digest && (other.First() || !h.First() && !h.Since.Before(other.Since))
}

func (s *State) PausesAt(now time.Time) []Pause {
	return slices.DeleteFunc(slices.Clone(s.Pauses), func(p Pause) bool { return !p.holds(now) })
}

// Pause adds a pause, in place of those of the same rule that end no later. It never shortens someone else's.
func (s *State) Pause(p Pause) {
	s.Pauses = slices.DeleteFunc(s.Pauses, func(old Pause) bool {
		return old.Rule == p.Rule && (p.Until.IsZero() || !old.holds(p.Until))
	})
	s.Pauses = append(s.Pauses, p)
}

// Resume ends the pause of one rule, or for "" the pause of all.
func (s *State) Resume(rule string) {
	s.Pauses = slices.DeleteFunc(s.Pauses, func(p Pause) bool { return p.Rule == rule || rule != "" && p.Was == rule })
}

// Halt returns a rule's halt, approved or not.
func (s *State) Halt(id ID) (Halt, bool) {
	if i := slices.IndexFunc(s.Halts, func(h Halt) bool { return h.ID == id }); i >= 0 {
		return s.Halts[i], true
	}
	return Halt{}, false
}

func (s *State) Standing() []Halt {
	return slices.DeleteFunc(slices.Clone(s.Halts), func(h Halt) bool { return h.Approved })
}

// lacks reports whether a cluster has joined since the accepted rules passed their brakes.
func (s *State) lacks(cluster string) bool {
	return s.Clusters != nil && !slices.Contains(s.Clusters, cluster)
}

func (s *State) clone() *State {
	c := *s
	c.Pauses, c.Halts, c.Accepted, c.Terms = slices.Clone(s.Pauses), slices.Clone(s.Halts), map[string]string{}, maps.Clone(s.Terms)
	maps.Copy(c.Accepted, s.Accepted)
	return &c
}

// parseState reads a ConfigMap's data. One that was made by hand, with nothing but `paused`, will do.
func parseState(data map[string]string) (*State, error) {
	if version, given := data["version"]; given && version != stateVersion {
		return nil, fmt.Errorf("it has version %.20q, and this Tidemark reads version %s", version, stateVersion)
	}
	// Tidemark writes all keys at once, so a list that is missing beside the names may have had a halt or a pause in it.
	for _, key := range []string{"pauses", "halts"} {
		if _, written := data["names"]; written && !strings.HasPrefix(strings.TrimSpace(data[key]), "[") {
			return nil, fmt.Errorf("the key %s is missing, or is not a list; an empty one is []", key)
		}
	}
	s := &State{Names: strings.Fields(data["names"]), Rules: data["rules"]}
	for key, into := range s.documents() {
		if text, given := data[key]; given {
			if err := json.Unmarshal([]byte(text), into); err != nil {
				return nil, fmt.Errorf("the key %s cannot be read: %w", key, err)
			}
		}
	}
	if slices.ContainsFunc(s.Halts, func(h Halt) bool { return h.Rule == "" || h.Digest == "" || h.Since.IsZero() }) {
		return nil, errors.New("a halt lacks its rule, digest or time")
	}
	// Whoever writes anything but false wants it to stop.
	switch value := strings.ToLower(strings.TrimSpace(data["paused"])); {
	case value == "" || value == "false":
		s.Pauses = slices.DeleteFunc(s.Pauses, Pause.total)
	case !slices.ContainsFunc(s.Pauses, Pause.total):
		s.Pauses = append(s.Pauses, Pause{})
	}
	return s, nil
}

// over returns a ConfigMap's data with the state written over it. Keys of a later release stay.
func (s *State) over(old map[string]string) map[string]string {
	data := map[string]string{}
	maps.Copy(data, old)
	maps.Copy(data, map[string]string{
		"version": stateVersion, "paused": fmt.Sprint(slices.ContainsFunc(s.Pauses, Pause.total)),
		"names": strings.Join(s.Names, " "), "rules": s.Rules,
	})
	for key, value := range s.documents() {
		if data[key] = toJSON(value); data[key] == "null" || data[key] == "0" {
			delete(data, key)
		}
	}
	data["pauses"], data["halts"] = cmp.Or(data["pauses"], "[]"), cmp.Or(data["halts"], "[]")
	return data
}

func toJSON(value any) string {
	text, _ := json.Marshal(value) //nolint:errchkjson // These are strings, numbers and times of our own.
	return string(text)
}

// ID names a rule on a cluster. Rule names are unique across a config's sections.
type ID struct {
	Cluster string `json:"cluster,omitempty"`
	Rule    string `json:"rule"`
}

func (id ID) Compare(other ID) int {
	return cmp.Or(cmp.Compare(id.Cluster, other.Cluster), cmp.Compare(id.Rule, other.Rule))
}

func (s *State) SetHalt(halt Halt) {
	s.Halts = append(slices.DeleteFunc(s.Halts, func(h Halt) bool { return h.ID == halt.ID }), halt)
	slices.SortFunc(s.Halts, func(a, b Halt) int { return a.Compare(b.ID) })
}
