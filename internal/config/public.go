package config

import (
	"slices"

	"go.yaml.in/yaml/v3"
)

// publicKeys are the sections that decide what is deleted in a cluster. None holds a command, a URL or a credential.
var publicKeys = []string{
	"protectedNamespaces", "unprotectedNamespaces", "compat", "brake", "undo", "binSize", "freezes", "ttl", "sweeps", "storage", "clusters",
}

// archiveMark stands in a public part for the archive, of which nothing more may be told.
const archiveMark = "x-archive-left-out"

// publicPart is a config with only its public sections, and without comments or aliases.
func publicPart(root *yaml.Node) string {
	part := &yaml.Node{Kind: yaml.MappingNode}
	for _, e := range entries(root) {
		if e.key.Value == "archive" {
			mark := &yaml.Node{Kind: yaml.ScalarNode, Value: archiveMark}
			part.Content = append(part.Content, mark, &yaml.Node{Kind: yaml.ScalarNode, Value: "true"})
		}
		if slices.Contains(publicKeys, e.key.Value) {
			value := plain(e.value)
			if e.key.Value == "ttl" {
				withoutArchive(value)
			}
			part.Content = append(part.Content, plain(e.key), value)
		}
	}
	text, _ := yaml.Marshal(part) // It was read from YAML.
	return string(text)
}

func plain(node *yaml.Node) *yaml.Node {
	node = resolve(node)
	copied := &yaml.Node{Kind: node.Kind, Tag: node.Tag, Value: node.Value}
	if node.Kind == yaml.SequenceNode {
		for _, item := range node.Content {
			copied.Content = append(copied.Content, plain(item))
		}
	}
	for _, e := range entries(node) {
		copied.Content = append(copied.Content, plain(e.key), plain(e.value))
	}
	return copied
}
