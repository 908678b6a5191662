package main

import "github.com/grafana/grafana-foundation-sdk/go/units"

// ofEtcd takes the maximum, since every replica reports the same etcd.
func ofEtcd(metric string) string {
	return "max by (cluster) (tidemark_storage_" + metric + "{CLUSTER})"
}

func ofKinds(metric string) []query {
	return []query{{"{{cluster}} {{resource}}", "topk(10, max by (cluster, resource) (tidemark_storage_" + metric + "{CLUSTER}))"}}
}

var storage = board{
	name: "storage", title: "Storage", description: "How full etcd is, and who fills it.",
	variables: []variable{jobVariable, clusterVariable},
	rows: []row{
		{"", []panel{
			shares{"How full etcd is", "Its file as a share of storage.limit.", query{"etcd {{cluster}}", ofEtcd("size_bytes") + " / " + ofEtcd("limit_bytes")}},
			graph{"Size", "The file of the largest member. It shrinks only on a defrag.", units.BytesIEC, []query{
				{"{{cluster}} size", ofEtcd("size_bytes")},
				{"{{cluster}} limit", ofEtcd("limit_bytes")},
			}},
		}},
		{"", []panel{
			graph{"Growth", "What the file has kept up. A jump, or regrowth after a defrag, is none.", units.BytesPerSecondIEC, []query{
				{"etcd {{cluster}}", ofEtcd("growth_bytes_per_second")},
			}},
			graph{"Time left", "Until that growth reaches the limit. A week stands for a week or more.", units.Seconds, []query{
				{"etcd {{cluster}}", "clamp(min by (cluster) (tidemark_storage_full_timestamp_seconds{CLUSTER}) - time(), 0, 7 * 86400)"},
			}},
		}},
		{"Kinds", []panel{
			graph{"Live bytes", "The ten largest kinds, without their history. Needs Kubernetes 1.34.", units.BytesIEC, ofKinds("live_bytes")},
			graph{"Stored objects", "The ten most numerous of the largest kinds.", units.Short, ofKinds("objects")},
		}},
		{"Runaways", []panel{
			graph{"Writers that fill etcd", "1 while a writer is taken for a runaway.", units.Short, []query{
				{"{{cluster}} {{user}} {{resource}} {{namespace}}", "max by (cluster, user, resource, namespace) (tidemark_storage_runaway{CLUSTER})"},
			}},
			graph{"Writes denied", "Under `runaway: deny`, on all replicas.", units.RequestsPerSecond, []query{
				{"etcd {{cluster}}", "sum by (cluster) (rate(tidemark_storage_denied_total{CLUSTER}[RATE]))"},
			}},
		}},
	},
}
