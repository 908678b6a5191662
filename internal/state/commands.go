package state

import (
	"regexp"
	"slices"
	"strings"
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

// Approve is the command that ends a rule's halt.
func (c Commands) Approve(id ID) string {
	words := []string{"approve", id.Rule}
	if id.Cluster != "" {
		words = append(words, "--cluster="+id.Cluster)
	}
	return commandLine(words, c.StateFlags)
}

// ApproveOnNodes is the command that lets one version of a rule go on, on every node.
func (c Commands) ApproveOnNodes(rule, version string) string {
	return commandLine([]string{"approve", rule, "--digest=" + version}, c.StateFlags)
}

// Resume is the command that ends a pause.
func (c Commands) Resume(p Pause) string {
	if p.Rule == "" {
		return commandLine([]string{"resume"}, c.StateFlags)
	}
	return commandLine([]string{"resume", "--rule", p.Rule}, c.StateFlags)
}

// Force is the command that runs a rule once, past its brake.
func (c Commands) Force(rule string) string {
	return commandLine([]string{"once", "--rule", rule, "--force"}, c.OnceFlags, c.ConfigFlags, c.StateFlags)
}

// Plan is the command that shows what the process's rules delete.
func (c Commands) Plan() string { return commandLine([]string{"plan"}, c.ConfigFlags, c.StateFlags) }

// History is the command that looks an object up in the process's archive.
func (c Commands) History(kind, namespace, name string) string {
	words := []string{"history", kind + "/" + name}
	if namespace != "" {
		words = append(words, "-n", namespace)
	}
	return commandLine(words, slices.Concat(c.ConfigFlags, c.StateFlags))
}

// Status is the command that shows pauses and halts.
func (c Commands) Status() string { return commandLine([]string{"status"}, c.StateFlags) }

var plainWord = regexp.MustCompile(`^[\w@%+=:,./-]+$`)

func commandLine(parts ...[]string) string {
	return "tidemark " + ShellWords(slices.Concat(parts...)...)
}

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
