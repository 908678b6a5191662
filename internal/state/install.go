package state

import (
	"cmp"
	"maps"
	"slices"

	"github.com/tidemark/tidemark/internal/brake"
)

// Installed is what the state needs to know of a process's config.
type Installed struct {
	// Names are those of all its rules, and Public is the part of it that anyone may read.
	Names  []string
	Public string
	Brakes map[string]brake.Rule
}

// maxRulesBytes leaves half of a ConfigMap for halts and pauses.
const maxRulesBytes = 512 << 10

// install brings the state in line with a config. Pauses and halts follow a rule that was renamed.
func (s *State) install(in Installed) *State {
	gone := func(name string) bool {
		_, exists := in.Brakes[name]
		return !exists && slices.Contains(s.Names, name)
	}
	s.upgrade(in)
	var pauses []Pause
	// Where only `once` runs, there are no names but those that it has accepted.
	known := slices.AppendSeq(slices.Clone(s.Names), maps.Keys(s.Accepted))
	for _, p := range s.Pauses {
		pauses = append(pauses, in.successors(p, known)...)
	}
	s.Pauses, s.Halts = pauses, in.follow(s.Halts)
	maps.DeleteFunc(s.Accepted, func(name, _ string) bool { return gone(name) })
	maps.DeleteFunc(s.Terms, func(name string, _ brake.Terms) bool { return gone(name) })
	if s.Names, s.Rules = in.Names, in.Public; len(s.Rules) > maxRulesBytes {
		s.Rules = ""
	}
	return s
}

// upgrade accepts the externals of a state of release 78e6da4, which stored only their names.
func (s *State) upgrade(in Installed) *State {
	for _, name := range s.Names {
		if r := in.Brakes[name]; r.External && s.Terms == nil {
			s.Accepted[name] = r.Version
		}
	}
	return s
}

// successors returns what becomes of a pause. If its rule is gone, it passes to a new one that is written the same.
// Failing that, any new rule for that API group may be the same one.
func (in Installed) successors(p Pause, oldNames []string) (pauses []Pause) {
	if r, exists := in.Brakes[p.Rule]; exists {
		p.Digest, p.Group = r.Digest, &r.Group
		return []Pause{p}
	}
	for _, name := range in.Names {
		r, next := in.Brakes[name], p
		if p.Rule == "" || len(oldNames) == 0 || slices.Contains(oldNames, name) || *cmp.Or(p.Group, &r.Group) != r.Group {
			continue
		}
		if next.Rule, next.Digest, next.Group, next.Was = name, r.Digest, &r.Group, cmp.Or(p.Was, p.Rule); r.Digest == p.Digest {
			return []Pause{next}
		}
		pauses = append(pauses, next)
	}
	if pauses == nil {
		return []Pause{p}
	}
	return pauses
}

// follow gives the halt of a rule that is gone to one that is written the same, or else drops it.
func (in Installed) follow(halts []Halt) (followed []Halt) {
	for _, h := range halts {
		if _, exists := in.Brakes[h.Rule]; !exists && !h.OfTenant() {
			i := slices.IndexFunc(in.Names, func(name string) bool { return in.Brakes[name].Digest == h.Digest })
			if i < 0 || h.Approved {
				continue
			}
			h.Rule = in.Names[i]
		}
		followed = append(followed, h)
	}
	return followed
}
