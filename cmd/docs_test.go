package cmd

//go:generate go test -run TestTheFlagsPageIsCurrent -update-docs

import (
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/alecthomas/kingpin/v2"

	"github.com/tidemark/tidemark/test/manual"
	"github.com/tidemark/tidemark/test/rig"
)

func TestTheFlagsPageIsCurrent(t *testing.T) {
	model := newProgram(io.Discard, io.Discard).app.Model()
	ofQuotas := func(f *kingpin.FlagModel) bool {
		return strings.HasPrefix(f.Name, "webhook.") || strings.HasPrefix(f.Name, "quota.")
	}
	var page strings.Builder
	page.WriteString("\n### Every command\n" + flagTable(slices.DeleteFunc(slices.Clone(model.Flags), ofQuotas)))
	page.WriteString("\n### Quotas\n" + flagTable(slices.DeleteFunc(slices.Clone(model.Flags), func(f *kingpin.FlagModel) bool { return !ofQuotas(f) })))
	for _, command := range model.Commands {
		if len(command.Flags) > 0 {
			page.WriteString("\n### tidemark " + command.Name + "\n\n" + command.Help + "\n" + flagTable(command.Flags))
		}
	}
	manual.Generated(t, "commands.md", page.String())
}

func flagTable(flags []*kingpin.FlagModel) string {
	var table strings.Builder
	table.WriteString("\n" + manual.Header("Flag", "Default", "Meaning"))
	for _, f := range flags {
		if f.Hidden {
			continue
		}
		name, help := "`--"+strings.TrimSuffix(f.Name+"="+f.PlaceHolder, "=")+"`", f.Help
		if f.Short != 0 {
			name += ", `-" + string(f.Short) + "`"
		}
		if f.Envar != "" {
			help += " It can also be set by `" + f.Envar + "`."
		}
		table.WriteString(manual.Row(name, strings.Join(f.Default, ", "), help))
	}
	return table.String()
}

func TestTheCommandsPageHasEveryCommand(t *testing.T) {
	page := rig.ReadFile(t, rig.Root(t, "docs", "commands.md"))
	for _, command := range newProgram(io.Discard, io.Discard).app.Model().Commands {
		if !regexp.MustCompile(`tidemark \[?` + command.Name).MatchString(page) {
			t.Errorf("the command %s is not documented", command.Name)
		}
	}
}
