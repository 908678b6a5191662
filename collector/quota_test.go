package collector

import (
	"fmt"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/reconcile/quota"
)

func TestAGroupHasFourSeriesAndItsQuotaTheSums(t *testing.T) {
	const groups = 3000
	var snapshot quota.Snapshot
	for i := range groups {
		group := fmt.Sprint("team-", i)
		snapshot.Quotas = append(snapshot.Quotas, quota.Status{
			Name: "gpus", Group: group, Ready: i != 7, Usage: &v1alpha1.Usage{}, Reservations: 2,
			Forecast: &v1alpha1.Forecast{Total: resource.MustParse("3"), Steps: []v1alpha1.ForecastStep{{}}},
		})
		snapshot.Admissions = append(snapshot.Admissions,
			quota.Admissions{Name: "gpus", Group: group, ByResult: map[string]uint64{"allowed": 5, "denied": 1, "exceeded": 0, "error": 0}})
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(Collector{Read: func() State {
		return State{Report: Report{Quotas: snapshot.Quotas}, Webhooks: []quota.Snapshot{snapshot}}
	}})
	families, err := registry.Gather()
	if err != nil {
		t.Fatal(err)
	}
	grouped, whole := 0, map[string]float64{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if strings.Contains(series.String(), "team-") {
				grouped++
			} else {
				whole[strings.TrimPrefix(family.GetName(), "tidemark_quota_")] += series.GetGauge().GetValue() + series.GetCounter().GetValue()
			}
		}
	}
	if grouped != 4*groups {
		t.Errorf("%d groups have %d series", groups, grouped)
	}
	for name, want := range map[string]float64{"ready": 0, "reservations": 2 * groups, "expiring": 3 * groups, "admissions_total": 5 * groups} {
		if got, exported := whole[name]; !exported || got != want {
			t.Errorf("%s is %v, want %v", name, got, want)
		}
	}
}
