// Package collector turns the daemon's State into Prometheus metrics, with a file for each area. Metrics are
// built at scrape time, so a series ends with its subject; nothing here calls an API.
package collector

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/internal/histogram"
)

// family is one metric name. One that ends in _total is a counter.
type family struct {
	name, help string
	labels     []string
	// ofCluster is true if its series belong to a cluster.
	ofCluster bool
}

// families are all that are described.
var families []*family

func perProcess(name, help string, labels ...string) *family {
	families = append(families, &family{name: name, help: help, labels: labels})
	return families[len(families)-1]
}

func perCluster(name, help string, labels ...string) *family {
	f := perProcess(name, help, labels...)
	f.ofCluster = true
	return f
}

type collector struct {
	// clustered adds the label `cluster`. An empty one would mask the scraper's own.
	clustered bool
	read      func() State
}

// New returns the collector of all of Tidemark's metrics. It calls read once for each scrape.
func New(clustered bool, read func() State) prometheus.Collector { return collector{clustered, read} }

func (c collector) desc(f *family) *prometheus.Desc {
	labels := f.labels
	if c.clustered && f.ofCluster {
		labels = append([]string{"cluster"}, labels...)
	}
	return prometheus.NewDesc("tidemark_"+f.name, f.help, labels, nil)
}

func (c collector) Describe(ch chan<- *prometheus.Desc) {
	for _, f := range families {
		ch <- c.desc(f)
	}
}

func (c collector) Collect(ch chan<- prometheus.Metric) {
	s := &scrape{c, c.read(), ch, map[*family]*prometheus.Desc{}}
	s.daemon()
	s.ttl()
	s.undo()
	s.sweeps()
	s.externals()
	s.quotas()
	s.storage()
}

// scrape is one State on its way out.
type scrape struct {
	collector
	State
	out   chan<- prometheus.Metric
	descs map[*family]*prometheus.Desc
}

// series takes the label values with that of the cluster first, if the family has one.
func (s *scrape) series(f *family, labels []string) (*prometheus.Desc, []string) {
	if s.descs[f] == nil {
		s.descs[f] = s.desc(f)
	}
	if f.ofCluster && !s.clustered {
		labels = labels[1:]
	}
	return s.descs[f], labels
}

func (s *scrape) add(f *family, value float64, labels ...string) {
	kind := prometheus.GaugeValue
	if strings.HasSuffix(f.name, "_total") {
		kind = prometheus.CounterValue
	}
	desc, labels := s.series(f, labels)
	s.out <- prometheus.MustNewConstMetric(desc, kind, value, labels...)
}

// flag adds a condition as a gauge.
func (s *scrape) flag(f *family, condition bool, labels ...string) {
	value := 0.0
	if condition {
		value = 1
	}
	s.add(f, value, labels...)
}

func (s *scrape) histogram(f *family, counts histogram.Counts, labels ...string) {
	desc, labels := s.series(f, labels)
	s.out <- prometheus.MustNewConstHistogram(desc, counts.Count, counts.Sum, counts.Buckets, labels...)
}
