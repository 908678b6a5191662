package cmd

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/internal/suggest"
)

// fix says what to do about a command line that was refused with err.
func (p *program) fix(args []string, err error) string {
	model := p.app.Model()
	var commands, flags []string
	all := model.Flags
	typed := ""
	if parsed, _ := p.app.ParseContext(args); parsed != nil && parsed.SelectedCommand != nil {
		typed = parsed.SelectedCommand.FullCommand()
	}
	owners := map[string][]string{} // the commands that have a flag of their own
	for _, command := range model.Commands {
		if commands = append(commands, command.Name); command.Name == typed {
			all = append(all, command.Flags...)
		}
		for _, flag := range command.Flags {
			owners["--"+flag.Name] = append(owners["--"+flag.Name], command.Name)
		}
	}
	for _, flag := range all {
		flags = append(flags, "--"+flag.Name)
	}

	meant := ""
	if flag, unknown := strings.CutPrefix(err.Error(), "unknown long flag "); unknown {
		flag = strings.Trim(flag, "'")
		if owners[flag] != nil {
			return "it goes after the command " + strings.Join(owners[flag], " or ")
		}
		// One that it is the start of comes first, as --config is of --config.file.
		if i := slices.IndexFunc(flags, func(known string) bool { return strings.HasPrefix(known, flag+".") }); i >= 0 {
			return "did you mean " + flags[i] + "?"
		}
		meant = suggest.Nearest(flag, flags)
	}
	if number, bad := errors.AsType[*strconv.NumError](err); bad && flagOf(args, number.Num) != "" {
		return flagOf(args, number.Num) + " takes a plain number"
	}
	if word, stray := strings.CutPrefix(err.Error(), "unexpected "); stray {
		flag := flagOf(args, word)
		switch i := slices.Index(flags, flag); {
		case strings.HasSuffix(word, ".yaml") || strings.HasSuffix(word, ".yml"):
			meant = "--config.file=" + word
		case i >= 0 && all[i].IsBoolFlag() && (word == "false" || suggest.Nearest(word, commands) == ""):
			return fmt.Sprintf("%s takes no value: write it alone, or leave it out", flag)
		default:
			meant = suggest.Nearest(word, append(commands, "--version"))
		}
	}
	if meant != "" {
		return "did you mean " + meant + "?"
	}
	return "see tidemark --help"
}

// flagOf is the flag that value follows, after a space or an equals sign.
func flagOf(args []string, value string) string {
	for i, arg := range args {
		flag, given, joined := strings.Cut(arg, "=")
		if strings.HasPrefix(flag, "--") && (joined && given == value || !joined && i+1 < len(args) && args[i+1] == value) {
			return flag
		}
	}
	return ""
}

// bashCompletion asks the binary what may follow the finished words, and falls back to file names.
const bashCompletion = `_tidemark() {
  local word=${COMP_WORDS[COMP_CWORD]} flags=
  case $word in -*) flags=-- ;; esac
  COMPREPLY=($(compgen -W "$("${COMP_WORDS[0]}" --completion-bash "${COMP_WORDS[@]:1:$((COMP_CWORD - 1))}" $flags 2>/dev/null)" -- "$word"))
}
complete -o default -F _tidemark tidemark
`

var completionScripts = map[string]string{
	"bash": bashCompletion,
	"zsh":  "autoload -U +X bashcompinit && bashcompinit\n" + bashCompletion,
}

func (p *program) addCompletion() {
	var shell string
	p.command("completion", "Print a script that completes commands and flags in a shell.", func(context.Context) error {
		_, err := io.WriteString(p.stdout, completionScripts[shell])
		return err
	}).Arg("shell", "bash or zsh.").Required().HintOptions("bash", "zsh").EnumVar(&shell, "bash", "zsh")
}
