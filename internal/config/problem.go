package config

import (
	"fmt"
	"strings"

	"go.yaml.in/yaml/v3"
)

// maxProblems is how many problems are printed.
const maxProblems = 20

// Problem is one mistake in a config.
type Problem struct {
	File string
	Line int
	// Key is the path to the value, such as ttl[0].after.
	Key     string
	Message string
	loss    bool
}

func (p Problem) String() string {
	if p.Key == "" {
		return fmt.Sprintf("%s:%d: %s", p.File, p.Line, p.Message)
	}
	return fmt.Sprintf("%s:%d: %s: %s", p.File, p.Line, p.Key, p.Message)
}

// Problems is the error of a config that was refused, in the order of its lines.
type Problems []Problem

func (ps Problems) Error() string {
	var lines []string
	for _, p := range ps[:min(len(ps), maxProblems)] {
		lines = append(lines, p.String())
	}
	if len(ps) > maxProblems {
		lines = append(lines, fmt.Sprintf("and %d more", len(ps)-maxProblems))
	}
	return strings.Join(lines, "\n")
}

// validator is a place in the file, at which a type's validate method reports what it finds.
type validator struct {
	decoder *decoder
	node    *yaml.Node
	path    string
}

// has reports whether the mapping gives key.
func (v validator) has(key string) bool {
	_, found := lookup(v.node, key)
	return found
}

// fail refuses the config because of key, or of the whole value when key is empty.
func (v validator) fail(key, format string, args ...any) {
	v.decoder.problems = append(v.decoder.problems, v.problem(key, fmt.Sprintf(format, args...)))
}

// warn accepts the config with a warning about key.
func (v validator) warn(key, format string, args ...any) {
	v.decoder.warnings = append(v.decoder.warnings, v.problem(key, fmt.Sprintf(format, args...)))
}

// risk reports that key would likely delete what was not meant to go. Only ParseInstalled accepts that.
func (v validator) risk(key, format string, args ...any) {
	v.warn(key, format, args...)
	v.decoder.warnings[len(v.decoder.warnings)-1].loss = true
}

func (v validator) problem(key, message string) Problem {
	line := v.node.Line
	if entry, found := lookup(v.node, key); found {
		line = entry.key.Line
	}
	return Problem{File: v.decoder.file, Line: line, Key: join(v.path, key), Message: message}
}

func join(path, key string) string {
	return strings.Trim(path+"."+key, ".")
}
