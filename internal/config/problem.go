package config

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/document"
)

const maxProblems = 20

// Problems is the error of a config that was refused. It prints them in the order of their lines.
type Problems []document.Error

func (ps Problems) Error() string {
	var lines []string
	sorted := slices.SortedStableFunc(slices.Values(ps), func(a, b document.Error) int { return a.Line - b.Line })
	for _, p := range sorted[:min(len(ps), maxProblems)] {
		lines = append(lines, p.Error())
	}
	if len(ps) > maxProblems {
		lines = append(lines, fmt.Sprintf("and %d more", len(ps)-maxProblems))
	}
	return strings.Join(lines, "\n")
}

// validator is a place in the file, at which a type's validate method reports what it finds.
type validator struct {
	*decoder
	node *yaml.Node
	path string
}

func (v validator) has(key string) bool {
	found, _ := document.Lookup(v.node, key)
	return found != nil
}

func (v validator) given(keys ...string) []string {
	return slices.DeleteFunc(keys, func(key string) bool { return !v.has(key) })
}

// fail refuses the config because of key, or of the whole value when key is empty.
func (v validator) fail(key, format string, args ...any) {
	v.problems = append(v.problems, v.problem(key, format, args...))
}

func (v validator) warn(key, format string, args ...any) {
	v.warnings = append(v.warnings, v.problem(key, format, args...))
}

// risk reports that key would likely delete what was not meant to go. Only ParseInstalled accepts that.
func (v validator) risk(key, format string, args ...any) {
	if v.installed {
		v.warn(key, format, args...)
	} else {
		v.risks = append(v.risks, v.problem(key, format, args...))
	}
}

// need refuses the config unless it gives key, and reports whether it does.
func (v validator) need(key, fix string) bool {
	if !v.has(key) {
		v.fail(key, "is missing; %s", fix)
	}
	return v.has(key)
}

func (v validator) forbid(why string, keys ...string) {
	for _, key := range v.given(keys...) {
		v.fail(key, "%s", why)
	}
}

func (v validator) finite(key string, value Duration, fix string) {
	if value == forever {
		v.fail(key, "must be finite; %s", fix)
	}
}

func (v validator) problem(key, format string, args ...any) document.Error {
	found, _ := document.Lookup(v.node, key)
	message := fmt.Sprintf(format, args...)
	if path := join(v.path, key); path != "" {
		message = path + ": " + message
	}
	return document.Error{File: v.file, Line: cmp.Or(found, v.node).Line, Message: message}
}

func join(path, key string) string { return strings.Trim(path+"."+key, ".") }
