// Package manifest reads Kubernetes objects from files, and serves them as a cluster would.
package manifest

import (
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/document"
)

const (
	Stdin    = "-"
	MaxBytes = 64 << 20
)

type Manifest struct {
	unstructured.Unstructured
	File string
	Line int
}

func (m *Manifest) Errorf(format string, args ...any) error {
	return document.Error{File: m.File, Line: m.Line, Message: fmt.Sprintf(format, args...)}
}

// Read returns the objects in files, in the YAML and JSON files below folders, and on standard input.
func Read(paths []string, stdin io.Reader) (all []*Manifest, err error) {
	for _, path := range paths {
		files, err := filesOf(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			name, data, err := ReadFile(file, stdin)
			if err != nil {
				return nil, err
			}
			manifests, err := Parse(name, data)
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

// ReadFile returns what a file or standard input holds, and its name for messages.
func ReadFile(path string, stdin io.Reader) (name string, data []byte, err error) {
	if name = path; path == Stdin {
		name = "standard input"
		data, err = io.ReadAll(io.LimitReader(stdin, MaxBytes+1))
	} else {
		data, err = document.ReadFile(path, MaxBytes)
	}
	if len(data) > MaxBytes {
		err = fmt.Errorf("%s is larger than %d MiB; split it", name, MaxBytes>>20)
	}
	return name, data, err
}

// Parse reads YAML documents or a run of JSON values. A list stands for its items.
func Parse(name string, data []byte) (manifests []*Manifest, _ error) {
	add := func(m unstructured.Unstructured, line int, what string) error {
		switch {
		case m.GetKind() == "" || m.GroupVersionKind().Version == "":
			return document.Errorf(line, "%s is not a Kubernetes object: it needs apiVersion and kind", what)
		case len(validation.IsDNS1035Label(strings.ToLower(m.GetKind()))) > 0:
			return document.Errorf(line, "%s has the kind %.80q, which no cluster can serve; write one such as Job", what, m.GetKind())
		case m.GroupVersionKind().Group == "kustomize.config.k8s.io":
			return nil // It lies among manifests, but never reaches a cluster.
		case m.GetName() == "" && m.GetGenerateName() == "":
			return document.Errorf(line, "%s is a %s without a name; give it metadata.name, in quotes if it is a number", what, m.GetKind())
		}
		manifests = append(manifests, &Manifest{m, name, line})
		return nil
	}
	err := EachValue(name, data, func(v Value) error { return eachObject(v, add) })
	return manifests, err
}

// eachObject visits an object, or the items of a list.
func eachObject(v Value, visit func(m unstructured.Unstructured, line int, what string) error) error {
	var value any
	if err := utiljson.Unmarshal(v.JSON, &value); err != nil {
		return document.Errorf(v.Line, "%v", err)
	}
	object, _ := value.(map[string]any)
	list := unstructured.Unstructured{Object: object}
	items, isList := value.([]any)
	if _, has := object["items"]; has && strings.HasSuffix(list.GetKind(), "List") {
		items, isList = object["items"].([]any)
		isList = isList || object["items"] == nil
	}
	if !isList {
		return visit(list, v.Line, "this")
	}
	for i, item := range items {
		m, line := unstructured.Unstructured{}, v.Line
		if i < len(v.ItemLines) {
			line = v.ItemLines[i]
		}
		// The API server's own lists leave the type out of their items.
		if m.Object, _ = item.(map[string]any); m.Object != nil && m.GetKind() == "" {
			m.SetAPIVersion(list.GetAPIVersion())
			m.SetKind(strings.TrimSuffix(list.GetKind(), "List"))
		}
		if err := visit(m, line, fmt.Sprintf("item %d", i+1)); err != nil {
			return err
		}
	}
	return nil
}
