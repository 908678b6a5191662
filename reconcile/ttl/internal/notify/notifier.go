// Package notify tells people what becomes of the objects of one kind: in the log, by Events, and through Alertmanager.
package notify

import (
	"context"
	"log/slog"
	"unique"

	"github.com/tidemark/tidemark/internal/alertmanager"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// Notifier is the feature that does so. Unless it says otherwise, a method needs the schedule's lock.
type Notifier struct {
	schedule.Passive
	cluster  *cluster.Cluster
	schedule *schedule.Schedule
	bursts   logonce.Bursts
	logged   logonce.States
	// labels are those of each object's own labels that its alert copies, as "KEY=VALUE,...".
	labels map[kube.Key]unique.Handle[string]
	// warned are the entries that may have an alert, and alerted is the last answer of AlertGroups.
	warned  map[*schedule.Entry]bool
	alerted map[soonKey][]alertmanager.Group
}

func New(c *cluster.Cluster, b *schedule.Schedule) *Notifier {
	return &Notifier{
		cluster: c, schedule: b,
		labels: map[kube.Key]unique.Handle[string]{}, warned: map[*schedule.Entry]bool{}, alerted: map[soonKey][]alertmanager.Group{},
	}
}

func (n *Notifier) Observe(object *kube.Object, _ []policy.Decision, _ policy.Instant) bool {
	if n.Forget(object.Key); n.schedule.AlertLabels != nil {
		if own := n.pick(object.Labels, nil); own != "" {
			n.labels[object.Key] = unique.Make(own)
		}
	}
	return false
}

func (n *Notifier) Forget(key kube.Key) { delete(n.labels, key) }

// Queued implements schedule.Feature. A new leader has raised no Event for an entry that is kept past
// its deadline, but must go on with its alert.
func (n *Notifier) Queued(e *schedule.Entry, entered bool) {
	switch {
	case !entered:
		delete(n.warned, e)
	case n.schedule.Alerts && e.Phase >= schedule.PhaseWaiting && e.NoticePeriod() > 0 && !e.Rule.OnlyLogs &&
		(e.Notified || e.Phase > schedule.PhaseDue):
		n.warned[e] = true
	}
}

// LogSome logs about an object, unless many of its rule have just had the same line.
func (n *Notifier) LogSome(level slog.Level, r *policy.Rule, key kube.Key, message string, attributes ...any) {
	kind := n.schedule.Resource.Kind
	if n.bursts.Admit(r.Name+" "+message, func(more int) {
		n.cluster.Log.Log(context.Background(), level, "Left out more lines like this one; `tidemark plan` lists the objects",
			"line", message, "rule", r.Name, "kind", kind, "more", more)
	}) {
		n.cluster.Log.Log(context.Background(), level, message, append(n.About(r, kind, key), attributes...)...)
	}
}

// About returns the attributes that name an object in the log. It needs no lock.
func (n *Notifier) About(r *policy.Rule, kind string, key kube.Key) (attributes []any) {
	if key.Workspace != "" {
		path, _ := n.cluster.Workspaces.Path(key.Workspace)
		attributes = append(attributes, "workspace", path)
	}
	if name := r.TenantName(); name != "" {
		attributes = append(attributes, "expiry_rule", name)
	}
	return append(attributes, "rule", r.Name, "kind", kind, "object", key.String())
}

func (n *Notifier) Flush() { n.bursts.Flush() }
