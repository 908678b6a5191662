package config

import (
	"slices"

	"github.com/tidemark/tidemark/internal/suggest"
)

var builtInProtected = Globs{"kube-system", "kube-public", "kube-node-lease"}

// protect adds the built-in namespaces to those that the file protects.
func (c *Config) protect(v validator) {
	for _, name := range c.UnprotectedNamespaces {
		if !slices.Contains(builtInProtected, name) {
			v.fail("unprotectedNamespaces", "%q is not in the built-in list; %s", name, suggest.Among(string(name), builtInProtected.Texts()))
		}
	}
	written := c.ProtectedNamespaces
	builtIn := slices.DeleteFunc(slices.Clone(builtInProtected), func(name Glob) bool {
		return slices.Contains(c.UnprotectedNamespaces, name) || slices.Contains(written, name)
	})
	c.ProtectedNamespaces, c.formerlyProtected = slices.Concat(builtIn, written), written
	if written == nil {
		c.formerlyProtected = builtIn
	}
}

// Protecting returns a copy that also protects namespace.
func (c *Config) Protecting(namespace string) *Config {
	protecting := *c
	protecting.ProtectedNamespaces = append(slices.Clip(c.ProtectedNamespaces), Glob(namespace))
	protecting.formerlyProtected = append(slices.Clip(c.formerlyProtected), Glob(namespace))
	return &protecting
}
