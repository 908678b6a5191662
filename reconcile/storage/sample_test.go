package storage

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func TestOldAndNewServersMetricsAreRead(t *testing.T) {
	const common = `# HELP apiserver_storage_size_bytes [STABLE] Size
apiserver_storage_size_bytes{storage_cluster_id="etcd-0"} 2.5e+08
apiserver_storage_size_bytes{storage_cluster_id="etcd-1"} 4096 1780000000000
process_start_time_seconds 1.78e+09
apiserver_request_total{code="201",dry_run="",group="batch",resource="jobs",subresource="",verb="POST"} 5
apiserver_request_total{code="200",dry_run="",group="batch",resource="jobs",subresource="status",verb="PATCH"} 2
apiserver_request_total{code="201",dry_run="All",group="batch",resource="jobs",subresource="",verb="POST"} 100
apiserver_request_total{code="403",dry_run="",group="batch",resource="jobs",subresource="",verb="POST"} 100
apiserver_request_total{code="200",dry_run="",group="batch",resource="jobs",subresource="",verb="LIST"} 100
apiserver_storage_objects{resource="jobs.batch"} 3
apiserver_storage_objects{resource="pods"} -1
apiserver_storage_objects{resource="
apiserver_storage_size_bytes NaN

`
	for want, text := range map[string]string{
		"[{jobs.batch 3 0}]": `apiserver_storage_events_received_total{resource="jobs.batch"} 9`,
		"[{jobs.batch 3 6000}]": `apiserver_storage_events_received_total{group="batch",resource="jobs"} 9
apiserver_resource_objects{group="batch",resource="jobs"} 3
apiserver_resource_size_estimate_bytes{group="batch",resource="jobs"} 6000
apiserver_resource_size_estimate_bytes{group="",resource="pods"} -1`,
	} {
		s := Sample{kinds: map[schema.GroupResource]usage{}}
		err := s.read(strings.NewReader(common + text))
		jobs := s.kinds[schema.GroupResource{Group: "batch", Resource: "jobs"}]
		if err != nil || s.Size != 250_000_000 || s.server != 1.78e9 || fmt.Sprint(s.Kinds()) != want || jobs.requests != 7 || jobs.changes != 9 {
			t.Errorf("want %s: %v, %+v", want, err, s)
		}
	}
}

// BenchmarkRead reads metrics of 5 MB, as a large cluster has.
func BenchmarkRead(b *testing.B) {
	var text strings.Builder
	for i := 0; text.Len() < 5e6; i++ {
		labels := fmt.Sprintf(`code="200",component="apiserver",dry_run="",group="example.org",resource="kind%d",scope="resource",verb="PUT"`, i/4)
		fmt.Fprintf(&text, "apiserver_request_total{%s} 1\n", labels)
		text.WriteString(strings.Repeat("apiserver_request_duration_seconds_bucket{"+labels+",le=\"1\"} 1\n", 15))
	}
	b.ReportAllocs()
	for b.Loop() {
		s := Sample{kinds: map[schema.GroupResource]usage{}}
		if err := s.read(strings.NewReader(text.String())); err != nil {
			b.Fatal(err)
		}
	}
}
