// Package expr compiles and evaluates the expressions that rules and quotas apply to objects:
// JSONPath, field selectors and CEL. Compiled expressions are safe for concurrent use.
//
// Evaluation errors never quote the object's values, which may come from a Secret.
package expr

import (
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/util/jsonpath"
)

// MaxLength is the most bytes in an expression of any kind.
const MaxLength = 4096

var (
	errTooLong = fmt.Errorf("it is longer than %d bytes", MaxLength)

	// A key with a domain prefix, such as nvidia.com/gpu, whose dots were not escaped.
	bracketedKey = regexp.MustCompile(`\[\s*['"]([^'"]*)['"]\s*\]`)
	unescapedDot = regexp.MustCompile(`([^\\])\.`)
	prefixedKey  = regexp.MustCompile(`((?:\.[\w-]+)+)\.([\w-]+/(?:[\w-]|\\?\.)+)`)
	metadataKey  = regexp.MustCompile(`(metadata\.(?:labels|annotations)\.)((?:[\w/-]|\\?\.)+)`)
	mapOfKeys    = regexp.MustCompile(`^(.*\.(?:labels|annotations|limits|requests|nodeSelector|matchLabels|` +
		`capacity|allocatable|overhead|hard|used|data))\.(.+)$`)
	quotedOrNot = regexp.MustCompile(`"[^"]*"|'[^']*'|[^"']+`)
)

type Path struct {
	text  string
	path  *jsonpath.JSONPath
	steps []jsonpath.Node
	reach reach
}

// ParsePath compiles a JSONPath such as .spec.containers[*].name; kubectl's braces are optional.
func ParsePath(text string) (*Path, error) {
	if len(text) > MaxLength {
		return nil, errTooLong
	}
	text = strings.TrimSpace(text)
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	text = strings.TrimPrefix(text, "$")
	if !strings.HasPrefix(text, ".") || text == "." {
		return nil, errors.New("a path starts with a dot and a field, as in .spec.replicas")
	}
	if escaped := escapeKeys(text); escaped != text {
		return nil, fmt.Errorf("JSONPath would read a key with dots as missing; escape them: %s", escaped)
	}
	tree, err := jsonpath.Parse("", "{"+text+"}")
	if err == nil && (len(tree.Root.Nodes) != 1 || !onlySteps(tree.Root)) {
		err = errors.New("it has text that is not a field, an index or a filter")
	}
	path := jsonpath.New("").AllowMissingKeys(true)
	if err == nil {
		err = path.Parse("{" + text + "}")
	}
	if err != nil {
		return nil, fmt.Errorf("it is not a JSONPath like .spec.containers[*].name: %w", err)
	}
	steps := flatten(tree.Root)
	return &Path{text: text, path: path, steps: steps, reach: reachOf(steps)}, nil
}

// onlySteps refuses literals and template words such as range, which also make evaluation stateful.
func onlySteps(node jsonpath.Node) bool {
	switch node := node.(type) {
	case *jsonpath.ListNode:
		return !slices.ContainsFunc(node.Nodes, func(step jsonpath.Node) bool { return !onlySteps(step) })
	case *jsonpath.UnionNode:
		return !slices.ContainsFunc(node.Nodes, func(branch *jsonpath.ListNode) bool { return !onlySteps(branch) })
	case *jsonpath.FilterNode:
		literal := len(node.Right.Nodes) == 1 && node.Right.Nodes[0].Type() != jsonpath.NodeIdentifier
		return onlySteps(node.Left) && (literal || onlySteps(node.Right))
	case *jsonpath.FieldNode:
		return node.Value != "" && !strings.ContainsAny(node.Value, `=!<>()"'`)
	case *jsonpath.ArrayNode, *jsonpath.WildcardNode, *jsonpath.RecursiveNode:
		return true
	}
	return false
}

func escapeKeys(text string) string {
	text = bracketedKey.ReplaceAllStringFunc(text, func(match string) string {
		key := bracketedKey.FindStringSubmatch(match)[1]
		if escapeDots(key) == key {
			return match
		}
		return "." + escapeDots(key)
	})
	// Quoted text is a filter's value, where dots and slashes mean nothing.
	return quotedOrNot.ReplaceAllStringFunc(text, escapeBareKeys)
}

func escapeBareKeys(text string) string {
	if text[0] == '"' || text[0] == '\'' {
		return text
	}
	text = metadataKey.ReplaceAllStringFunc(text, func(match string) string {
		parts := metadataKey.FindStringSubmatch(match)
		return parts[1] + escapeDots(parts[2])
	})
	return prefixedKey.ReplaceAllStringFunc(text, func(match string) string {
		parts := prefixedKey.FindStringSubmatch(match)
		if known := mapOfKeys.FindStringSubmatch(match); known != nil {
			return known[1] + "." + escapeDots(known[2])
		}
		// Nothing shows where the key starts; the shortest domain is the likeliest.
		return parts[1] + `\.` + parts[2]
	})
}

