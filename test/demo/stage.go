package main

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/term"

	"github.com/tidemark/tidemark/test/rig"
)

// stage is what scenes act on, and how they talk to the audience.
type stage struct {
	rig.T
	cluster *rig.Cluster
	daemon  *rig.Daemon // nil while scenes prepare

	flags    []string
	sections map[string]string
	order    []string // of sections
	offers   map[string]string
}

func (s *stage) perform(step func(*stage)) {
	if step != nil {
		step(s)
	}
}

// configure appends unindented YAML list items to a section of the daemon's config.
func (s *stage) configure(section, items string) {
	if !slices.Contains(s.order, section) {
		s.order = append(s.order, section)
	}
	s.sections[section] += indent(items, "  ")
}

func (s *stage) config() string {
	var text strings.Builder
	for _, section := range s.order {
		text.WriteString(section + ":\n" + s.sections[section])
	}
	return text.String()
}

// namespace creates a namespace with a name fit to show.
func (s *stage) namespace(name string) string {
	return s.cluster.ApplyObject(rig.Ref("v1", "Namespace", "", name)).GetName()
}

func (s *stage) heading(title string) { fmt.Printf("\n%s\n", styled(bold, "== "+title)) }

// say narrates.
func (s *stage) say(format string, args ...any) { fmt.Printf("\n%s\n", fmt.Sprintf(format, args...)) }

// show prints output or a file.
func (s *stage) show(text string) { fmt.Print(indent(text, "    ")) }

func (s *stage) prompt(command string) { fmt.Printf("\n  %s\n", styled(cyan, "$ "+command)) }

// offer prints something that the audience can use while the demo holds.
func (s *stage) offer(label, value string) {
	s.offers[label] = value
	fmt.Printf("  %-11s %s\n", label, value)
}

// kubectl shows a command and its output. The caller decides whether it had to succeed.
func (s *stage) kubectl(args ...string) rig.Result {
	s.prompt("kubectl " + strings.Join(args, " "))
	result := s.cluster.Kubectl(args...)
	s.show(result.Output())
	return result
}

// tidemark shows a command, run with the daemon's config, and returns its output.
func (s *stage) tidemark(args ...string) string {
	s.prompt("tidemark " + strings.Join(args, " ") + " --config.file=tidemark.yaml")
	output := s.cluster.Tidemark(s.config(), args...).OK()
	s.show(output)
	return output
}

// metrics shows the series whose names start with one of the prefixes.
func (s *stage) metrics(prefixes ...string) {
	s.prompt(fmt.Sprintf("curl -s %s/metrics | grep -E '^(%s)'", s.daemon.URL, strings.Join(prefixes, "|")))
	_, body := s.daemon.Get("/metrics")
	for line := range strings.Lines(body) {
		if slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(line, prefix) }) {
			s.show(line)
		}
	}
}

func indent(text, by string) string {
	return by + strings.ReplaceAll(strings.Trim(text, "\n"), "\n", "\n"+by) + "\n"
}

const bold, cyan = "1", "36"

func styled(style, text string) string {
	if os.Getenv("NO_COLOR") != "" || !term.IsTerminal(int(os.Stdout.Fd())) {
		return text
	}
	return "\x1b[" + style + "m" + text + "\x1b[0m"
}
