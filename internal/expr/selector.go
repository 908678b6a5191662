package expr

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

type FieldSelector struct {
	text string
	path *Path
	// operator is empty for a bare path.
	operator, value string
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
	return &FieldSelector{text: text, path: path, operator: operator, value: value}, nil
}

// token finds an escaped character, quoted text, a bracket or an operator.
var token = regexp.MustCompile(`(?s)\\.|"(?:\\.|[^"])*"?|'(?:\\.|[^'])*'?|[\[\]]|[!=]?=`)

func splitOperator(text string) (path, operator, value string) {
	depth := 0
	for _, span := range token.FindAllStringIndex(text, -1) {
		switch found := text[span[0]:span[1]]; {
		case found == "[":
			depth++
		case found == "]":
			depth--
		case depth == 0 && (found == "=" || found == "==" || found == "!="):
			return text[:span[0]], found, text[span[1]:]
		}
	}
	return text, "", ""
}

func (s *FieldSelector) String() string { return s.text }

func (s *FieldSelector) Path() *Path { return s.path }

// Wants returns the text that the selector's path must find, or "" if it asks for something else.
func (s *FieldSelector) Wants() string {
	if s.operator == "!=" {
		return ""
	}
	return s.value
}

// Matches applies the test. With several values, = holds if any is equal and != if none is. A missing
// field equals the empty string. A bare path is false when missing, empty, false or 0.
func (s *FieldSelector) Matches(object map[string]any) (bool, error) {
	values, err := s.path.Values(object)
	if err != nil {
		return false, err
	}
	if s.operator == "" {
		return slices.ContainsFunc(values, truthy), nil
	}
	equal := len(values) == 0 && s.value == "" ||
		slices.ContainsFunc(values, func(value any) bool { return fmt.Sprint(value) == s.value })
	return equal != (s.operator == "!="), nil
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
