package rig

import "slices"

// Goroutines returns the median of several scrapes. One alone also counts the scrape's own goroutines, which vary.
func (d *Daemon) Goroutines() float64 {
	counts := make([]float64, 15)
	for i := range counts {
		counts[i] = d.Metric("go_goroutines")
	}
	slices.Sort(counts)
	return counts[len(counts)/2]
}
