package cli

import (
	"context"
	"io"
)

// Each script asks the binary itself for the candidates, and falls back to file names.
var completionScripts = map[string]string{
	"bash": `_tidemark() {
  local candidates
  candidates=$("${COMP_WORDS[0]}" --completion-bash "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  COMPREPLY=($(compgen -W "$candidates" -- "${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _tidemark tidemark
`,
	"zsh": `_tidemark() {
  compadd -- ${(f)"$(${words[1]} --completion-bash "${(@)words[2,CURRENT]}" 2>/dev/null)"} || _files
}
compdef _tidemark tidemark
`,
}

func (p *program) addCompletion() {
	var shell string
	p.command("completion", "Print a script that completes commands and flags in a shell.", func(context.Context) error {
		_, err := io.WriteString(p.stdout, completionScripts[shell])
		return err
	}).Arg("shell", "bash or zsh.").Required().HintOptions("bash", "zsh").EnumVar(&shell, "bash", "zsh")
}
