package collector

import (
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/reconcile/ttl"
)

func (s subject) ttl(state *State) {
	const halted = "1 while the brake keeps objects of the rule: a change made too many overdue, or its first deletion waits for an approval."
	for _, r := range state.TTL.Rules {
		s := s.rule(r.ID)
		s.flag("ttl_halted", r.Halted, halted)
		if s.flag("ttl_dry_run", r.DryRun, "1 if the rule only logs what it would delete."); r.AnyKind {
			s.add("ttl_skipped_kinds", float64(r.Skipped), `Kinds that RBAC withholds from a rule with kind "*".`)
		}
	}
	for _, h := range state.Stops.Halts {
		if h.Rule == config.ArchiveRule {
			s.rule(h.ID).flag("ttl_halted", h.Objects > 0, halted)
		}
	}
	for i, n := range state.TTL.Counts {
		s.rule(n.ID).with("kind", n.Kind).ttlCount(n)
		// The archive's counts outlive a rule and its cluster, and their series must not.
		if writes, archived := state.Archive[n.ID]; archived && (i == 0 || state.TTL.Counts[i-1].ID != n.ID) {
			addBy(s.rule(n.ID), "archive_writes_total", "result", outcomes(writes.Stored, writes.Failed),
				"Attempts to archive an object, by success or failure. A Namespace with its contents counts once.")
		}
	}
	for _, n := range state.TTL.ExpiryRules {
		addBy(s.cluster(n.Cluster), "expiry_rules", "state", map[string]int{"ready": n.Ready, "not_ready": n.NotReady, "halted": n.Halted},
			"ExpiryRules that are ready, not_ready or halted. Only while a rule delegates.")
	}
	n := state.Notifications
	addBy(s, "notifications_total", "result", map[string]uint64{"sent": n.Sent, "failed": n.Failed, "dropped": n.Dropped},
		"Alerts that were sent or that failed, for each attempt on each Alertmanager; and those dropped for lack of room, once a minute.")
}

func (s subject) ttlCount(n ttl.Count) {
	const notOverdue = " They do not count as overdue."
	s.add("ttl_tracked_objects", float64(n.Tracked), "Objects that have a deadline and are not yet deleted.")
	s.add("ttl_overdue_objects", float64(n.Overdue), "Tracked objects whose deadline has passed, also in a dry run, a halt or a pause.")
	s.add("ttl_invalid_objects", float64(n.Invalid), "Objects that are kept because a value on them cannot be read.")
	s.add("ttl_terminating_objects", float64(n.Terminating), "Objects with a deadline that are being deleted and still exist.")
	addBy(s, "ttl_held_objects", "reason", n.Held,
		"Objects kept past their deadline by a check just before the DELETE, or by an ExpiryRule's halt or dry run."+notOverdue)
	s.add("ttl_recreated_objects", float64(n.Recreated),
		"Objects whose deletion is put off because they keep being created again, already expired."+notOverdue)
	addBy(s, "ttl_namespace_tracked_objects", "namespace", n.ByNamespace, "Tracked objects by namespace. Only with --collector.namespaces.")
	s.add("ttl_deleted_objects_total", float64(n.Deleted), "Deletions that the API server accepted. One whose reply was lost is not counted.")
	if n.Reclaims {
		s.add("ttl_reclaimed_objects_total", float64(n.Reclaimed),
			"Deletions before the deadline, to make room in a quota. They count among the deleted too.")
	}
	s.add("ttl_last_deletion_timestamp_seconds", max(0, float64(n.LastDeletion.UnixMilli())/1000),
		"When the last deletion was accepted; 0 before the first.")
	s.histogram("ttl_lateness_seconds", histogram.Lateness, n.Lateness,
		"A histogram of the time from a deadline to the accepted deletion. Objects that keepLast spared past theirs are left out.")
}

func (s subject) undo(state *State) {
	for _, u := range state.Undo {
		s := s.cluster(u.Cluster)
		s.add("undo_bin_bytes", float64(u.BinBytes), "What the records in the bin take of binSize. 0 on a standby.")
		s.add("undo_retained_volumes", float64(u.Volumes), "Volumes that are retained so that their claim can be restored. 0 on a standby.")
		s.add("undo_retained_bytes", float64(u.VolumeBytes), "The capacity of the retained volumes.")
		s.add("undo_unrecorded_total", float64(u.Unrecorded), "Deletions that cannot be taken back, for lack of room in the bin or of a right.")
	}
}
