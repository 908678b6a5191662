package config

import (
	"encoding"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"go.yaml.in/yaml/v3"

	"github.com/tidemark/tidemark/internal/document"
	"github.com/tidemark/tidemark/internal/suggest"
)

// A config type is a struct whose keys are `yaml` tags; embedded structs lend theirs. A type with
// UnmarshalText is read from a scalar. These methods are called if the type has them:
type (
	// defaulter is called before the keys are read.
	defaulter interface{ setDefaults() }
	// validated is called after the keys were read without a problem.
	validated interface{ validate(validator) }
)

// decoder fills config types from YAML and gathers every problem on the way.
type decoder struct {
	file      string
	lines     [][]rune
	installed bool

	problems, risks Problems
	warnings        []document.Error
}

// negated reports whether a value starts with an unquoted !, as a selector or a condition may. Read
// as YAML it would say the opposite. Followed by a space it leaves no trace but in the source.
func (d *decoder) negated(node *yaml.Node) bool {
	if node.Kind != yaml.ScalarNode || node.Line > len(d.lines) || node.Column > len(d.lines[node.Line-1]) {
		return false
	}
	source := d.lines[node.Line-1][node.Column-1:]
	start := string(source[:min(len(source), len(node.Anchor)+16)])
	start = strings.TrimSpace(strings.TrimPrefix(start, "&"+node.Anchor))
	return strings.HasPrefix(start, "!") && !strings.HasPrefix(start, "!!") || !strings.HasPrefix(node.Tag, "!!")
}

func decode(at validator, into reflect.Value) {
	if into.Kind() == reflect.Pointer {
		into.Set(reflect.New(into.Type().Elem()))
		into = into.Elem()
	}
	node := at.node
	text, readsText := into.Addr().Interface().(encoding.TextUnmarshaler)
	foreign, readsNode := into.Addr().Interface().(*HTTPConfig) // Its keys are a library's.
	switch {
	case at.negated(node):
		at.fail("", "YAML takes a leading ! for a tag and drops it; put the whole value in quotes")
	case isEmpty(node) && at.path != "" && at.path != "storage":
		at.fail("", "is empty, which is often a template gone wrong; give it a value or remove it")
	case readsNode:
		foreign.readNode(at)
	case node.Kind == yaml.ScalarNode && readsText:
		if err := text.UnmarshalText([]byte(node.Value)); err != nil {
			at.fail("", "%.80q: %v", node.Value, err)
		}
	case node.Kind == yaml.MappingNode && len(fields(into.Type())) > 0:
		decodeStruct(at, into)
	case node.Kind == yaml.MappingNode && into.Kind() == reflect.Map:
		into.Set(reflect.MakeMap(into.Type()))
		eachEntry(at, func(key *yaml.Node, child validator) {
			value := reflect.New(into.Type().Elem()).Elem()
			decode(child, value)
			into.SetMapIndex(reflect.ValueOf(key.Value), value)
		})
	case node.Kind == yaml.SequenceNode && into.Kind() == reflect.Slice:
		into.Set(reflect.MakeSlice(into.Type(), len(node.Content), len(node.Content)))
		for i, item := range node.Content {
			decode(validator{at.decoder, item, fmt.Sprintf("%s[%d]", at.path, i)}, into.Index(i))
		}
	case node.Kind != yaml.ScalarNode || !decodeScalar(node.Value, into):
		at.fail("", "must be %s", shape(into.Type()))
	}
}

func decodeStruct(at validator, into reflect.Value) {
	target := into.Addr().Interface()
	if t, ok := target.(defaulter); ok {
		t.setDefaults()
	}
	before, known := len(at.problems), fields(into.Type())
	eachEntry(at, func(key *yaml.Node, child validator) {
		if i := slices.IndexFunc(known, func(f reflect.StructField) bool { return f.Tag.Get("yaml") == key.Value }); i >= 0 {
			decode(child, into.FieldByIndex(known[i].Index))
		} else {
			validator{at.decoder, key, child.path}.fail("", "unknown key; %s", suggest.Among(key.Value, keys(into.Type())))
		}
	})
	if t, ok := target.(validated); ok && len(at.problems) == before {
		t.validate(at)
	}
}

func eachEntry(at validator, visit func(key *yaml.Node, child validator)) {
	lines := map[string]int{}
	for pair := range slices.Chunk(at.node.Content, 2) {
		key, path := pair[0], join(at.path, pair[0].Value)
		if first, repeated := lines[key.Value]; repeated {
			validator{at.decoder, key, path}.fail("", "is already given on line %d; keep one of the two", first)
			continue
		}
		lines[key.Value] = key.Line
		visit(key, validator{at.decoder, pair[1], path})
	}
}

var booleans = map[string]bool{"true": true, "yes": true, "on": true, "false": false, "no": false, "off": false}

func decodeScalar(text string, into reflect.Value) bool {
	switch {
	case into.Kind() == reflect.String:
		into.SetString(text)
		return true
	case into.Kind() == reflect.Bool:
		value, known := booleans[strings.ToLower(text)]
		into.SetBool(value)
		return known
	case into.CanInt():
		value, err := strconv.ParseInt(text, 10, into.Type().Bits())
		into.SetInt(value)
		return err == nil && value >= 0
	}
	return false
}

func isEmpty(node *yaml.Node) bool {
	if node.Kind == yaml.ScalarNode {
		return node.Tag == "!!null" || strings.TrimSpace(node.Value) == ""
	}
	return len(node.Content) == 0
}

// shape says how a value of the type is written.
func shape(t reflect.Type) string {
	switch names := keys(t); {
	case t == reflect.TypeFor[Selector]():
		return `one piece of text in kubectl's syntax, such as "env=preview,tier in (a,b)"`
	case len(names) > 0:
		return "a mapping with keys such as " + strings.Join(names[:min(len(names), 5)], ", ")
	case reflect.PointerTo(t).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()) || t.Kind() == reflect.String:
		return "one piece of text; put it in quotes if it has brackets or braces"
	case t.Kind() == reflect.Slice:
		return "a list; write [a, b], or start each item with a dash"
	case t.Kind() == reflect.Map:
		return "a mapping, such as {key: value}"
	case t.Kind() == reflect.Bool:
		return "true or false"
	default:
		return "a whole number, 0 or more"
	}
}

// knownFields remembers the answers of fields, which every value of a config asks for.
var knownFields sync.Map

func fields(t reflect.Type) []reflect.StructField {
	if t.Kind() != reflect.Struct {
		return nil
	}
	known, ok := knownFields.Load(t)
	if !ok {
		known = slices.DeleteFunc(reflect.VisibleFields(t), func(f reflect.StructField) bool { return f.Tag.Get("yaml") == "" })
		knownFields.Store(t, known)
	}
	return known.([]reflect.StructField)
}

func keys(t reflect.Type) (names []string) {
	for _, field := range fields(t) {
		names = append(names, field.Tag.Get("yaml"))
	}
	return names
}
