// Package document reads the YAML that people write, at a cost that follows its size. The library's own decoder
// compares each key of a mapping with every other, and counts an alias of a megabyte as one value.
package document

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// valueBytes is what a value counts for beside its text, where an alias repeats it.
const valueBytes = 16

// Limits bound what a file may expand to. Aliased is for the bytes that aliases and merges stand for.
type Limits struct {
	Values, Bytes, Depth, Aliased int
	// Excess is the message for a file that passes one of them.
	Excess string
}

type Error struct {
	File    string
	Line    int
	Message string
}

func (e Error) Error() string { return fmt.Sprintf("%s:%d: %s", e.File, e.Line, e.Message) }

// Errorf leaves File to whoever opened it.
func Errorf(line int, format string, args ...any) error {
	return Error{Line: line, Message: fmt.Sprintf(format, args...)}
}

// ReadFile stops one byte past a limit, so that the caller can tell that a file is too large.
func ReadFile(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path) //nolint:gosec // The user names the file.
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit+1))
}

// Text drops a byte order mark. As YAML does, it takes UTF-16 if the mark says so.
func Text(data []byte) []byte {
	text, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // What is not valid becomes U+FFFD.
	return text
}

// Each visits the documents that are not empty, with the line on which each starts. Their aliases and merges are
// expanded, and all keys are scalars. A key that is repeated is left for visit to find.
func Each(text []byte, limits Limits, visit func(root *yaml.Node, start int) error) error {
	e := &expander{left: limits}
	for stream := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var document yaml.Node
		if err := stream.Decode(&document); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return notYAML(text, err)
		}
		root, err := e.expand(document.Content[0], 0, false)
		if err == nil && root.Tag != "!!null" {
			err = visit(root, document.Line)
		}
		if err != nil {
			return err
		}
	}
}

func notYAML(text []byte, err error) error {
	line, reason := 1, strings.TrimPrefix(err.Error(), "yaml: ")
	if _, err := fmt.Sscanf(reason, "line %d:", &line); err == nil {
		_, reason, _ = strings.Cut(reason, ": ")
	}
	fix := "check the indentation, quote a value that holds a colon or starts with * ! { [ or &, and render a template first"
	if strings.Contains(reason, "UTF-8") {
		fix = "save the file as UTF-8"
	} else if bytes.HasPrefix(text, []byte("```")) {
		fix = "remove the lines with Markdown's ```"
	}
	// These are invisible, and YAML may notice them a line early or late. Further off, they are likely to be data.
	number := 0
	for content := range bytes.Lines(text) {
		switch number++; {
		case number < line-1 || number > line+1:
		case bytes.HasPrefix(bytes.TrimLeft(content, " "), []byte("\t")):
			return Errorf(number, "not YAML: %s; indent with spaces, not tabs", reason)
		case bytes.Contains(content, []byte("\u00a0")):
			return Errorf(number, "not YAML: %s; replace the no-break space with a plain one", reason)
		}
	}
	return Errorf(line, "not YAML: %s; %s", reason, fix)
}

// expander puts in place of each alias the node that it names, so the tree takes no more memory than before.
type expander struct {
	left Limits
	// line is the last that was read outside of an alias.
	line int
}

func (e *expander) expand(node *yaml.Node, depth int, aliased bool) (_ *yaml.Node, err error) {
	if !aliased {
		e.line = node.Line
	}
	if node.Kind == yaml.AliasNode {
		node, aliased = node.Alias, true
	}
	if aliased {
		e.left.Aliased -= valueBytes + len(node.Value)
	}
	e.left.Values, e.left.Bytes = e.left.Values-1, e.left.Bytes-len(node.Value)
	if min(e.left.Values, e.left.Bytes, e.left.Aliased, e.left.Depth-depth) < 0 {
		return nil, Errorf(e.line, "%s", e.left.Excess)
	}
	for i, child := range node.Content {
		if node.Content[i], err = e.expand(child, depth+1, aliased); err != nil {
			return nil, err
		}
	}
	if node.Kind == yaml.MappingNode {
		node.Content, err = e.merge(node.Content)
	}
	return node, err
}

// merge returns a mapping's own entries, and then those that `<<` brings in and it does not override.
func (e *expander) merge(entries []*yaml.Node) (own []*yaml.Node, _ error) {
	var sources []*yaml.Node
	given := map[string]bool{}
	for pair := range slices.Chunk(entries, 2) {
		switch key, value := pair[0], pair[1]; {
		case key.Kind != yaml.ScalarNode:
			return nil, Errorf(key.Line, "not YAML that JSON could hold: a key is a list or a mapping; render a template first")
		case key.Tag != "!!merge":
			own, given[key.Value] = append(own, pair...), true
		case value.Kind == yaml.SequenceNode:
			sources = append(sources, value.Content...)
		default:
			sources = append(sources, value)
		}
	}
	for _, source := range sources {
		if source.Kind != yaml.MappingNode {
			return nil, Errorf(source.Line, "<< takes a mapping, or a list of mappings")
		}
		if e.left.Aliased -= valueBytes * len(source.Content) / 2; e.left.Aliased < 0 { // Each level of merging copies them again.
			return nil, Errorf(e.line, "%s", e.left.Excess)
		}
		for pair := range slices.Chunk(source.Content, 2) {
			if !given[pair[0].Value] {
				own, given[pair[0].Value] = append(own, pair...), true
			}
		}
	}
	return own, nil
}

func Lookup(mapping *yaml.Node, name string) (key, value *yaml.Node) {
	for pair := range slices.Chunk(mapping.Content, 2) {
		if mapping.Kind == yaml.MappingNode && pair[0].Value == name {
			return pair[0], pair[1]
		}
	}
	return nil, nil
}
