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

// checkClusters refuses the rules that cannot work on the config's clusters.
func (c *Config) checkClusters(v validator) {
	for _, e := range c.Externals {
		if c.Clusters != nil && c.Clusters.KubeconfigDir != "" {
			e.at.need("cluster", "in a fleet, name the one cluster that has the owners of this data")
		} else {
			e.at.forbid("names a file of clusters.kubeconfigDir, which this config lacks; remove it", "cluster")
		}
	}
	for _, rule := range c.Rules() {
		if c.Clusters != nil && rule.RunOn == OnNode {
			rule.at.fail("runOn", "rule %s: a node belongs to one cluster, so it cannot go with `clusters`; "+
				"give the DaemonSet a config of its own", rule.Name)
		}
	}
	if c.Clusters == nil || c.Clusters.KCP == nil {
		return
	}
	v.forbid("kcp does not show its etcd to a workspace; remove the section", "storage")
	for _, rule := range c.TTL {
		if rule.Kind == AnyKind {
			rule.at.fail("kind", `rule %s: on kcp, kind "*" would also cover what makes up a tenant's workspace, such as its APIBindings; name each kind`, rule.Name)
		}
		if rule.ForNamespaces() && rule.HeldByKeep() {
			rule.at.risk("kind", "rule %s: on kcp Tidemark cannot see what is kept in a Namespace; "+
				"write `keepHolds: false` to delete it all the same", rule.Name)
		}
		rule.at.forbid("rule "+rule.Name+": ExpiryRules are not supported on kcp; remove delegate", "delegate")
	}
	for _, rule := range c.Sweeps {
		rule.at.fail("", "rule %s: kcp has no deletecollection across workspaces; write it as a ttl rule", rule.Name)
	}
	for _, rule := range c.Externals {
		rule.at.fail("", "rule %s: kcp does not tell a deleted workspace from a hidden one, so an owner's absence cannot be proved; remove the rule", rule.Name)
	}
}

// KCP selects the workspaces that bind some APIExports of the kubeconfig's workspace.
type KCP struct {
	Exports    []string        `yaml:"exports"`
	Workspaces []WorkspaceGlob `yaml:"workspaces"`
}

func (k *KCP) validate(v validator) {
	v.need("exports", "name the APIExports whose kinds the rules cover")
	seen := map[string]bool{}
	for _, export := range k.Exports {
		if len(validation.IsDNS1123Subdomain(export)) > 0 {
			v.fail("exports", "%q cannot name an APIExport; write its name alone, without a workspace path", export)
		} else if seen[export] {
			v.fail("exports", "%q is given twice; keep one", export)
		}
		seen[export] = true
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

func (g *WorkspaceGlob) UnmarshalText(text []byte) error {
	*g = WorkspaceGlob(text)
	if _, err := path.Match(string(text), ""); err != nil || !workspaceGlob.Match(text) {
		return errors.New(`no workspace can match it; write one path or glob for each item, as in ["root:tenants:*"]`)
	}
	return nil
}
