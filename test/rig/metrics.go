package rig

import (
	"maps"
	"slices"
	"strings"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
)

// Metrics is one scrape. A histogram appears as its _bucket, _sum and _count series.
type Metrics []Series

// Series is one line of a scrape.
type Series struct {
	Name   string
	Labels map[string]string
	Value  float64
}

// ParseMetrics reads Prometheus' text format.
func ParseMetrics(t T, text string) Metrics {
	t.Helper()
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(text))
	Must(t, err)
	samples, err := expfmt.ExtractSamples(&expfmt.DecodeOptions{}, slices.Collect(maps.Values(families))...)
	Must(t, err)

	metrics := make(Metrics, 0, len(samples))
	for _, sample := range samples {
		series := Series{Name: string(sample.Metric[model.MetricNameLabel]), Labels: map[string]string{}, Value: float64(sample.Value)}
		for name, value := range sample.Metric {
			if name != model.MetricNameLabel {
				series.Labels[string(name)] = string(value)
			}
		}
		metrics = append(metrics, series)
	}
	return metrics
}

// Select returns the series of that full name that have all the labels, each given as KEY=VALUE.
func (m Metrics) Select(name string, labels ...string) Metrics {
	var selected Metrics
	for _, series := range m {
		differs := func(label string) bool {
			key, value, _ := strings.Cut(label, "=")
			return series.Labels[key] != value
		}
		if series.Name == name && !slices.ContainsFunc(labels, differs) {
			selected = append(selected, series)
		}
	}
	return selected
}

// Has reports whether Select finds anything.
func (m Metrics) Has(name string, labels ...string) bool { return len(m.Select(name, labels...)) > 0 }

// Sum adds up what Select finds.
func (m Metrics) Sum(name string, labels ...string) float64 {
	var sum float64
	for _, series := range m.Select(name, labels...) {
		sum += series.Value
	}
	return sum
}
