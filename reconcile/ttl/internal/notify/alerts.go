package notify

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"unique"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// maxLabelSets is the most groups into which objects' own labels may split one namespace, rule and kind.
// Beyond it their Namespace's labels count, so that no tenant can use up the cluster's alerts.
const maxLabelSets = 5

// pick returns the copied labels, each from the first set that has it.
func (n *Notifier) pick(sets ...map[string]string) labels.Set {
	picked := labels.Set{}
	for _, key := range n.schedule.AlertLabels {
		for _, set := range slices.Backward(sets) {
			if value := set[string(key)]; value != "" {
				picked[string(key)] = value
			}
		}
	}
	return picked
}

// soonGroup is the entries of one alertmanager.Group.
type soonGroup struct {
	count int
	first []*schedule.Entry
}

func (g soonGroup) with(count int, entries ...*schedule.Entry) soonGroup {
	g.count += count
	for _, e := range entries {
		i, _ := slices.BinarySearchFunc(g.first, e, func(a, b *schedule.Entry) int {
			return cmp.Or(cmp.Compare(a.Deadline, b.Deadline), cmp.Compare(a.Name, b.Name))
		})
		if i < alertmanager.MaxNamed {
			g.first = slices.Insert(g.first[:min(len(g.first), alertmanager.MaxNamed-1)], i, e)
		}
	}
	return g
}

// soonKey is a namespace, which for a Namespace is itself, and a rule.
type soonKey struct {
	namespace kube.Key
	rule      string
}

// soon groups the entries that have an alert, and then by their own labels.
func (n *Notifier) soon(now policy.Instant) map[soonKey]map[unique.Handle[string]]soonGroup {
	groups := map[soonKey]map[unique.Handle[string]]soonGroup{}
	for e := range n.warned {
		if !n.alertsOn(e, now) {
			continue
		}
		key, own := soonKey{e.Scope.Key, e.Rule.Name}, n.labels[e.Key()]
		if kinds.IsNamespaces(n.schedule.Resource) {
			key.namespace.Namespace = e.Name
		}
		if groups[key] == nil {
			groups[key] = map[unique.Handle[string]]soonGroup{}
		}
		groups[key][own] = groups[key][own].with(1, e)
	}
	return groups
}

// groups returns what goes soon. namespaceLabels are those of a scope's Namespace, as last seen.
func (n *Notifier) groups(now policy.Instant, node string, namespaceLabels func(kube.Key) map[string]string) (groups []alertmanager.Group) {
	for key, byOwn := range n.soon(now) {
		merged, sets := map[string]soonGroup{}, map[string]labels.Set{}
		for own, g := range byOwn {
			var ownLabels labels.Set
			if own != (unique.Handle[string]{}) && len(byOwn) <= maxLabelSets {
				ownLabels, _ = labels.ConvertSelectorToLabelsMap(own.Value()) // The API server has checked them.
			}
			set := n.pick(ownLabels, namespaceLabels(key.namespace))
			merged[set.String()], sets[set.String()] = merged[set.String()].with(g.count, g.first...), set
		}
		cluster, _ := n.schedule.Cluster(key.namespace.Workspace)
		for _, text := range slices.Sorted(maps.Keys(merged)) {
			group := alertmanager.Group{
				Cluster: cluster, Node: node, Namespace: key.namespace.Namespace, Rule: key.rule, Kind: n.schedule.Resource.Kind,
				Labels: map[string]string{}, Count: merged[text].count,
			}
			for name, value := range sets[text] {
				group.Labels[config.MetadataKey(name).AlertLabel()] = value
			}
			for _, e := range merged[text].first {
				advice := n.advise(e)
				group.First = append(group.First, alertmanager.Object{Name: e.Name, Deadline: e.Deadline.Time(), Advice: advice.lead, Command: advice.command})
			}
			groups = append(groups, group)
		}
	}
	return groups
}

// withMissing adds the old groups of each namespace and rule that has none now.
func withMissing(groups, old []alertmanager.Group) []alertmanager.Group {
	present := map[[3]string]bool{}
	for _, g := range groups {
		present[[3]string{g.Cluster, g.Namespace, g.Rule}] = true
	}
	for _, g := range old {
		if !present[[3]string{g.Cluster, g.Namespace, g.Rule}] {
			groups = append(groups, g)
		}
	}
	return groups
}

// AlertGroups returns the objects that are within their notifyBefore. It ends no alert while the view has a gap, since one
// that ends and starts again is two messages: gap says that objects may be undecided.
func (n *Notifier) AlertGroups(node string, gap bool) []alertmanager.Group {
	b, namespaces := n.schedule, n.cluster.Informers.Namespaces
	if !b.Alerts {
		n.alerted = nil
		return nil
	}
	var unlabelled error
	if b.CopiesNamespaceLabels() {
		unlabelled = namespaces.Stale()
	}
	if !b.Complete || errors.Is(unlabelled, kube.ErrStarting) {
		return n.alerted
	}
	last := n.alerted
	n.alerted = n.groups(policy.Floor(n.cluster.Now()), node, func(scope kube.Key) map[string]string {
		namespace, _ := namespaces.Get(informer.NamespaceOf(scope))
		return namespace.Labels
	})
	if gap {
		n.alerted = withMissing(n.alerted, last)
	}
	if n.logged.Began("unlabelled", unlabelled != nil && n.alerted != nil) && !kube.IsUnreachable(unlabelled) {
		n.cluster.Log.Warn("Cannot read Namespaces, so alerts may lack their labels", "kind", b.Resource.Kind, "err", kube.WithHint(unlabelled))
	}
	return n.alerted
}

// alertsOn reports whether a warned entry has an alert now. A backlog that is merely on its way out has none.
func (n *Notifier) alertsOn(e *schedule.Entry, now policy.Instant) bool {
	if e.Failures() > 0 || e.Held() != nil || e.Phase == schedule.PhaseBlocked && !n.schedule.Waits(e.Scope.Key.Namespace) {
		e.Notified = true
	}
	return e.Notified && e.Deadline.Add(-e.NoticePeriod()) <= now
}
