package collector

import (
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

var (
	tracked       = perCluster("ttl_tracked_objects", "Objects that have a deadline and are not yet deleted.", "rule", "kind")
	overdue       = perCluster("ttl_overdue_objects", "Tracked objects whose deadline has passed, also in a dry run, a halt or a pause.", "rule", "kind")
	invalid       = perCluster("ttl_invalid_objects", "Objects that are kept because a value on them cannot be read.", "rule", "kind")
	terminating   = perCluster("ttl_terminating_objects", "Objects with a deadline that are being deleted and still exist.", "rule", "kind")
	held          = perCluster("ttl_held_objects", "Objects kept past their deadline by a check just before the DELETE, or by an ExpiryRule's halt or dry run. They do not count as overdue.", "rule", "kind", "reason")
	recreated     = perCluster("ttl_recreated_objects", "Objects whose deletion is put off because they keep being created again, already expired. They do not count as overdue.", "rule", "kind")
	byNamespace   = perCluster("ttl_namespace_tracked_objects", "Tracked objects by namespace. Only with --collector.namespaces.", "rule", "kind", "namespace")
	deleted       = perCluster("ttl_deleted_objects_total", "Deletions that the API server accepted. One whose reply was lost is not counted.", "rule", "kind")
	reclaimed     = perCluster("ttl_reclaimed_objects_total", "Deletions before the deadline, to make room in a quota. They count among the deleted too.", "rule", "kind")
	lastDeletion  = perCluster("ttl_last_deletion_timestamp_seconds", "When the last deletion was accepted; 0 before the first.", "rule", "kind")
	lateness      = perCluster("ttl_lateness_seconds", "A histogram of the time from a deadline to the accepted deletion. Objects that keepLast spared past theirs are left out.", "rule", "kind")
	halted        = perCluster("ttl_halted", "1 while the brake keeps objects of the rule: a change made too many overdue, or its first deletion waits for an approval.", "rule")
	dryRun        = perCluster("ttl_dry_run", "1 if the rule only logs what it would delete.", "rule")
	skipped       = perCluster("ttl_skipped_kinds", `Kinds that RBAC withholds from a rule with kind "*".`, "rule")
	expiryRules   = perCluster("expiry_rules", "ExpiryRules that are ready, not_ready or halted. Only while a rule delegates.", "state")
	archiveWrites = perCluster("archive_writes_total", "Attempts to archive an object, by success or failure. A Namespace with its contents counts once.", "rule", "result")
	notifications = perProcess("notifications_total", "Alerts that were sent or that failed, for each attempt on each Alertmanager; and those dropped for lack of room, once a minute.", "result")
)

func (s *scrape) ttl() {
	for _, n := range s.TTL.Counts {
		s.ttlCount(n)
	}
	for _, n := range s.TTL.ExpiryRules {
		s.add(expiryRules, float64(n.Ready), n.Cluster, "ready")
		s.add(expiryRules, float64(n.NotReady), n.Cluster, "not_ready")
		s.add(expiryRules, float64(n.Halted), n.Cluster, "halted")
	}
	for _, r := range s.TTL.Rules {
		s.flag(halted, r.Halted, r.Cluster, r.Rule)
		if s.flag(dryRun, r.DryRun, r.Cluster, r.Rule); r.AnyKind {
			s.add(skipped, float64(r.Skipped), r.Cluster, r.Rule)
		}
	}
	for _, h := range s.Stops.Halts {
		if h.Rule == config.ArchiveRule {
			s.flag(halted, h.Objects > 0, h.Cluster, h.Rule)
		}
	}
	for source, writes := range s.Archive {
		s.add(archiveWrites, float64(writes.Stored), source.Cluster, source.Rule, "success")
		s.add(archiveWrites, float64(writes.Failed), source.Cluster, source.Rule, "failure")
	}
	s.add(notifications, float64(s.Notifications.Sent), "sent")
	s.add(notifications, float64(s.Notifications.Failed), "failed")
	s.add(notifications, float64(s.Notifications.Dropped), "dropped")
}

func (s *scrape) ttlCount(n ttl.Count) {
	add := func(f *family, value int, more ...string) {
		s.add(f, float64(value), append([]string{n.Cluster, n.Rule, n.Kind}, more...)...)
	}
	add(tracked, n.Tracked)
	add(overdue, n.Overdue)
	add(invalid, n.Invalid)
	add(terminating, n.Terminating)
	add(recreated, n.Recreated)
	if add(deleted, int(n.Deleted)); n.Reclaims {
		add(reclaimed, int(n.Reclaimed))
	}
	for namespace, count := range n.ByNamespace {
		add(byNamespace, count, namespace)
	}
	for reason, count := range n.Held {
		add(held, count, reason)
	}
	s.add(lastDeletion, max(0, float64(n.LastDeletion.UnixMilli())/1000), n.Cluster, n.Rule, n.Kind)
	s.histogram(lateness, n.Lateness, n.Cluster, n.Rule, n.Kind)
}
