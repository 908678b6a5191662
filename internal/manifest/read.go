// Package manifest reads Kubernetes objects from files, and serves them as a cluster would.
package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const (
	// Stdin is the path that stands for standard input.
	Stdin = "-"
	// MaxBytes is the size of the largest file.
	MaxBytes = 64 << 20
)

// Manifest is one object, and where it was read.
type Manifest struct {
	unstructured.Unstructured
	File string
	Line int
}

// Errorf returns an error that starts with the manifest's place.
func (m *Manifest) Errorf(format string, args ...any) error {
	return fmt.Errorf("%s:%d: %s", m.File, m.Line, fmt.Sprintf(format, args...))
}

// Read returns the objects in files, in the YAML and JSON files below folders, and on standard input.
func Read(paths []string, stdin io.Reader) (all []*Manifest, err error) {
	for _, path := range paths {
		files, err := filesOf(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			manifests, err := readFile(file, stdin)
			if err != nil {
				return nil, err
			}
			all = append(all, manifests...)
		}
	}
	return all, nil
}

func filesOf(path string) (files []string, err error) {
	if info, err := os.Stat(path); path == Stdin || err != nil || !info.IsDir() {
		return []string{path}, nil // Opening it says what is wrong.
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && files == nil {
		err = fmt.Errorf("%s has no .yaml, .yml or .json file", path)
	}
	return files, err
}

func readFile(path string, stdin io.Reader) ([]*Manifest, error) {
	source, name := stdin, "standard input"
	if path != Stdin {
		file, err := os.Open(path) //nolint:gosec // The user names the file.
		if err != nil {
			return nil, err
		}
		defer file.Close()
		source, name = file, path
	}
	data, err := io.ReadAll(io.LimitReader(source, MaxBytes+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(data) > MaxBytes {
		return nil, fmt.Errorf("%s is larger than %d MiB; split it", name, MaxBytes>>20)
	}
	return Parse(name, data)
}

// Parse reads YAML documents or a run of JSON values. A list stands for its items.
func Parse(name string, data []byte) ([]*Manifest, error) {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w; save it as UTF-8", name, err)
	}
	p := &parser{file: name}
	// JSON is nearly YAML, but has escapes of its own, and jq prints one value after another.
	if opening := bytes.Join(bytes.Fields(data[:min(len(data), 256)]), nil); bytes.HasPrefix(opening, []byte(`{"`)) || bytes.HasPrefix(opening, []byte(`[{"`)) {
		err = p.json(data)
	} else {
		err = p.yaml(data)
	}
	return p.manifests, err
}

type parser struct {
	file      string
	manifests []*Manifest
}

func (p *parser) json(data []byte) error {
	line, counted := 1, 0
	lineAt := func(offset int) int {
		line, counted = line+bytes.Count(data[counted:offset], []byte("\n")), offset
		return line
	}
	for stream := json.NewDecoder(bytes.NewReader(data)); ; {
		var raw json.RawMessage
		if err := stream.Decode(&raw); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			offset := len(data)
			if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
				offset = min(offset, max(counted, int(syntax.Offset)-1))
			}
			return fmt.Errorf("%s:%d: not JSON: %w", p.file, lineAt(offset), err)
		}
		if err := p.document(raw, lineAt(int(stream.InputOffset())-len(raw)), nil); err != nil {
			return err
		}
	}
}

func (p *parser) yaml(data []byte) error {
	values := newConverter(len(data))
	for stream := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var document yaml.Node
		var value any
		err := stream.Decode(&document)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil && len(document.Content) > 0 {
			value, err = values.convert(document.Content[0], 0)
		}
		if err != nil {
			return p.notYAML(data, err, max(1, document.Line))
		}
		if value == nil {
			continue
		}
		root := document.Content[0]
		raw, err := json.Marshal(value)
		if err != nil {
			return p.notYAML(data, err, root.Line)
		}
		if err := p.document(raw, root.Line, itemLines(root)); err != nil {
			return err
		}
	}
}

