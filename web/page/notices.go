package page

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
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

// notices are the faults that belong to no row, and concern everyone.
type notices []row

func (n *notices) add(holds bool, cluster, name string, t tone, label, cause string) {
	if holds {
		*n = append(*n, row{Cluster: cluster, Name: name, Tone: t, Label: label, Cause: cause})
	}
}

// notices must follow the rows, which claim their rules' health.
func (v *view) notices() (n notices) {
	for _, c := range v.Fleet.Clusters {
		n.add(!c.Up, "", cmp.Or(c.Name, "This cluster"), bad, "Down", c.Cause+"\nNothing is deleted there until it answers, and then all goes on "+
			"by itself. Check the network and the credentials: try kubectl get --raw /version with Tidemark's kubeconfig.")
	}
	n.add(v.Filter.problem != "", "", "Filter", bad, "Incomplete", v.Filter.problem)
	n.add(v.ConfigProblem != "", "", "Config", bad, "Refused", "The last good one stays in force, and a restart would fail.\n"+v.ConfigProblem)
	n.add(v.Interim, "", "etcd", bad, "Full",
		"Only TTL rules run. Do not restart this replica: no other can take the Lease. docs/runbook.md says how to get space back.")
	n.add(!v.Certificate.IsZero() && v.Certificate.Sub(v.Now) < certificateWarning, "", "Certificate", warning, "Expiring",
		"The webhook's certificate ends "+until(v.Now, v.Certificate)+", and quotas then reject what they cover.")
	n.add(v.recently(v.NotificationFailedAt), "", "Warnings", warning, "Failing",
		"Alerts do not reach Alertmanager, and their objects go all the same. The log says why.")
	n.add(v.PruneProblem != "", "", "Archive", warning, "Growing", "Old records cannot be removed: "+v.PruneProblem)
	for _, cause := range v.Stranded {
		n.add(true, "", "Outside data", warning, "Idle", cause)
	}
	for _, problem := range v.Fleet.Problems {
		n.add(true, "", "Fleet", bad, "Incomplete", problem)
	}
	for _, p := range v.Stops.Pauses {
		cause := "Objects stay while " + p.String() + ". To go on"
		if v.Node != "" || v.DryRun {
			cause += ", with your own rights" // Neither may end a pause.
		}
		n = append(n, row{Name: cmp.Or(p.Rule, "Deleting"), Tone: warning, Label: "Paused", Cause: cause + ":", Fix: p.Fix})
	}
	return append(n, slices.DeleteFunc(v.clusterNotices(), func(r row) bool { return v.down[r.Cluster] })...)
}

// clusterNotices are those that an outage would only repeat.
func (v *view) clusterNotices() (n notices) {
	n.add(v.WebhookProblem != "", "", "Webhook", bad, "Not ready", "This replica admits nothing: "+v.WebhookProblem)
	n.add(v.LeaseProblem != "" && !v.Interim, "", "Lease", bad, "Unusable", "This replica cannot lead or take over: "+v.LeaseProblem)
	n.add(v.Stops.Problem != "", "", "State", warning, "Unavailable", v.Stops.Problem)
	for _, u := range v.Undo {
		n.add(u.Problem != "", u.Cluster, "Undo", warning, "Growing", u.Problem)
		n.add(u.Unrecorded > 0, u.Cluster, "Undo", warning, "Missed",
			fmt.Sprintf("Deletions that cannot be taken back: %d. The log says why.", u.Unrecorded))
		n.add(u.Volumes > 0, u.Cluster, "Volumes", muted, "Retained",
			fmt.Sprintf("For undo: %d, with %.1f GiB. The last goes %s; tidemark status lists them.",
				u.Volumes, float64(u.VolumeBytes)/(1<<30), until(v.Now, u.Until)))
	}
	for _, w := range v.Webhooks {
		n.add(w.Problem != "" && v.WebhookProblem == "", w.Cluster, "Quotas", bad, "Out of date",
			"This replica cannot follow the quotas, and misses their edits: "+w.Problem)
		n.add(v.recently(w.FailedAt), w.Cluster, "Reviews", bad, "Failing",
			"A request could not be checked against its quotas "+ago(v.Now, w.FailedAt)+", so it was rejected or went unchecked.")
	}
	for _, cluster := range slices.Sorted(maps.Keys(v.Skew)) {
		skew := v.Skew[cluster].Abs()
		n.add(skew > maxSkew, cluster, "Clock", warning, "Off",
			"This machine and the API server differ by "+roughly(skew)+" or more. Check NTP on both.")
	}
	for _, e := range v.TTL.ExpiryRules {
		n.add(e.Halted+e.NotReady > 0, e.Cluster, "ExpiryRules", warning, "Stopped",
			fmt.Sprintf("Halted: %d. Not ready: %d. Their owners can mend them; kubectl get expiryrules -A lists them.", e.Halted, e.NotReady))
	}
	// A rule that could not even start has health and nothing else.
	for _, h := range v.Rules {
		r := v.claim(h.ID, "", false)
		n.add(r.Tone >= warning, r.Cluster, r.Name, r.Tone, r.Label, r.Cause)
	}
	return n
}
