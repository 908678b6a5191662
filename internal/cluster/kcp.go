package cluster

import (
	"cmp"
	"sync"
)

// On kcp a cluster's two roles are split. The provider's workspace stores the quotas and the webhook's
// configuration, and its virtual workspaces serve the objects. A plain cluster does both.

// MakeProvider declares the cluster the kcp workspace of some APIExports. Call it before any other use.
func (c *Cluster) MakeProvider() { c.virtual, c.Workspaces = &sync.Map{}, newWorkspaces() }

// ServesObjects reports whether rules and quotas apply to the cluster's objects.
func (c *Cluster) ServesObjects() bool { return c.virtual == nil }

// Home is the cluster that stores this one's quotas.
func (c *Cluster) Home() *Cluster { return cmp.Or(c.provider, c) }

// KCP reports whether the cluster is a provider's workspace or a virtual one.
func (c *Cluster) KCP() bool { return !c.Home().ServesObjects() }

// Siblings are the provider's other virtual workspaces. A kind that one of them serves is not missing.
func (c *Cluster) Siblings() (siblings []*Cluster) {
	for other := range cmp.Or(c.Home().virtual, &sync.Map{}).Range {
		if other != c && c.provider != nil {
			siblings = append(siblings, other.(*Cluster))
		}
	}
	return siblings
}
