package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

const (
	// A file's aliases may stand for aliasFactor times its size, but for no less than minAliasBytes and no more than maxAliasBytes.
	aliasFactor   = 100
	minAliasBytes = 64 << 10
	maxAliasBytes = 16 << 20
	// nodeBytes is what a value counts for, beside its text.
	nodeBytes = 16
	// maxDepth is also that of JSON.
	maxDepth = 10_000
)

var errAliases = errors.New("excessive aliasing: the aliases stand for far more than the file holds; use fewer")

// oldBooleans are those of YAML 1.1, which kubectl reads.
var oldBooleans = map[string]bool{"y": true, "yes": true, "on": true, "n": false, "no": false, "off": false}

// converter makes JSON values of a file's YAML, as kubectl would. The library's own decoder compares each key of
// a mapping with every other, and counts an alias of a megabyte as one value.
type converter struct {
	// room is what aliases may still stand for, and aliases is how many are being expanded.
	room, aliases int
}

func newConverter(fileBytes int) *converter {
	return &converter{room: min(max(aliasFactor*fileBytes, minAliasBytes), maxAliasBytes)}
}

func (c *converter) convert(node *yaml.Node, depth int) (any, error) {
	if c.aliases > 0 {
		if c.room -= nodeBytes + len(node.Value); c.room < 0 || depth > maxDepth {
			return nil, fmt.Errorf("line %d: %w", node.Line, errAliases)
		}
	}
	switch node.Kind {
	case yaml.AliasNode:
		c.aliases++
		defer func() { c.aliases-- }()
		return c.convert(node.Alias, depth)
	case yaml.MappingNode:
		return c.mapping(node, depth+1)
	case yaml.SequenceNode:
		items := make([]any, len(node.Content))
		for i, child := range node.Content {
			item, err := c.convert(child, depth+1)
			if err != nil {
				return nil, err
			}
			items[i] = item
		}
		return items, nil
	default:
		return scalar(node)
	}
}

func scalar(node *yaml.Node) (value any, err error) {
	if boolean, is := oldBooleans[strings.ToLower(node.Value)]; is && node.Style == 0 {
		return boolean, nil
	}
	if node.Tag == "!!str" || node.Tag == "!!timestamp" { // JSON has only strings for times.
		return node.Value, nil
	}
	err = node.Decode(&value)
	return value, err
}

func (c *converter) mapping(node *yaml.Node, depth int) (map[string]any, error) {
	mapping := make(map[string]any, len(node.Content)/2)
	var merged []any
	for pair := range slices.Chunk(node.Content, 2) {
		key, err := c.key(pair[0])
		if err != nil {
			return nil, err
		}
		if _, repeated := mapping[key]; repeated {
			return nil, fmt.Errorf("line %d: mapping key %.80q already defined", pair[0].Line, key)
		}
		value, err := c.convert(pair[1], depth)
		if err != nil {
			return nil, err
		}
		if pair[0].Tag != "!!merge" {
			mapping[key] = value
		} else if several, isList := value.([]any); isList {
			merged = append(merged, several...)
		} else {
			merged = append(merged, value)
		}
	}
	for _, source := range merged {
		entries, isMapping := source.(map[string]any)
		if !isMapping {
			return nil, fmt.Errorf("line %d: << takes a mapping, or a list of mappings", node.Line)
		}
		c.room -= len(entries) // Each level of merging copies them again.
		for key, value := range entries {
			if _, given := mapping[key]; !given {
				mapping[key] = value
			}
		}
	}
	if c.room < 0 {
		return nil, fmt.Errorf("line %d: %w", node.Line, errAliases)
	}
	return mapping, nil
}

// key is the text of a key, whatever that looks like: JSON has no other.
func (c *converter) key(node *yaml.Node) (string, error) {
	line, aliased := node.Line, c.aliases > 0
	if node.Kind == yaml.AliasNode {
		node, aliased = node.Alias, true
	}
	if aliased {
		c.room -= len(node.Value)
	}
	switch {
	case c.room < 0:
		return "", fmt.Errorf("line %d: %w", line, errAliases)
	case node.Kind != yaml.ScalarNode:
		return "", fmt.Errorf("line %d: a key is a list or a mapping", line)
	}
	return node.Value, nil
}
