package config

import (
	"errors"
	"strings"

	"github.com/tidemark/tidemark/internal/config/value"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/suggest"
)

// These types are read from one piece of text.

type (
	Duration    = value.Duration
	Selector    = value.Selector
	Glob        = value.Glob
	Globs       = value.Globs
	APIVersion  = value.APIVersion
	MetadataKey = value.MetadataKey
	Layout      = value.Layout
	Path        = value.Path
	Condition   = value.Condition
	RelatedKind = kinds.Related
)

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
