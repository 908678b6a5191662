package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/document"
)

// A file's aliases may stand for aliasFactor times its size, but for no less than minAliasBytes and no more than maxAliasBytes.
const (
	aliasFactor   = 100
	minAliasBytes = 64 << 10
	maxAliasBytes = 16 << 20
)

type Value struct {
	JSON json.RawMessage
	Line int
	// ItemLines are those of its items, if it is a list in YAML.
	ItemLines []int
}

// JSON is nearly YAML, but has escapes of its own, and jq prints one value after another.
var opensJSON = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)

// EachValue visits the values in a file. It names the file in a document.Error of visit.
func EachValue(name string, data []byte, visit func(Value) error) error {
	text, each := document.Text(data), eachYAML
	if opensJSON.Match(text) {
		each = eachJSON
	}
	err := each(text, visit)
	if mistake, located := errors.AsType[document.Error](err); located {
		mistake.File = name
		return mistake
	}
	return err
}

func eachJSON(text []byte, visit func(Value) error) error {
	line, counted := 1, 0
	lineAt := func(offset int) int {
		line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
		return line
	}
	for stream := json.NewDecoder(bytes.NewReader(text)); ; {
		var raw json.RawMessage
		if err := stream.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			offset := len(text)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				offset = min(offset, max(counted, int(syntax.Offset)-1))
			}
			return document.Errorf(lineAt(offset), "not JSON: %v", err)
		}
		if err := visit(Value{JSON: raw, Line: lineAt(int(stream.InputOffset()) - len(raw))}); err != nil {
			return err
		}
	}
}

func eachYAML(text []byte, visit func(Value) error) error {
	limits := document.Limits{
		Values: math.MaxInt, Bytes: math.MaxInt, Depth: 10_000, // JSON's decoder goes no deeper.
		Aliased: min(max(aliasFactor*len(text), minAliasBytes), maxAliasBytes),
		Excess:  "excessive aliasing: the aliases stand for far more than the file holds; use fewer",
	}
	return document.Each(text, limits, func(root *yaml.Node, _ int) error {
		converted, err := convert(root)
		if err != nil {
			return err
		}
		value := Value{Line: root.Line}
		if value.JSON, err = json.Marshal(converted); err != nil {
			return document.Errorf(root.Line, "%v", err)
		}
		if _, items := document.Lookup(root, "items"); items != nil {
			root = items
		}
		for _, item := range root.Content {
			value.ItemLines = append(value.ItemLines, item.Line)
		}
		return visit(value)
	})
}

// oldBooleans are those of YAML 1.1, which kubectl reads.
var oldBooleans = map[string]bool{"y": true, "yes": true, "on": true, "n": false, "no": false, "off": false}

// convert makes a JSON value of YAML, as kubectl would.
func convert(node *yaml.Node) (value any, err error) {
	switch boolean, isBoolean := oldBooleans[strings.ToLower(node.Value)]; {
	case node.Kind == yaml.MappingNode:
		mapping := make(map[string]any, len(node.Content)/2)
		for pair := range slices.Chunk(node.Content, 2) {
			if _, repeated := mapping[pair[0].Value]; repeated {
				return nil, document.Errorf(pair[0].Line, "not YAML: mapping key %.80q already defined; keep one of the two", pair[0].Value)
			}
			if mapping[pair[0].Value], err = convert(pair[1]); err != nil {
				return nil, err
			}
		}
		return mapping, nil
	case node.Kind == yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, item := range node.Content {
			if items[i], err = convert(item); err != nil {
				return nil, err
			}
		}
		return items, nil
	case isBoolean && node.Style == 0:
		return boolean, nil
	case node.Tag == "!!str" || node.Tag == "!!timestamp": // JSON has only strings for times.
		return node.Value, nil
	}
	if err := node.Decode(&value); err != nil {
		return nil, document.Errorf(node.Line, "%v", err)
	}
	return value, nil
}
