package usage

import (
	"cmp"
	"slices"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// groupIndex files the namespaces by their value of one label, so that counting a group does not pass over the others.
type groupIndex struct {
	groupOf map[place]string
	members map[spec.Partition][]string
}

// file moves a namespace to a group, or with "" out of all.
func (x *groupIndex) file(at place, group string) {
	old := spec.Partition{Workspace: at.workspace, Group: x.groupOf[at]}
	if old.Group == group {
		return
	}
	delete(x.groupOf, at)
	if x.members[old] = slices.DeleteFunc(x.members[old], func(name string) bool { return name == at.namespace }); len(x.members[old]) == 0 {
		delete(x.members, old)
	}
	if to := (spec.Partition{Workspace: at.workspace, Group: group}); group != "" {
		x.groupOf[at], x.members[to] = group, append(x.members[to], at.namespace)
	}
}

// indexGroups keeps an index for each label that some quota is divided by.
func (c *Counter) indexGroups(quotas []*spec.Quota) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wanted := map[string]*groupIndex{}
	for _, q := range quotas {
		if wanted[q.Per] = cmp.Or(wanted[q.Per], c.groups[q.Per]); wanted[q.Per] == nil && q.Per != "" {
			wanted[q.Per] = c.newGroupIndex(q.Per)
		}
	}
	delete(wanted, "")
	c.groups = wanted
}

func (c *Counter) newGroupIndex(label string) *groupIndex {
	x := &groupIndex{groupOf: map[place]string{}, members: map[spec.Partition][]string{}}
	for key, namespace := range c.informers.Namespaces.All() {
		x.file(place{key.Workspace, key.Name}, namespace.Labels[label])
	}
	return x
}

// Groups returns, by workspace, the groups in which a quota with `per` covers a namespace, or why they are not known.
func (c *Counter) Groups(q *spec.Quota, exempt spec.Globs) (map[string][]string, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if err := c.namespaces.problem(); err != nil {
		return nil, err
	}
	groups := map[string][]string{}
	for part, names := range c.groups[q.Per].members {
		if slices.ContainsFunc(names, func(name string) bool {
			namespace, _ := c.informers.Namespaces.Get(kube.Key{Workspace: part.Workspace, Name: name})
			return q.Selects(namespace.Labels) && !exempt.Has(name)
		}) {
			groups[part.Workspace] = append(groups[part.Workspace], part.Group)
		}
	}
	return groups, nil
}
