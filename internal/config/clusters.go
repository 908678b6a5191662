package config

import (
	"errors"
	"path"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"
)

// Clusters says which clusters to serve, when it is not the one of the kubeconfig.
type Clusters struct {
	KubeconfigDir string `yaml:"kubeconfigDir"`
	KCP           *KCP   `yaml:"kcp"`
}

func (c *Clusters) validate(v validator) {
	switch {
	case c.KCP != nil && c.KubeconfigDir != "":
		v.fail("kcp", "cannot go with kubeconfigDir; keep one, and run another Tidemark for the other")
	case c.KCP == nil && c.KubeconfigDir == "":
		v.fail("", "names no clusters; give kubeconfigDir or kcp")
	}
}

// admit refuses the rules that cannot work on these clusters. It is also called on nil.
func (c *Clusters) admit(config *Config, v validator) {
	if c == nil {
		return
	}
	for _, rule := range config.Rules() {
		if rule.RunOn == OnNode {
			rule.at.fail("runOn", "rule %s: a node belongs to one cluster, so it cannot go with `clusters`; give the DaemonSet a config of its own", rule.Name)
		}
	}
	if c.KCP == nil {
		return
	}
	if config.Storage != nil {
		v.fail("storage", "kcp does not show its etcd to a workspace; remove the section")
	}
	for _, rule := range config.TTL {
		if rule.Kind == AnyKind {
			rule.at.fail("kind", `rule %s: on kcp, kind "*" would also cover what makes up a tenant's workspace, such as its APIBindings; name each kind`, rule.Name)
		}
		if rule.ForNamespaces() && rule.HeldByKeep() {
			rule.at.risk("kind", "rule %s: on kcp Tidemark cannot see what is kept in a Namespace; "+
				"write `keepHolds: false` to delete it all the same", rule.Name)
		}
		if rule.Delegate != nil {
			rule.at.fail("delegate", "rule %s: ExpiryRules are not supported on kcp; remove delegate", rule.Name)
		}
	}
	for _, rule := range config.Sweeps {
		rule.at.fail("", "rule %s: kcp has no deletecollection across workspaces; write it as a ttl rule", rule.Name)
	}
	for _, rule := range config.Externals {
		rule.at.fail("", "rule %s: kcp does not tell a deleted workspace from a hidden one, so an owner's absence cannot be proved; remove the rule", rule.Name)
	}
}

// KCP selects the workspaces that bind some APIExports of the kubeconfig's workspace.
type KCP struct {
	Exports    []string        `yaml:"exports"`
	Workspaces []WorkspaceGlob `yaml:"workspaces"`
}

func (k *KCP) validate(v validator) {
	if len(k.Exports) == 0 {
		v.fail("exports", "is missing; name the APIExports whose kinds the rules cover")
	}
	for i, export := range k.Exports {
		if len(validation.IsDNS1123Subdomain(export)) > 0 {
			v.fail("exports", "%q cannot name an APIExport; write its name alone, without a workspace path", export)
		} else if slices.Contains(k.Exports[:i], export) {
			v.fail("exports", "%q is given twice; keep one", export)
		}
	}
}

// Selects reports whether the workspace with this path is in scope. Without `workspaces` all are.
func (k *KCP) Selects(workspace string) bool {
	return k.Workspaces == nil || slices.ContainsFunc(k.Workspaces, func(g WorkspaceGlob) bool {
		matched, _ := path.Match(string(g), workspace)
		return matched
	})
}

// WorkspaceGlob is a workspace path in which * stands for any text, colons included.
type WorkspaceGlob string

var workspaceGlob = regexp.MustCompile(`^[a-z0-9*?\[\]^-]+(:[a-z0-9*?\[\]^-]+)*$`)

// UnmarshalText implements encoding.TextUnmarshaler.
func (g *WorkspaceGlob) UnmarshalText(text []byte) error {
	*g = WorkspaceGlob(text)
	if _, err := path.Match(string(text), ""); err != nil || !workspaceGlob.Match(text) {
		return errors.New(`no workspace can match it; write one path or glob for each item, as in ["root:tenants:*"]`)
	}
	return nil
}
