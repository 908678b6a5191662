package main

import "github.com/grafana/grafana-foundation-sdk/go/units"

const (
	quotaLegend = "{{cluster}} {{namespace}} {{quota}} {{group}}"
	allocated   = "(tidemark_quota_used{QUOTA} + tidemark_quota_reserved{QUOTA})"
	// fullness has no series for a limit of 0.
	fullness = "max by (cluster, namespace, quota, group) (" + allocated + " / (tidemark_quota_limit{QUOTA} > 0))"
)

// perQuota has a series for each quota, or each group of one. It takes the maximum, since an old and a new leader can both be in one scrape interval.
func perQuota(metric string) string {
	return "max by (cluster, namespace, quota, group) (tidemark_quota_" + metric + "{QUOTA})"
}

// ofWhole has a series for each quota, whichever of its groups is chosen.
func ofWhole(metric string) string {
	return "max by (cluster, namespace, quota) (tidemark_quota_" + metric + "{WHOLE})"
}

var (
	exceeded = figure{"Quotas exceeded", "Quotas, or groups of one, whose usage is above their limit.", "sum(" + perQuota("used") + " > bool " + perQuota("limit") + ")", alarming}
	fullest  = shares{"Fullest quotas", "Allocated as a share of the limit, for the ten fullest. Limits of 0 are left out.", query{quotaLegend, "sort_desc(topk(10, " + fullness + "))"}}
)

var quotas = board{
	name: "quotas", title: "Quotas", description: "Usage against the limits, and what admission decides.",
	variables: []variable{jobVariable, clusterVariable, namespaceVariable, quotaVariable, groupVariable},
	rows: []row{
		{"", []panel{
			figure{"Quotas", "CustomQuotas and GlobalCustomQuotas.", "count(max by (cluster, namespace, quota) (tidemark_quota_limit{QUOTA}))", neutral},
			figure{"Quotas not ready", "Quotas that are not counted or not enforced, in any of their groups.", "sum(1 - " + ofWhole("ready") + ")", alarming},
			figure{"Quotas nearly full", "Quotas, or groups of one, with 90% or more of their limit allocated, the exceeded ones too. Limits of 0 are left out.", "sum(" + fullness + " >= bool 0.9)", worrying},
			exceeded,
			figure{"Reservations", "Admitted requests whose objects have not been seen yet, in all groups.", "sum(" + ofWhole("reservations") + ")", neutral},
			figure{"Denied", "Denials in the time range, as Prometheus estimates them across restarts.", `round(sum(increase(tidemark_quota_admissions_total{QUOTA, result="denied"}[$__range])))`, neutral},
		}},
		{"", []panel{
			fullest,
			graph{"Share of the limit", "Allocated as a share of the limit, for the ten fullest at each moment.", units.PercentUnit, []query{{quotaLegend, "topk(10, " + fullness + ")"}}},
		}},
		{"Usage, in each quota's own unit", []panel{
			graph{"Against the limit", "Allocated is used plus reserved. Choose one quota above to read this well.", units.Short, []query{
				{quotaLegend + ": limit", perQuota("limit")},
				{quotaLegend + ": allocated", "max by (cluster, namespace, quota, group) " + allocated},
				{quotaLegend + ": used", perQuota("used")},
				{quotaLegend + ": reserved", perQuota("reserved")},
			}},
			graph{"Due to expire", "Usage that TTL rules will free, and how much of it could be reclaimed now, in all groups.", units.Short, []query{
				{quotaLegend, ofWhole("expiring")},
				{quotaLegend + ": reclaimable", ofWhole("reclaimable")},
			}},
		}},
		{"Admission", []panel{
			graph{"Decisions", "Requests that would grow usage, on all replicas and in all groups. `exceeded` is what Warn or Audit let through.", units.RequestsPerSecond, byResult("rate(tidemark_quota_admissions_total{WHOLE}[RATE])")},
			graph{"Denials by quota", "The ten quotas that refuse the most.", units.RequestsPerSecond, []query{
				{quotaLegend, `topk(10, sum by (cluster, namespace, quota, group) (rate(tidemark_quota_admissions_total{QUOTA, result="denied"}[RATE])))`},
			}},
			graph{"Admission latency", "How long a review takes, for all quotas of the cluster.", units.Seconds, quantiles("tidemark_quota_admission_duration_seconds_bucket{CLUSTER}")},
			graph{"Ledger writes", "Writes to all ledgers of the cluster. A conflict is retried, unseen by the client.", units.OpsPerSecond, byResult("rate(tidemark_quota_ledger_writes_total{CLUSTER}[RATE])")},
		}},
	},
}
