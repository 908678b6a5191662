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

// starter is the rule for a cluster without findings, since a config needs one.
var starter = &Finding{ID: "finished-jobs", Title: "Finished Jobs", Rule: []string{"preset: job", "after: 7d"}}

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

// WriteConfig prints a config with a rule, in dry run, for each finding that one would help.
func (r *Report) WriteConfig(w io.Writer) error {
	var text strings.Builder
	comment := func(indent, line string) {
		// A name from the cluster must not end the comment, and YAML has line breaks beyond ASCII's.
		fmt.Fprintf(&text, "%s# %s\n", indent, strings.Map(func(r rune) rune {
			if !unicode.IsPrint(r) {
				return '?'
			}
			return r
		}, line))
	}
	comment("", "Suggested by `tidemark scan` at "+r.At.Format(time.RFC3339)+". Every rule is in dry run, so nothing is deleted.")
	comment("", "Look at `tidemark plan --config.file=THIS_FILE`, then remove dryRun from the rules that you want.")
	for _, note := range r.notes() {
		comment("", note)
	}
	var tools []config.Tool
	for _, f := range r.Findings {
		tools = union(tools, f.Tools)
	}
	if len(tools) > 0 {
		text.WriteString("compat:\n")
	}
	for _, tool := range tools {
		fmt.Fprintf(&text, "  - %s\n", tool)
	}

	rules := r.rules()
	if rules == nil {
		rules = [][]*Finding{{starter}}
	}
	text.WriteString("ttl:\n")
	for _, findings := range rules {
		for _, f := range findings {
			for _, line := range f.comments() {
				comment("  ", line)
			}
		}
		lines := r.ruleLines(append([]string{"name: " + findings[0].ID}, findings[0].Rule...))
		fmt.Fprintf(&text, "  %s\n", strings.Join(lines, "\n  "))
	}
	for _, line := range r.bulkComments() {
		comment("  ", line)
	}
	comment("", "Watches etcd's size. Give its quota, as in {limit: 8Gi}, for a forecast and to name a writer that would fill it.")
	text.WriteString("storage: {}\n")
	_, err := io.WriteString(w, text.String())
	return err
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
		lines = append(lines, fmt.Sprintf("GitOps manages %d of them, such as %s, and would bring them back: remove those from Git, or label them tidemark.dev/keep=true.", f.GitOps, f.GitOpsExample))
	}
	return lines
}

func (r *Report) bulkComments() (lines []string) {
	for _, b := range r.Bulk {
		if lines = append(lines, b.String(), b.Advice); b.Rule != nil {
			lines = append(lines, r.ruleLines(b.Rule)...)
		}
	}
	return lines
}

// ruleLines completes a rule.
func (r *Report) ruleLines(lines []string) []string {
	if lines = slices.Clone(lines); r.Namespace != "" {
		lines = append(lines, fmt.Sprintf("namespaces: [%q]", r.Namespace))
	}
	for i := range lines {
		lines[i] = "  " + lines[i]
	}
	lines[0] = "-" + lines[0][1:]
	return append(lines, "  dryRun: true")
}
