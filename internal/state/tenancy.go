package state

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// maxTenancyBytes bounds what tenants can add to the state, so that they cannot crowd out a pause or a halt.
const maxTenancyBytes = 200 << 10

// Tenancy is what the state remembers of one namespace's ExpiryRules. Each keeps its own halt in its
// status; this is for those that are deleted, which take their status with them.
type Tenancy struct {
	// Rules has a short digest of each one's UID, with spaces between them.
	Rules string `json:"rules,omitempty"`
	// Limit is the lowest of their maxNewlyOverdue, and Strict is true if one of them has the default limits.
	Limit  int  `json:"limit,omitempty"`
	Strict bool `json:"strict,omitempty"`
	// Halted is when a deletion made too many objects overdue, for as long as any of them is left.
	Halted time.Time `json:"halted,omitzero"`
}

// Tenancies go by cluster and namespace.
type Tenancies map[string]map[string]Tenancy

// Tenancies returns what is stored for a cluster. The caller must not change it.
func (c *Control) Tenancies(cluster string) map[string]Tenancy {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.read.Tenancies[cluster]
}

// Tenants is what a leader has to store about the ExpiryRules of one cluster. It is never changed.
type Tenants struct {
	Notes map[string]Tenancy
	// Halts are copies of those in the rules' statuses, for `status` and `approve`. Complete says that there are no others.
	Halts    []Halt
	Complete bool
}

// Remember has the leader store a cluster's tenants. With nil it leaves the stored ones as they are.
func (c *Control) Remember(cluster string, tenants *Tenants) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if delete(c.tenants, cluster); tenants != nil {
		c.tenants[cluster] = *tenants
	}
	c.notify()
}

// Approved reports whether someone has approved the halt of an ExpiryRule.
func (c *Control) Approved(halt Halt) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	stored, _ := c.read.Halt(halt.ID)
	return stored.Approves(halt)
}

// with returns the tenancies with some clusters' replaced. If not all fit, the halted come first, and leftOut counts the rest.
func (t Tenancies) with(newer map[string]Tenants) (kept Tenancies, leftOut int) {
	type item struct {
		cluster, namespace string
		Tenancy
	}
	all, items := Tenancies{}, []item{}
	maps.Copy(all, t)
	for cluster, tenants := range newer {
		all[cluster] = tenants.Notes
	}
	for cluster, namespaces := range all {
		for namespace, one := range namespaces {
			items = append(items, item{cluster, namespace, one})
		}
	}
	slices.SortFunc(items, func(a, b item) int {
		return cmp.Or(b.Halted.Compare(a.Halted), cmp.Compare(a.cluster, b.cluster), cmp.Compare(a.namespace, b.namespace))
	})
	kept, room := Tenancies{}, maxTenancyBytes
	for n, i := range items {
		if room -= len(`"":,`+i.namespace) + len(toJSON(i.Tenancy)); room < 0 {
			return kept, len(items) - n
		}
		if kept[i.cluster] == nil {
			kept[i.cluster] = map[string]Tenancy{}
		}
		kept[i.cluster][i.namespace] = i.Tenancy
	}
	return kept, 0
}

// Overflow says what the state has had no room for, and is empty if all fits.
func (s *State) Overflow() string {
	if s.LeftOut == 0 {
		return ""
	}
	return fmt.Sprintf("no room for the ExpiryRules of %d namespaces, so a new leader does not notice if one of those was deleted; "+
		"remove ExpiryRules that are not needed, or split a fleet into shards", s.LeftOut)
}
