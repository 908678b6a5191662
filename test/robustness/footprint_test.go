package robustness

import (
	"slices"
	"time"
)

// steadyPeriod is the least that tells a leak from warming up.
const steadyPeriod = 5 * time.Minute

// gauges must stay flat: late in the run, each may exceed its early value by a share and some slack.
var gauges = []struct {
	metric       string
	share, slack float64
}{
	{"go_goroutines", 0.1, 10},
	// The collector's target follows the live heap, and not the garbage.
	{"go_memstats_next_gc_bytes", 0.25, 4 << 20},
	{"process_resident_memory_bytes", 0.25, 8 << 20},
}

// footprint holds samples of each gauge, summed over both replicas, since their roles change.
type footprint map[string][]float64

func (w *world) sample(f footprint) {
	first, second := w.replicas[0].Metrics(), w.replicas[1].Metrics()
	for _, g := range gauges {
		f[g.metric] = append(f[g.metric], first.Sum(g.metric)+second.Sum(g.metric))
	}
}

// checkFlat compares the medians of the first and the last third of the samples.
func (w *world) checkFlat(f footprint) {
	median := func(samples []float64) float64 { return slices.Sorted(slices.Values(samples))[len(samples)/2] }
	for _, g := range gauges {
		samples := f[g.metric]
		third := (len(samples) + 2) / 3
		early, late := median(samples[:third]), median(samples[len(samples)-third:])
		w.t.Logf("%s: %.0f early, %.0f late, over %d samples", g.metric, early, late, len(samples))
		if early == 0 || late > early*(1+g.share)+g.slack {
			w.t.Errorf("%s did not stay flat: %.0f", g.metric, samples)
		}
	}
}
