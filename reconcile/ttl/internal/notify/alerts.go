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
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// maxLabelSets is the most groups into which objects' own labels may split one namespace, rule and kind.
// Beyond it their Namespace's labels count, so that no tenant can use up the cluster's alerts.
const maxLabelSets = 5

var noLabels = unique.Make("")

// pick returns the copied labels as "KEY=VALUE,...", each from the first set that has it.
func (n *Notifier) pick(first, second map[string]string) string {
	picked := labels.Set{}
	for _, key := range n.schedule.AlertLabels {
		if value := cmp.Or(first[string(key)], second[string(key)]); value != "" {
			picked[string(key)] = value
		}
	}
	return picked.String()
}

func parseLabels(text string) labels.Set {
	set, _ := labels.ConvertSelectorToLabelsMap(text) // The API server has checked them.
	return set
}

// soonKey is a namespace, which for a Namespace is itself, and a rule.
type soonKey struct {
	namespace kube.Key
	rule      string
}

// soon groups the entries that have an alert, and then by their own labels.
func (n *Notifier) soon(now policy.Instant) map[soonKey]map[string][]*schedule.Entry {
	groups := map[soonKey]map[string][]*schedule.Entry{}
	for e := range n.warned {
		// A backlog that is merely on its way out has no alert.
		if e.Failures() > 0 || e.Held() != nil || e.Phase == schedule.PhaseBlocked && !n.schedule.Waits(e.Scope.Key.Namespace) {
			e.Notified = true
		}
		if !e.Notified || e.Deadline.Add(-e.NoticePeriod()) > now {
			continue
		}
		key, own := soonKey{e.Scope.Key, e.Rule.Name}, cmp.Or(n.labels[e.Key()], noLabels).Value()
		if kinds.IsNamespaces(n.schedule.Resource) {
			key.namespace.Namespace = e.Name
		}
		if groups[key] == nil {
			groups[key] = map[string][]*schedule.Entry{}
		}
		groups[key][own] = append(groups[key][own], e)
	}
	return groups
}

// groups returns what goes soon in one namespace by one rule.
func (n *Notifier) groups(key soonKey, byOwn map[string][]*schedule.Entry, node string) (groups []alertmanager.Group) {
	namespace, _ := n.cluster.Informers.Namespaces.Get(informer.NamespaceOf(key.namespace))
	merged := map[string][]*schedule.Entry{}
	for own, entries := range byOwn {
		if len(byOwn) > maxLabelSets {
			own = ""
		}
		copied := n.pick(parseLabels(own), namespace.Labels)
		merged[copied] = append(merged[copied], entries...)
	}
	cluster, _ := n.schedule.Cluster(key.namespace.Workspace)
	for _, copied := range slices.Sorted(maps.Keys(merged)) {
		group := alertmanager.Group{
			Cluster: cluster, Node: node, Namespace: key.namespace.Namespace, Rule: key.rule, Kind: n.schedule.Resource.Kind,
			Labels: map[string]string{}, Count: len(merged[copied]),
		}
		for name, value := range parseLabels(copied) {
			group.Labels[config.MetadataKey(name).AlertLabel()] = value
		}
		for _, e := range earliest(merged[copied]) {
			lead, command := n.advise(e)
			group.First = append(group.First, alertmanager.Object{Name: e.Name, Deadline: e.Deadline.Time(), Advice: lead, Command: command})
		}
		groups = append(groups, group)
	}
	return groups
}

// earliest returns the entries that an alert can name, without sorting a whole backlog under the lock.
func earliest(entries []*schedule.Entry) (first []*schedule.Entry) {
	for _, e := range entries {
		first = shared.Ranked(first, e, alertmanager.MaxNamed, func(a, b *schedule.Entry) int {
			return cmp.Or(cmp.Compare(a.Deadline, b.Deadline), cmp.Compare(a.Name, b.Name))
		})
	}
	return first
}

// AlertGroups returns the objects that are within their notifyBefore. It ends no alert while the view has a gap, since one
// that ends and starts again is two messages: gap says that objects may be undecided.
func (n *Notifier) AlertGroups(node string, gap bool) []alertmanager.Group {
	b := n.schedule
	var unlabelled error
	if b.CopiesNamespaceLabels() {
		unlabelled = n.cluster.Informers.Namespaces.Stale()
	}
	if !b.Alerts {
		clear(n.alerted)
	} else if b.Complete && !errors.Is(unlabelled, kube.ErrStarting) {
		if !gap {
			clear(n.alerted)
		}
		for key, byOwn := range n.soon(policy.Floor(n.cluster.Now())) {
			n.alerted[key] = n.groups(key, byOwn, node)
		}
		if n.logged.Began("unlabelled", unlabelled != nil && len(n.alerted) > 0) && !kube.IsUnreachable(unlabelled) {
			n.cluster.Log.Warn("Cannot read Namespaces, so alerts may lack their labels", "kind", b.Resource.Kind, "err", kube.WithHint(unlabelled))
		}
	}
	return slices.Concat(slices.Collect(maps.Values(n.alerted))...)
}
