package main

import "github.com/grafana/grafana-foundation-sdk/go/units"

// overdueForReal leaves out rules in dry run, whose objects stay overdue by design.
const overdueForReal = "tidemark_ttl_overdue_objects{RULE} and ignoring (kind) tidemark_ttl_dry_run == 0"

var (
	tracked = figure{"Tracked", "Objects that have a deadline and are not yet deleted.", "sum(tidemark_ttl_tracked_objects{RULE})", neutral}
	overdue = figure{"Overdue", "Objects past their deadline, apart from those of rules in dry run.", "sum(" + overdueForReal + ")", worrying}
)

var expiry = board{
	name: "expiry", title: "Expiry", description: "What TTL rules track and delete, and how punctually.",
	variables: []variable{jobVariable, clusterVariable, {"rule", "tidemark_ttl_dry_run{CLUSTER}"}, {"namespace", "tidemark_ttl_namespace_tracked_objects{RULE}"}},
	rows: []row{
		{"", []panel{
			tracked,
			figure{"Deleted", "Deletions in the time range, as Prometheus estimates them across restarts.", "round(sum(increase(tidemark_ttl_deleted_objects_total{RULE}[$__range])))", neutral},
			overdue,
			figure{"Would be deleted", "Objects past their deadline under rules in dry run.", "sum(tidemark_ttl_overdue_objects{RULE} and ignoring (kind) tidemark_ttl_dry_run == 1)", neutral},
			figure{"Invalid", "Objects that are kept because a value on them cannot be read.", "sum(tidemark_ttl_invalid_objects{RULE})", worrying},
			figure{"Terminating", "Objects that are being deleted and still exist, usually for a finalizer.", "sum(tidemark_ttl_terminating_objects{RULE})", neutral},
		}},
		{"", []panel{
			graph{"Tracked by rule", "Objects that have a deadline and are not yet deleted.", units.Short, byRule("tidemark_ttl_tracked_objects{RULE}")},
			graph{"Deletions by rule", "Deletions that the API server accepted each second.", units.OpsPerSecond, byRule("rate(tidemark_ttl_deleted_objects_total{RULE}[RATE])")},
		}},
		{"Punctuality", []panel{
			graph{"Lateness", "Time from a deadline to the accepted deletion. A backlog shows here in full.", units.Seconds, quantiles("tidemark_ttl_lateness_seconds_bucket{RULE}")},
			graph{"Overdue by rule", "Objects past their deadline, apart from those of rules in dry run.", units.Short, byRule(overdueForReal)},
			graph{"Failed deletions", "Deletions that were refused or lost each second.", units.OpsPerSecond, byRule(`rate(tidemark_errors_total{RULE, reason="delete"}[RATE])`)},
		}},
		{"Put off, and brought forward", []panel{
			graph{"Held by reason", "Objects that a check just before the DELETE keeps past their deadline.", units.Short, []query{
				{"{{rule}}: {{reason}}", "sum by (rule, reason) (tidemark_ttl_held_objects{RULE})"},
			}},
			graph{"Recreated by rule", "Objects whose deletion waits because something creates them again.", units.Short, byRule("tidemark_ttl_recreated_objects{RULE}")},
			graph{"Reclaimed by rule", "Objects deleted before their deadline each second, to make room in a quota.", units.OpsPerSecond, byRule("rate(tidemark_ttl_reclaimed_objects_total{RULE}[RATE])")},
		}},
		{"Archive, warnings and tenants", []panel{
			graph{"Archive writes", "Records stored each second. An object stays while its record fails.", units.OpsPerSecond, byResult("rate(tidemark_archive_writes_total{RULE}[RATE])")},
			graph{"Notifications", "Requests to Alertmanager each second. Not filtered by cluster.", units.OpsPerSecond, byResult("rate(tidemark_notifications_total{JOB}[RATE])")},
			graph{"ExpiryRules", "The tenants' own rules, by state.", units.Short, []query{{"{{state}}", "sum by (state) (tidemark_expiry_rules{CLUSTER})"}}},
		}},
		{"Undo", []panel{
			graph{"Kept for undo", "The records in the bin, and the capacity of the retained volumes.", units.BytesIEC, []query{
				{"bin", "sum(tidemark_undo_bin_bytes{CLUSTER})"}, {"volumes", "sum(tidemark_undo_retained_bytes{CLUSTER})"},
			}},
			graph{"Retained volumes", "Volumes whose claim can be restored. `tidemark status` lists them.", units.Short, []query{
				{"volumes", "sum(tidemark_undo_retained_volumes{CLUSTER})"},
			}},
			graph{"Unrecorded deletions", "Deletions each second that cannot be taken back.", units.OpsPerSecond, []query{
				{"deletions", "sum(rate(tidemark_undo_unrecorded_total{CLUSTER}[RATE]))"},
			}},
		}},
		{"Objects", []panel{
			graph{"Invalid by rule", "Objects kept for an unreadable value. `tidemark plan` lists them.", units.Short, byRule("tidemark_ttl_invalid_objects{RULE}")},
			graph{"Terminating by rule", "Objects that are being deleted and still exist.", units.Short, byRule("tidemark_ttl_terminating_objects{RULE}")},
			graph{"Tracked by namespace", "The ten namespaces with the most deadlines. Needs --collector.namespaces, and is the only panel that the namespace variable filters.", units.Short, []query{
				{"{{namespace}}", `topk(10, sum by (namespace) (tidemark_ttl_namespace_tracked_objects{RULE, namespace=~"$namespace"}))`},
			}},
		}},
	},
}
