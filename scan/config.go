package scan

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
)

// awaitApproval is for a rule whose backlog the default brake would let go unasked, if that is small.
const awaitApproval = "maxNewlyOverdue: 0"

const header = `# What is overdue now waits for your approval (maxNewlyOverdue: 0), except a finished run with a TTL of its own.
#   1. tidemark plan --config.file=THIS_FILE   shows each object, and when it would go
#   2. install Tidemark with this file         see docs/install.md
#   3. tidemark status                         shows the rules that wait
#   4. tidemark approve --all                  lists what will go, and lets it go
`

const footer = `# notifyBefore warns with an Event, which few people read. To reach the owners, name your Alertmanager:
# alertmanager: {urls: ["http://alertmanager-operated.monitoring:9093"]}
# Watches etcd's size. Give its quota, as in {limit: 8Gi}, for a forecast and to name a writer that would fill it.
storage: {}
`

// rules groups the findings that have a rule by that rule. Those for other tools' keys come last:
// they match their whole kind, and would hide any rule after them.
func (r *Report) rules() (rules [][]*Finding) {
	findings := slices.DeleteFunc(slices.Clone(r.Findings), func(f *Finding) bool { return f.Rule == nil })
	slices.SortStableFunc(findings, func(a, b *Finding) int { return cmp.Compare(min(1, len(a.Tools)), min(1, len(b.Tools))) })
	for _, f := range findings {
		if i := slices.IndexFunc(rules, func(rule []*Finding) bool { return rule[0].ID == f.ID }); i >= 0 {
			rules[i] = append(rules[i], f)
		} else {
			rules = append(rules, []*Finding{f})
		}
	}
	return rules
}

// WriteConfig prints a config that can be installed as it is, with a rule for each finding that one would help.
func (r *Report) WriteConfig(w io.Writer) error {
	var text strings.Builder
	write := func(prefix string, lines ...string) {
		for _, line := range lines {
			text.WriteString(prefix + plan.Printable(line) + "\n") // A name from the cluster must not end a comment.
		}
	}
	write("# ", "Suggested by `tidemark scan` at "+r.At.Format(time.RFC3339)+".")
	text.WriteString(header)
	write("# ", r.notes()...)
	var tools []config.Tool
	for _, f := range r.Findings {
		tools = union(tools, f.Tools)
	}
	if len(tools) > 0 {
		write("compat: ", strings.ReplaceAll(fmt.Sprint(tools), " ", ", "))
	}

	write("", "ttl:")
	rules := r.rules()
	if rules == nil {
		write("  # ", "A rule to start from. It matches nothing that the scan found.")
		write("  ", r.ruleLines(&Finding{ID: "finished-jobs", Rule: []string{"preset: job", "after: 7d"}, dryRun: true})...)
	}
	for _, findings := range rules {
		for _, f := range findings {
			write("  # ", f.comments()...)
		}
		write("  ", r.ruleLines(findings[0])...)
	}
	for _, f := range r.Bulk {
		if write("  # ", f.comments()...); f.Rule != nil {
			write("  # ", r.ruleLines(f)...)
		}
	}
	_, err := io.WriteString(w, text.String()+footer)
	return err
}

func (f *Finding) comments() []string {
	lines := []string{fmt.Sprintf("%s: %s; %s.", f.Title, count(f.Objects, f.Partial), strings.Join(f.notes(), "; "))}
	if f.Caution != "" {
		lines = append(lines, f.Caution)
	}
	if f.GitOps > 0 {
		lines = append(lines, "GitOps would bring back those like "+f.GitOpsExample+": take them out of Git, or label them "+kube.KeepKey+"=true.")
	}
	return lines
}

// ruleLines completes a rule, as an item of a list.
func (r *Report) ruleLines(f *Finding) []string {
	lines := []string{"- name: " + f.ID}
	for _, line := range f.Rule {
		lines = append(lines, "  "+line)
	}
	if r.Namespace != "" {
		lines = append(lines, fmt.Sprintf("  namespaces: [%q]", r.Namespace))
	}
	if f.dryRun {
		lines = append(lines, "  dryRun: true")
	}
	return lines
}