// CheckYAML refuses a document that would cost a YAML library far more than its size.
func CheckYAML(data []byte) error {
	var document yaml.Node
	if err := yaml.Unmarshal(data, &document); err != nil || len(document.Content) == 0 {
		return err
	}
	_, err := newConverter(len(data)).convert(document.Content[0], 0)
	return err
}

// itemLines returns the line of each item, if root is a list.
func itemLines(root *yaml.Node) (lines []int) {
	items := root
	if root.Kind == yaml.MappingNode {
		for pair := range slices.Chunk(root.Content, 2) {
			if pair[0].Value == "items" {
				items = pair[1]
			}
		}
	}
	for _, item := range items.Content {
		lines = append(lines, item.Line)
	}
	return lines
}

func (p *parser) notYAML(data []byte, err error, line int) error {
	reason := strings.TrimSpace(strings.TrimPrefix(strings.TrimPrefix(err.Error(), "yaml: "), "unmarshal errors:"))
	reason, _, _ = strings.Cut(reason, "\n")
	if _, err := fmt.Sscanf(reason, "line %d:", &line); err == nil {
		_, reason, _ = strings.Cut(reason, ": ")
	}
	if errors.Is(err, errAliases) {
		return fmt.Errorf("%s:%d: %s", p.file, line, reason)
	}
	// These are invisible, and YAML may notice them a line early or late. Further off, they are likely to be data.
	number := 0
	for text := range bytes.Lines(data) {
		switch number++; {
		case number < line-1 || number > line+1:
		case bytes.HasPrefix(bytes.TrimLeft(text, " "), []byte("\t")):
			return fmt.Errorf("%s:%d: not YAML: %s; indent with spaces, not tabs", p.file, number, reason)
		case bytes.Contains(text, []byte("\u00a0")):
			return fmt.Errorf("%s:%d: not YAML: %s; replace the no-break space with a plain one", p.file, number, reason)
		}
	}
	return fmt.Errorf("%s:%d: not YAML: %s; check the indentation and the quotes, and render templates first", p.file, line, reason)
}

// document adds an object, or the items of a list.
func (p *parser) document(raw []byte, line int, lines []int) error {
	var value any
	if err := utiljson.Unmarshal(raw, &value); err != nil {
		return fmt.Errorf("%s:%d: %w", p.file, line, err)
	}
	object, _ := value.(map[string]any)
	list := unstructured.Unstructured{Object: object}
	items, isList := value.([]any)
	if _, has := object["items"]; has && strings.HasSuffix(list.GetKind(), "List") {
		items, isList = object["items"].([]any)
		isList = isList || object["items"] == nil
	}
	if !isList {
		return p.add(&Manifest{list, p.file, line}, "this")
	}
	for i, item := range items {
		m := &Manifest{File: p.file, Line: line}
		if i < len(lines) {
			m.Line = lines[i]
		}
		// The API server's own lists leave the type out of their items.
		if m.Object, _ = item.(map[string]any); m.Object != nil && m.GetKind() == "" {
			m.SetAPIVersion(list.GetAPIVersion())
			m.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		}
		if err := p.add(m, fmt.Sprintf("item %d", i+1)); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) add(m *Manifest, what string) error {
	switch {
	case m.GetKind() == "" || m.GroupVersionKind().Version == "":
		return m.Errorf("%s is not a Kubernetes object: it needs apiVersion and kind", what)
	case m.GroupVersionKind().Group == "kustomize.config.k8s.io":
		return nil // It lies among manifests, but never reaches a cluster.
	case m.GetName() == "" && m.GetGenerateName() == "":
		return m.Errorf("%s is a %s without a name; give it metadata.name, in quotes if it is a number", what, m.GetKind())
	}
	p.manifests = append(p.manifests, m)
	return nil
}
