package collector

//go:generate go test -run TestTheMetricsPageIsCurrent -update-docs

import (
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	versioncollector "github.com/prometheus/client_golang/prometheus/collectors/version"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/internal/state"
	"github.com/tidemark/tidemark/internal/undo"
	"github.com/tidemark/tidemark/reconcile/external/controller"
	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/reconcile/quota"
	"github.com/tidemark/tidemark/reconcile/storage"
	"github.com/tidemark/tidemark/reconcile/sweep"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/test/manual"
	"github.com/tidemark/tidemark/test/rig"
)

// everything has a series of each metric.
func everything() State {
	one, counted := map[string]int{"a": 1}, map[string]uint64{"a": 1}
	forecast := &v1alpha1.Forecast{Steps: []v1alpha1.ForecastStep{{At: metav1.Now()}}, Reclaimable: &resource.Quantity{}}
	return State{
		Report: Report{
			Leader: true, Rules: []health.Status{{Errors: counted}}, Fleet: fleet.Snapshot{Clusters: []fleet.Cluster{{}}},
			Sweeps: []sweep.Status{{}}, Externals: []controller.Status{{}}, Undo: []undo.Status{{}},
			Storage: []storage.Status{{Size: 1, Limit: 1, Kinds: []storage.Kind{{Bytes: 1}}}},
			Quotas:  []quota.Status{{Usage: &v1alpha1.Usage{}, Forecast: forecast, Claims: []v1alpha1.Claim{{}}}},
		},
		TTL: ttl.Snapshot{
			Rules: []ttl.RuleState{{AnyKind: true}}, ExpiryRules: []ttl.ExpiryRuleCounts{{}},
			Counts: []ttl.Count{{Held: one, ByNamespace: one, Reclaims: true}},
		},
		Webhooks: []quota.Snapshot{{
			Admissions: []quota.Admissions{{ByResult: counted}}, Durations: map[string]histogram.Counts{"a": {}}, LedgerWrites: counted,
		}},
		Skew: map[string]time.Duration{"": 0}, Archive: map[state.ID]archive.Writes{{}: {}}, Certificate: time.Now(),
	}
}

func TestTheMetricsPageIsCurrent(t *testing.T) {
	metrics := make(chan prometheus.Metric, 1000)
	Collector{Read: everything}.Collect(metrics)
	versioncollector.NewCollector("tidemark").Collect(metrics)
	close(metrics)
	var rows []string
	desc := regexp.MustCompile(`fqName: "(tidemark_\w+)", help: (".*?"), (?:unit|constLabels): .*variableLabels: \{(.*)\}\}`)
	for metric := range metrics {
		match := desc.FindStringSubmatch(metric.Desc().String())
		help, err := strconv.Unquote(match[2])
		rig.Must(t, err)
		rows = append(rows, manual.Row("`"+match[1]+"`", strings.ReplaceAll(match[3], ",", ", "), help))
	}
	slices.Sort(rows)
	rows = slices.Compact(rows)

	sources, err := filepath.Glob("*.go")
	rig.Must(t, err)
	added := regexp.MustCompile(`(?:\.add\(|\.flag\(|\.histogram\(|addBy\([^"]*)"(\w+)"`)
	for _, source := range sources {
		for _, name := range added.FindAllStringSubmatch(rig.ReadFile(t, source), -1) {
			if !strings.Contains(strings.Join(rows, ""), "`tidemark_"+name[1]+"`") {
				t.Errorf("%s would be missing from the page; add to everything what brings it about", name[1])
			}
		}
	}

	var page strings.Builder
	for _, section := range [][2]string{
		{"TTL rules", "ttl_|expiry_"}, {"Undo, the archive and warnings", "undo_|archive_|notifications_"}, {"Sweeps", "sweep_"}, {"Externals", "external_"},
		{"Quotas", "quota_|webhook_"}, {"Storage", "storage_"}, {"Clusters", "cluster|fleet_"}, {"The daemon, and every kind of rule", ""},
	} {
		page.WriteString("\n## " + section[0] + "\n\n" + manual.Header("Metric", "Labels", "Meaning"))
		belongs := regexp.MustCompile("^. `tidemark_(" + section[1] + ")").MatchString
		for _, row := range rows {
			if belongs(row) {
				page.WriteString(row)
			}
		}
		rows = slices.DeleteFunc(rows, belongs)
	}
	manual.Generated(t, "metrics.md", page.String())
}
