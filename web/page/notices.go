package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/state"
)

// These are the thresholds of the alerts.
const (
	maxSkew            = 5 * time.Second
	certificateWarning = 7 * day
	longestStart       = 15 * time.Minute
	longestTermination = time.Hour
)

// recently reports whether a failure is so fresh that its cause may still be there.
func (v *view) recently(failedAt time.Time) bool { return v.Now.Sub(failedAt) < 5*time.Minute }

// notices are the faults that belong to no row. They must follow the rows, which claim their rules' health.
func (v *view) notices() (notices []status) {
	add := func(holds bool, cluster, name string, t tone, label, cause string) {
		s := newStatus(cluster, name, "")
		if s.flag(holds, t, label, cause); holds {
			notices = append(notices, s)
		}
	}
	add(v.ConfigProblem != "", "", "Config", bad, "Refused", "The last good one stays in force, and a restart would fail.\n"+v.ConfigProblem)
	add(v.WebhookProblem != "", "", "Webhook", bad, "Not ready", "This replica admits nothing: "+v.WebhookProblem)
	add(v.Interim, "", "etcd", bad, "Full", "Only TTL rules run. Do not restart this replica: no other can take the Lease. docs/runbook.md says how to get space back.")
	add(v.LeaseProblem != "" && !v.Interim, "", "Lease", bad, "Unusable", "This replica cannot lead or take over: "+v.LeaseProblem)
	add(v.Stops.Problem != "", "", "State", warning, "Unavailable", v.Stops.Problem)
	add(!v.Certificate.IsZero() && v.Certificate.Sub(v.Now) < certificateWarning, "", "Certificate", warning, "Expiring",
		"The webhook's certificate ends "+until(v.Now, v.Certificate)+", and quotas then reject what they cover.")
	add(v.recently(v.NotificationFailedAt), "", "Warnings", warning, "Failing", "Alerts do not reach Alertmanager, and their objects go all the same. The log says why.")
	add(v.PruneProblem != "", "", "Archive", warning, "Growing", "Old records cannot be removed: "+v.PruneProblem)
	for _, u := range v.Undo {
		add(u.Problem != "", u.Cluster, "Undo", warning, "Growing", u.Problem)
		add(u.Unrecorded > 0, u.Cluster, "Undo", warning, "Missed",
			fmt.Sprintf("Deletions that cannot be taken back: %d. The log says why.", u.Unrecorded))
		add(u.Volumes > 0, u.Cluster, "Volumes", muted, "Retained",
			fmt.Sprintf("For undo: %d, with %.1f GiB. The last goes %s; tidemark status lists them.",
				u.Volumes, float64(u.VolumeBytes)/(1<<30), until(v.Now, u.Until)))
	}
	for _, q := range v.Quota {
		add(q.Problem != "" && v.WebhookProblem == "", q.Cluster, "Quotas", bad, "Out of date", "This replica cannot follow the quotas, and misses their edits: "+q.Problem)
		add(v.recently(q.FailedAt), q.Cluster, "Reviews", bad, "Failing",
			"A request could not be checked against its quotas "+ago(v.Now, q.FailedAt)+", so it was rejected or went unchecked.")
	}
	for _, cause := range v.Stranded {
		add(true, "", "Outside data", warning, "Idle", cause)
	}
	for _, problem := range v.Fleet.Problems {
		add(true, "", "Fleet", bad, "Incomplete", problem)
	}
	for _, cluster := range slices.Sorted(maps.Keys(v.Skew)) {
		skew := v.Skew[cluster].Abs()
		add(skew > maxSkew, cluster, "Clock", warning, "Off", "This machine and the API server differ by "+roughly(skew)+" or more. Check NTP on both.")
	}
	for _, n := range v.TTL.ExpiryRules {
		add(n.Halted+n.NotReady > 0, n.Cluster, "ExpiryRules", warning, "Stopped",
			fmt.Sprintf("Halted: %d. Not ready: %d. Their owners can mend them; kubectl get expiryrules -A lists them.", n.Halted, n.NotReady))
	}
	notices = append(notices, convert(v.Stops.Pauses, v.pauseStatus)...)
	// A rule that could not even start has health and nothing else.
	for _, h := range v.Rules {
		if s := v.claim(h.Cluster, h.Rule, false); s.troubled() {
			notices = append(notices, s)
		}
	}
	return notices
}

func (v *view) pauseStatus(p state.PauseStatus) status {
	return status{Name: cmp.Or(p.Rule, "Deleting"), Tone: warning, Label: "Paused", Cause: "Objects stay while " + p.String() + ". To go on" + v.whose() + ":", Fix: p.Fix}
}

// whose warns that a cure will not work in this Pod: neither a node nor a dry run may end a pause.
func (v *view) whose() string {
	if v.Node != "" || v.DryRun {
		return ", with your own rights"
	}
	return ""
}
