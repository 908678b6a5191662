package expr

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// FieldSelector is a compiled test on a JSONPath.
type FieldSelector struct {
	path *Path
	// compares is false for a bare path.
	compares, negated bool
	value             string
}

// ParseFieldSelector compiles PATH=V, PATH==V, PATH!=V or a bare PATH. V may be quoted.
func ParseFieldSelector(text string) (*FieldSelector, error) {
	if len(text) > MaxLength {
		return nil, errTooLong
	}
	pathText, operator, value := splitOperator(text)
	path, err := ParsePath(pathText)
	if err != nil {
		return nil, err
	}
	value = strings.TrimSpace(value)
	switch last := len(value) - 1; {
	case last > 0 && (value[0] == '"' || value[0] == '\'') && value[last] == value[0]:
		value = value[1:last]
	case operator != "" && value == "":
		return nil, fmt.Errorf(`nothing follows %s; write a value, or "" for the empty one`, operator)
	case strings.ContainsAny(value, `"'=`):
		return nil, errors.New("the value has a stray quote or a second operator; quote it whole, and write one test for each selector")
	}
	return &FieldSelector{path: path, compares: operator != "", negated: operator == "!=", value: value}, nil
}

// splitOperator cuts at the first operator outside brackets.
func splitOperator(text string) (path, operator, value string) {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case quote != 0:
			if c == quote {
				quote = 0
			}
		case c == '"' || c == '\'':
			quote = c
		case c == '[':
			depth++
		case c == ']':
			depth--
		case depth == 0:
			for _, operator := range []string{"!=", "==", "="} {
				if strings.HasPrefix(text[i:], operator) {
					return text[:i], operator, text[i+len(operator):]
				}
			}
		}
	}
	return text, "", ""
}

// Path is the path that the selector tests.
func (s *FieldSelector) Path() *Path { return s.path }

// Matches applies the test. With several values, = holds if any is equal and != if none is. A missing
// field equals the empty string. A bare path is false when missing, empty, false or 0.
func (s *FieldSelector) Matches(object map[string]any) (bool, error) {
	values, err := s.path.Values(object)
	if err != nil {
		return false, err
	}
	if !s.compares {
		return slices.ContainsFunc(values, truthy), nil
	}
	equal := len(values) == 0 && s.value == "" ||
		slices.ContainsFunc(values, func(value any) bool { return fmt.Sprint(value) == s.value })
	return equal != s.negated, nil
}

func truthy(value any) bool {
	switch value := value.(type) {
	case []any:
		return len(value) > 0
	case map[string]any:
		return len(value) > 0
	}
	text := fmt.Sprint(value)
	return text != "" && text != "false" && text != "0"
}
