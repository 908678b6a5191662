// Package collector turns the daemon's State into Prometheus metrics, with a file for each area. Metrics are
// built at scrape time, so a series ends with its subject; nothing here calls an API.
package collector

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/internal/histogram"
	"github.com/tidemark/tidemark/internal/state"
)

type Collector struct {
	// Clustered adds the label `cluster`. An empty one would mask the scraper's own.
	Clustered bool
	// Read is called once for each scrape.
	Read func() State
}

// Describe says nothing: a registry takes one set of labels for a name, and the series of a quota's group have one more.
func (Collector) Describe(chan<- *prometheus.Desc) {}

func (c Collector) Collect(out chan<- prometheus.Metric) {
	s, process := c.Read(), subject{clustered: c.Clustered, out: out, descs: map[family]*prometheus.Desc{}}
	process.daemon(&s)
	process.ttl(&s)
	process.undo(&s)
	process.sweeps(&s)
	process.externals(&s)
	process.quotas(&s)
	process.storage(&s)
}

// subject is what some series are about: the process, a cluster, a rule or a quota.
type subject struct {
	labels, values []string

	clustered bool
	out       chan<- prometheus.Metric
	descs     map[family]*prometheus.Desc
}

type family struct {
	name   string
	labels int
}

func (s subject) with(label, value string) subject {
	s.labels, s.values = append(slices.Clip(s.labels), label), append(slices.Clip(s.values), value)
	return s
}

func (s subject) cluster(name string) subject {
	if !s.clustered {
		return s
	}
	return s.with("cluster", name)
}

func (s subject) rule(id state.ID) subject { return s.cluster(id.Cluster).with("rule", id.Rule) }

func (s subject) desc(name, help string) *prometheus.Desc {
	f := family{name, len(s.labels)}
	if s.descs[f] == nil {
		s.descs[f] = prometheus.NewDesc("tidemark_"+name, help, s.labels, nil)
	}
	return s.descs[f]
}

// add makes a counter if the name ends in _total, and otherwise a gauge.
func (s subject) add(name string, value float64, help string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(name, "_total") {
		kind = prometheus.CounterValue
	}
	s.out <- prometheus.MustNewConstMetric(s.desc(name, help), kind, value, s.values...)
}

func (s subject) flag(name string, condition bool, help string) {
	value := 0.0
	if condition {
		value = 1
	}
	s.add(name, value, help)
}

func (s subject) histogram(name string, bounds []float64, counts histogram.Counts, help string) {
	buckets := map[float64]uint64{}
	for i, bound := range bounds {
		buckets[bound] = counts.Within[i]
	}
	s.out <- prometheus.MustNewConstHistogram(s.desc(name, help), counts.Count, counts.Sum, buckets, s.values...)
}

func addBy[N int | uint64](s subject, name, label string, counts map[string]N, help string) {
	for value, count := range counts {
		s.with(label, value).add(name, float64(count), help)
	}
}

func outcomes(succeeded, failed uint64) map[string]uint64 {
	return map[string]uint64{"success": succeeded, "failure": failed}
}
