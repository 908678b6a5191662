// Package match writes the CEL of webhooks' match conditions. An API server rejects a request whose
// condition fails or costs too much, so nothing written here can do either, whatever an object's shape.
package match

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/tidemark/tidemark/internal/expr"
)

// Condition is CEL that gives a bool.
type Condition string

// The conditions that need no evaluation.
const (
	Always Condition = "true"
	Never  Condition = "false"
)

// The variables that hold an object after and before a request.
const (
	Object    = "object"
	OldObject = "oldObject"
)

const (
	// MaxLength is the most text whose cost is sure to be within an API server's limit. The time
	// that one needs to compile a condition grows with the square of its length, and is 0.2 s for this.
	MaxLength = 8 << 10
	maxItems  = 32
	maxSteps  = 10
)

// Scale holds for a request to the scale subresource.
const Scale Condition = `(has(request.subResource) && request.subResource == "scale")`

func Any(conditions ...Condition) Condition { return join(conditions, " || ", Always, Never) }

func All(conditions ...Condition) Condition { return join(conditions, " && ", Never, Always) }

func join(conditions []Condition, operator string, decisive, neutral Condition) Condition {
	var texts []string
	seen := map[Condition]bool{neutral: true}
	for _, c := range conditions {
		if c == decisive {
			return c
		}
		if !seen[c] {
			seen[c], texts = true, append(texts, string(c))
		}
	}
	switch len(texts) {
	case 0:
		return neutral
	case 1:
		return Condition(texts[0])
	}
	return Condition("(" + strings.Join(texts, operator) + ")")
}

func InNamespaces(names []string) Condition { return Condition("request.namespace in " + list(names)) }

func list(texts []string) string {
	var quoted []string
	for _, text := range slices.Compact(slices.Sorted(slices.Values(texts))) {
		quoted = append(quoted, strconv.QuoteToASCII(text))
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// item is the variable of a loop over a list. Only a path's first list is looked into.
const item = "item"

// descend follows a path's leading keys. It returns whether they lead anywhere, the value there, and the other steps.
func descend(from string, steps expr.Field) (exists Condition, value string, rest expr.Field) {
	var guards []Condition
	for value, rest = from, steps[:min(len(steps), maxSteps)]; len(rest) > 0 && rest[0] != expr.Each; rest = rest[1:] {
		key, isRoot := strconv.QuoteToASCII(rest[0]), value == Object || value == OldObject
		if isRoot && rest[0] == "metadata" {
			value += ".metadata"
			continue
		}
		if !isRoot && !strings.HasSuffix(value, ".metadata") {
			guards = append(guards, Condition("type("+value+") == map"))
		}
		guards, value = append(guards, Condition(key+" in "+value)), value+"["+key+"]"
	}
	return All(guards...), value, rest
}

func shortList(value string) string {
	return fmt.Sprintf("(type(%s) == list && size(%[1]s) <= %d)", value, maxItems)
}

// MayFind holds unless a path is sure to find nothing in an object, or only texts other than a wanted one.
func MayFind(object string, steps expr.Field, wanted string) Condition {
	if len(steps) > maxSteps {
		steps, wanted = steps[:maxSteps], ""
	}
	exists, value, rest := descend(object, steps)
	switch {
	case len(rest) == 0 && wanted != "":
		return All(exists, Condition(fmt.Sprintf("(type(%s) != string || %[1]s == %s)", value, strconv.QuoteToASCII(wanted))))
	case len(rest) == 0 || object == item:
		return exists
	}
	return All(exists, Condition(fmt.Sprintf("(!%s || %s.exists(%s, %s))", shortList(value), value, item, MayFind(item, rest[1:], wanted))))
}

func Labelled(object string, selector labels.Selector) Condition {
	requirements, _ := selector.Requirements()
	var all []Condition
	for _, r := range requirements {
		value := fmt.Sprintf("%s.metadata.?labels[?%s]", object, strconv.QuoteToASCII(r.Key()))
		holds := value + ".hasValue()"
		if values := r.ValuesUnsorted(); len(values) > 0 {
			holds = value + `.orValue("!") in ` + list(values) // No label can have that value.
		}
		if r.Operator() == selection.NotIn || r.Operator() == selection.DoesNotExist {
			holds = "!(" + holds + ")"
		}
		all = append(all, Condition(holds))
	}
	return All(all...)
}

// Changed holds unless an update is sure to leave what a path finds as it was.
func Changed(steps expr.Field) Condition {
	return Condition(found(Object, steps) + " != " + found(OldObject, steps))
}

// found is a list, which has a fixed price to compare, however long the texts in it.
func found(object string, steps expr.Field) string {
	exists, value, rest := descend(object, steps)
	if len(rest) > 0 && object != item {
		value = fmt.Sprintf("%s ? dyn(%s.map(%s, %s)) : %[2]s", shortList(value), value, item, found(item, rest[1:]))
	}
	return fmt.Sprintf("(%s ? [%s] : [])", exists, value)
}

// TypeChanged holds if an update adds a field, removes it or gives it another type.
func TypeChanged(field expr.Field) Condition {
	typeOf := func(object string) string {
		exists, value, _ := descend(object, field)
		return fmt.Sprintf("(%s ? [dyn(type(%s))] : [])", exists, value)
	}
	return Condition(typeOf(Object) + " != " + typeOf(OldObject))
}
