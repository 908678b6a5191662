package scan

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/tidemark/tidemark/internal/config"
)

// awaitApproval is for a rule whose backlog the default brake would let go unasked, if that is small.
const awaitApproval = "maxNewlyOverdue: 0"

const header = `# Nothing that is overdue now goes before you approve it: that is what maxNewlyOverdue: 0 is for.
#   1. tidemark plan --config.file=THIS_FILE   shows each object, and when it would go
#   2. install Tidemark with this file         see docs/install.md
#   3. tidemark status                         shows the rules that wait
#   4. tidemark approve --all                  lists what will go, and lets it go
`

const warnings = `# notifyBefore raises an Event, which few people read. To reach the owners, name your Alertmanager:
# alertmanager: {urls: ["http://alertmanager-operated.monitoring:9093"]}
`

const watch = `# Watches etcd's size. Give its quota, as in {limit: 8Gi}, for a forecast and to name a writer that would fill it.
storage: {}
`

// starter is the rule for a cluster without findings.
var starter = &Finding{ID: "finished-jobs", Rule: []string{"preset: job", "after: 7d"}, dryRun: true}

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
			text.WriteString(prefix + strings.Map(printable, line) + "\n")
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
		write("", "compat:")
	}
	for _, tool := range tools {
		write("  - ", string(tool))
	}

	rules := r.rules()
	if rules == nil {
		rules = [][]*Finding{{starter}}
	}
	write("", "ttl:")
	for _, findings := range rules {
		for _, f := range findings {
			write("  # ", f.comments()...)
		}
		write("  ", r.ruleLines(append([]string{"name: " + findings[0].ID}, findings[0].Rule...), findings[0].dryRun)...)
	}
	for _, b := range r.Bulk {
		write("  # ", fmt.Sprintf("%s hold %d%% of the bytes: %d objects, about %s.", b.Resource, b.Percent, b.Objects, size(b.Bytes)), b.Advice)
		if b.Rule != nil {
			write("  # ", r.ruleLines(b.Rule, true)...)
		}
	}
	if strings.Contains(text.String(), "  notifyBefore: ") {
		text.WriteString(warnings)
	}
	_, err := io.WriteString(w, text.String()+watch)
	return err
}

// printable keeps a name from the cluster from ending a comment. YAML has line breaks beyond ASCII's.
func printable(r rune) rune {
	if !unicode.IsPrint(r) {
		return '?'
	}
	return r
}

func (f *Finding) comments() []string {
	if f.Objects == 0 {
		return []string{"A rule to start from. It matches nothing that the scan found."}
	}
	summary := f.Title + ": " + count(f.Objects, f.Partial)
	if f.Bytes > 0 {
		summary += ", about " + size(f.Bytes)
	}
	if f.Storage != nil {
		summary += ", with " + f.Storage.String() + " of storage"
	}
	if f.Due != nil {
		summary += fmt.Sprintf("; %d due now", f.Due.Objects)
	}
	lines := []string{summary + "."}
	if f.Caution != "" {
		lines = append(lines, f.Caution)
	}
	if f.GitOps > 0 {
		lines = append(lines, fmt.Sprintf("GitOps manages %d of them, such as %s, and would bring them back.", f.GitOps, f.GitOpsExample),
			"Remove those from Git, or label them tidemark.dev/keep=true.")
	}
	return lines
}

// ruleLines completes a rule, as an item of a list.
func (r *Report) ruleLines(rule []string, dryRun bool) []string {
	lines := []string{"- " + rule[0]}
	for _, line := range rule[1:] {
		lines = append(lines, "  "+line)
	}
	if r.Namespace != "" {
		lines = append(lines, fmt.Sprintf("  namespaces: [%q]", r.Namespace))
	}
	if dryRun {
		lines = append(lines, "  dryRun: true")
	}
	return lines
}
