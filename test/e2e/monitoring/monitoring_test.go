// Package monitoring_test runs the dashboards and the alerts on a real Prometheus that scrapes two replicas.
package monitoring_test

import (
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

// headlines are the true figures after the workload, by the title of their panel.
var headlines = map[string]float64{
	"Leaders": 1, "Clusters down": 0, "Rules not ready": 1, "Rules halted": 0, "Rules paused": 0, "Without state": 0, "Orphans": 2,
	"Tracked": 11, "Deleted": 4, "Overdue": 1, "Would be deleted": 3, "Invalid": 1, "Terminating": 1,
	"Quotas": 4, "Quotas not ready": 0, "Quotas nearly full": 1, "Quotas exceeded": 1, "Reservations": 0, "Denied": 3,
}

// viewer looks at the dashboards on one Prometheus.
type viewer struct {
	*rig.Prometheus
	dashboards []dashboard
	chosen     choice
}

func (v viewer) choose(chosen choice) viewer { v.chosen = chosen; return v }

func TestDashboardsAndAlertsTellTheTruthAboutTwoReplicas(t *testing.T) {
	program := rig.Program(t, "prometheus")
	in := install(t)
	plain := viewer{Prometheus: rig.StartPrometheus(t, program, in.replicas), dashboards: dashboards(t)}
	labelled := viewer{rig.StartPrometheus(t, program, in.replicas, "cluster=eu"), dashboards(t), choice{"cluster": "eu", "job": "tidemark"}}
	for _, v := range []viewer{plain, labelled} {
		// An increase shows only in a counter that was seen before it.
		v.waitFor(t, `count(tidemark_quota_admissions_total{quota="pods", result="denied"})`, 2)
		v.waitFor(t, `count(tidemark_ttl_deleted_objects_total{rule="maps"}) + count(tidemark_sweep_deleted_objects_total)`, 2)
	}
	in.work()

	t.Run("HeadlinesAreTrue", func(t *testing.T) {
		for _, d := range plain.dashboards {
			for _, p := range d.Panels {
				if _, known := headlines[p.Title]; p.Type == "stat" && !known {
					t.Errorf("%s / %s has no true figure to be compared with", d.UID, p.Title)
				}
			}
		}
		plain.sees(t, headlines)
		labelled.sees(t, headlines)
	})
	t.Run("EveryQueryHasData", func(t *testing.T) {
		plain.hasData(t)
		labelled.hasData(t)
	})
	t.Run("VariablesOfferTheirValues", func(t *testing.T) {
		want := map[string]string{
			"overview job": "tidemark", "overview cluster": "eu", "overview rule": "absent flyte jobs maps scratch trial", "overview namespace": "etl web", "overview quota": "jobs maps pods", "overview group": "blue red",
			"expiry job": "tidemark", "expiry cluster": "eu", "expiry rule": "absent jobs maps trial", "expiry namespace": "etl web",
			"storage job": "tidemark", "storage cluster": "eu",
			"quotas job": "tidemark", "quotas cluster": "eu", "quotas namespace": "etl web", "quotas quota": "jobs maps pods", "quotas group": "blue red",
		}
		rig.Until(t, func() error {
			if got := labelled.offers(); !maps.Equal(got, want) {
				return fmt.Errorf("got %q, want %q", got, want)
			}
			return nil
		})
	})
	t.Run("VariablesNarrowThePanels", func(t *testing.T) {
		plain.choose(choice{"rule": "maps"}).sees(t, map[string]float64{"Tracked": 6, "Rules not ready": 0})
		plain.choose(choice{"namespace": "etl"}).sees(t, map[string]float64{"Quotas": 1, "Quotas exceeded": 0, "Fullest quotas": 0.08, "Tracked by namespace": 7})
		plain.choose(choice{"quota": "pods"}).sees(t, map[string]float64{"Fullest quotas": 1, "Denied": 3})
		plain.choose(choice{"group": "blue"}).sees(t, map[string]float64{"Quotas": 1, "Fullest quotas": 0.1})
		labelled.choose(choice{"job": "other"}).seesOnly(t)
		labelled.choose(choice{"cluster": "us"}).seesOnly(t, "Leaders", "Without state", "Notifications", "Memory", "CPU")
	})
	t.Run("AlertsUseRealMetrics", func(t *testing.T) {
		rules := rig.ReadFile(t, rig.Root(t, "alerts", "tidemark.yaml"))
		for _, selector := range regexp.MustCompile(`tidemark_\w+(\{[^}]*\})?`).FindAllString(rules, -1) {
			rig.Eventually(t, "a series that is "+selector, func() bool { return len(plain.Query(selector)) > 0 })
		}
	})
	t.Run("TheAlertsThatStartAreTheWorkloads", func(t *testing.T) {
		want := []string{
			"TidemarkDeletionsFailing maps", "TidemarkDeletionsOverdue maps", "TidemarkInvalidTTL maps", "TidemarkObjectsStuckTerminating maps",
			"TidemarkQuotaDenying pods", "TidemarkQuotaExceeded web maps", "TidemarkQuotaNearlyFull pods", "TidemarkRuleNotReady absent",
		}
		rig.Until(t, func() error {
			var got []string
			// A loaded machine may really be slow.
			for _, a := range plain.Query(`ALERTS{alertname!="TidemarkAdmissionSlow"}`) {
				got = append(got, strings.Join(strings.Fields(a.Labels["alertname"]+" "+a.Labels["rule"]+" "+a.Labels["namespace"]+" "+a.Labels["quota"]), " "))
			}
			if slices.Sort(got); !slices.Equal(got, want) {
				return fmt.Errorf("got %q, want %q", got, want)
			}
			return nil
		})
	})
	t.Run("HeadlinesStayTrueUnderANewLeader", func(t *testing.T) {
		// Prometheus stretches an increase by half a scrape past a series' end, which must be too little to round up.
		plain.waitFor(t, `max(count_over_time(tidemark_quota_admissions_total[1h]) >= bool 10) * max(count_over_time(tidemark_ttl_deleted_objects_total[1h]) >= bool 10)`, 1)
		in.replicas[0].Stop()
		in.replicas[1].WaitMetric(1, "tidemark_leader")
		plain.waitFor(t, "count(tidemark_leader)", 1)
		plain.sees(t, headlines)
	})
}

func (v viewer) compare(expr string, want float64) error {
	if got := v.Query(expr); len(got) != 1 || got[0].Value != want {
		return fmt.Errorf("%s is %v, want %v", expr, got, want)
	}
	return nil
}

func (v viewer) waitFor(t *testing.T, expr string, want float64) {
	t.Helper()
	rig.Until(t, func() error { return v.compare(expr, want) })
}

// sees waits until the panels with these titles show these figures, all at once.
func (v viewer) sees(t *testing.T, figures map[string]float64) {
	t.Helper()
	rig.Until(t, func() error {
		missing := maps.Clone(figures)
		for title, expr := range v.queries {
			if want, wanted := figures[title]; wanted {
				if err := v.compare(expr, want); err != nil {
					return fmt.Errorf("%s: %w", title, err)
				}
				delete(missing, title)
			}
		}
		if len(missing) > 0 {
			t.Fatalf("there are no panels for %v", missing)
		}
		return nil
	})
}

// queries yields every query, with the title of its panel.
func (v viewer) queries(yield func(title, expr string) bool) {
	for _, d := range v.dashboards {
		for _, p := range d.Panels {
			for _, target := range p.Targets {
				if !yield(p.Title, d.expand(target.Expr, v.chosen)) {
					return
				}
			}
		}
	}
}

func (v viewer) hasData(t *testing.T) {
	t.Helper()
	undrawable := func(s rig.Series) bool { return math.IsNaN(s.Value) || math.IsInf(s.Value, 0) }
	for title, expr := range v.queries {
		rig.Until(t, func() error {
			if got := v.Query(expr); len(got) == 0 || slices.ContainsFunc(got, undrawable) {
				return fmt.Errorf("%s: %s is %v", title, expr, got)
			}
			return nil
		})
	}
}

func (v viewer) seesOnly(t *testing.T, titles ...string) {
	t.Helper()
	for title, expr := range v.queries {
		wanted := slices.Contains(titles, title)
		rig.Eventually(t, fmt.Sprintf("%s to have data (%t) with %v", title, wanted, v.chosen), func() bool { return len(v.Query(expr)) > 0 == wanted })
	}
}

// offers returns the values of each dashboard's query variables.
func (v viewer) offers() map[string]string {
	labelValues, offers := regexp.MustCompile(`^label_values\((.*), (\w+)\)$`), map[string]string{}
	for _, d := range v.dashboards {
		for _, variable := range d.Templating.List {
			if call := labelValues.FindStringSubmatch(variable.Query); call != nil {
				var values []string
				for _, series := range v.Query(d.expand(call[1], v.chosen)) {
					values = append(values, series.Labels[call[2]])
				}
				slices.Sort(values)
				offers[strings.TrimPrefix(d.UID, "tidemark-")+" "+variable.Name] = strings.TrimSpace(strings.Join(slices.Compact(values), " "))
			}
		}
	}
	return offers
}
