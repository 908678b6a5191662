package state

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Commands writes the command lines that logs, errors and the page print, so that they work as printed.
type Commands struct {
	// StateFlags lead to the process's state, and ConfigFlags to its rules.
	StateFlags, ConfigFlags []string
	// OnceFlags say where `once` deletes.
	OnceFlags []string
	// OnNode is true for a process with --node, which cannot store its halts.
	OnNode bool
}

// Approve ends a rule's halt.
func (c Commands) Approve(id ID) string {
	if id.Cluster != "" {
		return c.line("approve", id.Rule, "--cluster="+id.Cluster)
	}
	return c.line("approve", id.Rule)
}

func (c Commands) Resume(p Pause) string {
	if p.Rule != "" {
		return c.line("resume", "--rule", p.Rule)
	}
	return c.line("resume")
}

// Force runs a rule once, past its brake.
func (c Commands) Force(rule string) string {
	return c.line(slices.Concat([]string{"once", "--rule", rule, "--force"}, c.OnceFlags, c.ConfigFlags)...)
}

func (c Commands) History(kind, namespace, name string) string {
	words := []string{"history", kind + "/" + name}
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return c.line(append(words, c.ConfigFlags...)...)
}

func (c Commands) Plan() string   { return c.line(append([]string{"plan"}, c.ConfigFlags...)...) }
func (c Commands) Status() string { return c.line("status") }

func (c Commands) line(words ...string) string {
	return "tidemark " + ShellWords(slices.Concat(words, c.StateFlags)...)
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

// ShellWords joins words so that a shell reads each as it is.
func ShellWords(words ...string) string {
	words = slices.Clone(words)
	for i, word := range words {
		if !plainWord.MatchString(word) {
			words[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " ")
}

// Stops is all that keeps a process from deleting, at one moment.
type Stops struct {
	// Available is false if the state cannot be used, and Problem then says why.
	Available bool          `json:"available"`
	Problem   string        `json:"problem,omitempty"`
	Pauses    []PauseStatus `json:"pauses"`
	Halts     []HaltStatus  `json:"halts"`
}

type PauseStatus struct {
	Pause
	Fix string `json:"cure"`
}

type HaltStatus struct {
	Halt
	Fix string `json:"cure"`
}

func (s Stops) Paused(rule string) bool {
	return slices.ContainsFunc(s.Pauses, func(p PauseStatus) bool { return p.Rule == "" || p.Rule == rule })
}

// Snapshot makes no request. Its halts are those of the rules that this process runs.
func (c *Control) Snapshot() Stops {
	halts := c.gather().halts
	c.mu.Lock()
	defer c.mu.Unlock()
	s := Stops{Available: c.cache != nil, Pauses: []PauseStatus{}, Halts: []HaltStatus{}}
	if problem := cmp.Or(c.unknown, c.unwritten); problem != nil {
		s.Available, s.Problem = false, problem.Error()
	} else if !s.Available {
		s.Problem = "there is no cluster to hold the state; give --kubeconfig"
	}
	for _, p := range c.view.PausesAt(time.Now()) {
		s.Pauses = append(s.Pauses, PauseStatus{p, c.Resume(p)})
	}
	for g := range c.guards {
		if halt, stands := halts[g.id]; stands && g.reported != nil {
			s.Halts = append(s.Halts, HaltStatus{halt, g.fix()})
			delete(halts, g.id)
		}
	}
	slices.SortFunc(s.Halts, func(a, b HaltStatus) int { return a.Compare(b.ID) })
	return s
}
