package spec

import (
	"path"
	"slices"
)

// Exempt holds globs of the namespaces in which no quota applies.
type Exempt []string

// Has reports whether a namespace is exempt.
func (e Exempt) Has(namespace string) bool {
	return slices.ContainsFunc(e, func(glob string) bool {
		matched, _ := path.Match(glob, namespace)
		return matched
	})
}