func escapeDots(key string) string { return unescapedDot.ReplaceAllString(key, `$1\.`) }

func (p *Path) String() string { return p.text }

func (p *Path) MetadataOnly() bool { return strings.HasPrefix(p.text, ".metadata.") }

// Values returns what the path finds: nothing for a field that is missing or null.
func (p *Path) Values(object map[string]any) ([]any, error) {
	if p.tooWide(object) {
		return nil, fmt.Errorf("%s could visit over %d values of this object; name its fields, without .. or unions", p.text, MaxVisits)
	}
	results, err := p.path.FindResults(object)
	if err != nil {
		if strings.HasPrefix(err.Error(), "array index out of bounds") && !strings.ContainsAny(p.text, "*:?,") {
			return nil, nil
		}
		return nil, fmt.Errorf("%s does not fit the object: a step indexes or compares a value of another type or length", p.text)
	}
	var values []any
	for _, found := range results {
		for _, value := range found {
			if value.IsValid() && value.Interface() != nil {
				values = append(values, value.Interface())
			}
		}
	}
	return values, nil
}

// Field names a value in an object by the keys that lead to it. With none, it is the whole object.
type Field = []string

// Each stands for every item of a list among the keys of a Field. No key can be it, since it is not UTF-8.
const Each = "\xff"

// Steps returns the path as far as it consists of keys and [*], and whether that is all of it.
func (p *Path) Steps() (steps Field, whole bool) {
	for _, step := range p.steps {
		if key, ok := step.(*jsonpath.FieldNode); ok {
			steps = append(steps, key.Value)
		} else if slice, ok := step.(*jsonpath.ArrayNode); ok && !slice.Params[0].Known && !slice.Params[1].Known && !slice.Params[2].Known {
			steps = append(steps, Each)
		} else {
			return steps, false
		}
	}
	return steps, true
}

// Field returns the value within which the path stays.
func (p *Path) Field() Field {
	steps, _ := p.Steps()
	if list := slices.Index(steps, Each); list >= 0 {
		return steps[:list]
	}
	return steps
}

func flatten(list *jsonpath.ListNode) (steps []jsonpath.Node) {
	for _, node := range list.Nodes {
		if inner, ok := node.(*jsonpath.ListNode); ok {
			steps = append(steps, flatten(inner)...)
		} else {
			steps = append(steps, node)
		}
	}
	return steps
}

// MaxVisits bounds the values that a path with a union, a wildcard or .. may visit.
// Any other path visits each value at most once.
const MaxVisits = 500_000

// reach is how often a path can visit one value.
type reach struct {
	// branches is the product of the sizes of its unions.
	branches float64
	// descents counts its .. steps. Each after the first finds a value again from each of its ancestors.
	descents int
	// letters is set if it has a step that takes a string for a list of bytes.
	letters bool
	// levels is how far down it goes.
	levels int
}

func reachOf(steps []jsonpath.Node) reach {
	r := reach{branches: 1, levels: len(steps)}
	include := func(list *jsonpath.ListNode) (branches float64) {
		inner := reachOf(flatten(list))
		r.descents, r.letters = r.descents+inner.descents, r.letters || inner.letters
		r.levels += inner.levels
		return inner.branches
	}
	for _, step := range steps {
		switch step := step.(type) {
		case *jsonpath.UnionNode:
			sum := 0.0
			for _, branch := range step.Nodes {
				sum += include(branch)
			}
			r.branches *= sum
		case *jsonpath.FilterNode:
			r.branches *= max(include(step.Left), include(step.Right))
		case *jsonpath.RecursiveNode:
			r.descents, r.letters, r.levels = r.descents+1, true, r.levels+math.MaxInt16
		case *jsonpath.WildcardNode:
			r.letters = true
		}
	}
	return r
}

// tooWide reports whether evaluation could pass MaxVisits. The library gathers all that a step finds, and cannot be stopped.
func (p *Path) tooWide(object map[string]any) bool {
	if p.reach.branches == 1 && !p.reach.letters {
		return false
	}
	var start any = object
	for _, key := range p.Field() {
		parent, _ := start.(map[string]any)
		start = parent[key]
	}
	return p.reach.branches*p.reach.visits(start, 1, p.reach.levels-len(p.Field())) > MaxVisits
}

// visits counts a value at some depth and those within it, down to some more levels.
func (r reach) visits(value any, depth float64, levels int) float64 {
	each := math.Pow(depth, float64(max(r.descents-1, 0)))
	sum := each
	if levels == 0 {
		return sum
	}
	switch value := value.(type) {
	case string:
		if r.letters {
			sum += each * float64(len(value))
		}
	case []any:
		for _, item := range value {
			sum += r.visits(item, depth+1, levels-1)
		}
	case map[string]any:
		for _, item := range value {
			sum += r.visits(item, depth+1, levels-1)
		}
	}
	return sum
}
