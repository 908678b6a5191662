package config

import (
	"bytes"
	_ "embed"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/document"
)

const MaxBytes = 1 << 20

var limits = document.Limits{
	Values: 50_000, Bytes: MaxBytes, Depth: 50, Aliased: 16 * MaxBytes,
	Excess: "with its aliases expanded the config passes 50,000 values, 1 MiB or 50 levels; use fewer aliases or rules",
}

//go:embed default.yaml
var defaultConfig []byte

// Read returns the bytes of a config file, or of the default config for an empty path.
// It reads no further than it takes Parse to see that the file is too large.
func Read(path string) ([]byte, error) {
	if path == "" {
		return defaultConfig, nil
	}
	data, err := document.ReadFile(path, MaxBytes)
	if err != nil {
		return nil, fmt.Errorf("%s: cannot read the config: %w; name a readable YAML file", path, errors.Unwrap(err))
	}
	return data, nil
}

// Load reads and parses a config file, or the default config for an empty path.
func Load(path string) (*Config, error) {
	data, err := Read(path)
	if err != nil {
		return nil, err
	}
	return Parse(path, data)
}

// Parse checks a config. Its error is Problems; name is the file they are reported under.
func Parse(name string, data []byte) (*Config, error) { return (&decoder{file: name}).parse(data) }

// ParseInstalled is Parse for rules that are or were in force. It only warns of a likely loss, as the release that took them may have.
func ParseInstalled(name string, data []byte) (*Config, error) {
	return (&decoder{file: name, installed: true}).parse(data)
}

func (d *decoder) parse(data []byte) (*Config, error) {
	root, err := d.root(data)
	if mistake, refused := errors.AsType[document.Error](err); refused {
		return nil, Problems{{File: d.file, Line: mistake.Line, Message: mistake.Message}}
	}
	config := &Config{LacksArchive: validator{node: root}.has(archiveMark)}
	if root.Kind == yaml.MappingNode { // Keys that start with x- are a place for anchors.
		root = filter(root, func(key string) bool { return !strings.HasPrefix(key, "x-") })
	}
	switch decode(validator{decoder: d, node: root}, reflect.ValueOf(config).Elem()); {
	case d.problems != nil:
		return nil, d.problems
	case d.risks != nil:
		return nil, d.risks
	}
	config.Warnings, config.Public = d.warnings, publicPart(root)
	for _, rule := range config.Rules() {
		rule.at = validator{}
	}
	return config, nil
}

// root returns that of the file's one YAML document, or a document.Error.
func (d *decoder) root(data []byte) (*yaml.Node, error) {
	if len(data) > MaxBytes {
		return nil, document.Errorf(1, "the file is larger than 1 MiB; check that it is a Tidemark config, or use fewer rules")
	}
	text := document.Text(data)
	for line := range bytes.Lines(text) {
		d.lines = append(d.lines, bytes.Runes(line))
	}
	empty := &yaml.Node{Kind: yaml.MappingNode, Line: 1}
	root := empty
	err := document.Each(text, limits, func(next *yaml.Node, start int) error {
		if root != empty {
			return document.Errorf(start, "a second YAML document starts here; join the two into one")
		}
		root = next
		return nil
	})
	return root, err
}

// filter returns a mapping with only some of another's keys.
func filter(mapping *yaml.Node, keep func(key string) bool) *yaml.Node {
	kept := &yaml.Node{Kind: yaml.MappingNode, Line: mapping.Line}
	for pair := range slices.Chunk(mapping.Content, 2) {
		if keep(pair[0].Value) {
			kept.Content = append(kept.Content, pair...)
		}
	}
	return kept
}

// publicKeys are the sections that decide what is deleted in a cluster. None holds a command, a URL or a credential.
var publicKeys = []string{
	"protectedNamespaces", "unprotectedNamespaces", "compat", "brake", "undo", "binSize", "freezes", "ttl", "sweeps", "storage", "clusters",
}

// archiveMark stands in a public part for the archive, of which nothing more may be told.
const archiveMark = "x-archive-left-out"

// publicPart is a config with only its public sections, and without comments.
func publicPart(root *yaml.Node) string {
	part := filter(root, func(key string) bool { return slices.Contains(publicKeys, key) })
	if (validator{node: root}).has("archive") {
		part.Content = append(part.Content, &yaml.Node{Kind: yaml.ScalarNode, Value: archiveMark}, &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
	}
	return plainText(part)
}

// plainText writes YAML without its comments, anchors and style.
func plainText(node *yaml.Node) string {
	text, _ := yaml.Marshal(plain(node)) // It was read from YAML.
	return string(text)
}

func plain(node *yaml.Node) *yaml.Node {
	copied := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: node.Value}
	for _, child := range node.Content {
		copied.Content = append(copied.Content, plain(child))
	}
	return copied
}
