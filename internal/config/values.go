package config

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/expr"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/internal/times"
)

// The types in this file are read from one piece of text, in any section.

// oneOf reads one of a few words, in any case.
func oneOf[T ~string](into *T, text []byte, allowed ...T) error {
	names := make([]string, len(allowed))
	for i, word := range allowed {
		if names[i] = string(word); strings.EqualFold(names[i], string(text)) {
			*into = word
			return nil
		}
	}
	return errors.New("unknown value; " + suggest.Among(string(text), names))
}

// Duration is a time.Duration as people type it; it may be times.Forever.
type Duration time.Duration

func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := times.ParseDuration(string(text))
	*d = Duration(parsed)
	return err
}

const forever = Duration(times.Forever)

func (d Duration) String() string { return times.FormatDuration(time.Duration(d)) }

// Selector is a label selector in kubectl's syntax.
type Selector struct{ labels.Selector }

func (s *Selector) UnmarshalText(text []byte) (err error) {
	if s.Selector, err = labels.Parse(string(text)); err != nil {
		return fmt.Errorf(`it is not a label selector like "env=preview,tier in (a,b)": %w`, err)
	}
	return nil
}

// Selects reports whether the labels match. A nil selector selects everything.
func (s *Selector) Selects(set map[string]string) bool {
	return s == nil || s.Matches(labels.Set(set))
}

// Requires reports whether there is a selector, and it rejects an object without labels.
func (s *Selector) Requires() bool { return !s.Selects(nil) }

// Glob is a namespace name in which * and ? stand for any text and any character.
type Glob string

var namespaceGlob = regexp.MustCompile(`^[a-z0-9*?\[\]^-]+$`)

func (g *Glob) UnmarshalText(text []byte) error {
	*g = Glob(text)
	if _, err := path.Match(string(text), ""); err != nil || !namespaceGlob.Match(text) {
		return errors.New(`no namespace can match it; write one name or glob for each item, in lower case, as in [etl, "team-*"]`)
	}
	return nil
}

func (g Glob) Literal() bool { return !strings.ContainsAny(string(g), "*?[") }

type Globs []Glob

// Match reports whether any of the globs matches namespace. None matches the empty one.
func (gs Globs) Match(namespace string) bool {
	return namespace != "" && slices.ContainsFunc(gs, func(g Glob) bool {
		matched, _ := path.Match(string(g), namespace)
		return matched
	})
}

func (gs Globs) Texts() (texts []string) {
	for _, glob := range gs {
		texts = append(texts, string(glob))
	}
	return texts
}

type APIVersion string

var apiVersion = regexp.MustCompile(`^([a-z0-9]([a-z0-9.-]*[a-z0-9])?/[a-z]([a-z0-9-]*[a-z0-9])?|v1)$`)

func (a *APIVersion) UnmarshalText(text []byte) error {
	*a = APIVersion(text)
	if !apiVersion.Match(text) {
		return errors.New("it is not an apiVersion; write v1, or group/version as in batch/v1")
	}
	return nil
}

func (a APIVersion) Group() string {
	return string(a[:max(strings.Index(string(a), "/"), 0)])
}

type MetadataKey string

func (k *MetadataKey) UnmarshalText(text []byte) error {
	*k = MetadataKey(text)
	if len(validation.IsQualifiedName(string(text))) > 0 {
		return errors.New("it is not a label or annotation key; write one like example.org/finished-at")
	}
	return nil
}

var notInLabelName = regexp.MustCompile(`^[0-9]|\W`)

func (k MetadataKey) AlertLabel() string { return notInLabelName.ReplaceAllString(string(k), "_") }

// Layout is a Go time layout with a whole date.
type Layout string

func (l *Layout) UnmarshalText(text []byte) error {
	*l = Layout(text)
	return times.CheckLayout(string(text))
}

type Path struct{ *expr.Path }

func (p *Path) UnmarshalText(text []byte) (err error) {
	p.Path, err = expr.ParsePath(string(text))
	return err
}

// Condition is a CEL expression that is true or false.
type Condition struct{ *expr.CEL }

func (c *Condition) UnmarshalText(text []byte) (err error) {
	c.CEL, err = expr.CompileCondition(string(text))
	return err
}

// Bytes is a size, written as a Kubernetes quantity.
type Bytes int64

// byteSize leaves out the quantities that are no size, such as 16m.
var byteSize = regexp.MustCompile(`^[0-9]{1,15}(\.[0-9]{1,9})?([kMGT]|[KMGT]i|e[0-9]{1,2})?$`)

func (b *Bytes) UnmarshalText(text []byte) error {
	if byteSize.Match(text) {
		size := resource.MustParse(string(text))
		*b = Bytes(min(size.AsApproximateFloat64(), 1<<62))
	}
	if !byteSize.Match(text) || *b == 0 {
		return errors.New("it is not a size; write one such as 16Mi or 8Gi")
	}
	return nil
}
