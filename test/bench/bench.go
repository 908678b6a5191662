package main

import (
	"fmt"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/tidemark/tidemark/test/rig"
)

const kib, mib = 1 << 10, 1 << 20

// tidemark names our own contender.
const tidemark = "Tidemark"

// bench is one benchmark as it runs.
type bench struct {
	rig.T
	settings
	// cluster is nil if each turn has its own.
	cluster    *rig.Cluster
	clusterFor func(turn rig.T) *rig.Cluster

	name     string
	outcomes []outcome
	panels   []panel
}

// size scales a number of objects, for quick runs.
func (b *bench) size(n int) int { return max(1, int(float64(n)*b.scale)) }

// figures are what one turn measured, each named with its unit: "peak MiB".
type figures map[string]float64

// contender is Tidemark or a baseline. Whatever a turn starts with its t and c ends with that turn.
type contender struct {
	name string
	turn func(t rig.T, c *rig.Cluster) figures
}

// samples are the values of each figure over one contender's turns.
type samples map[string][]float64

// results are the samples of each contender, by name.
type results map[string]samples

// median is NaN for a figure that was never measured, which misses any target.
func (r results) median(contender, figure string) float64 {
	return quantile(r[contender][figure], 0.5)
}

// worst returns the highest value of any turn, for what must never happen.
func (r results) worst(contender, figure string) float64 { return quantile(r[contender][figure], 1) }

// ratio divides one contender's median by another's.
func (r results) ratio(figure, contender, baseline string) float64 {
	return r.median(contender, figure) / r.median(baseline, figure)
}

// pairedRatio is the median of each round's own ratio, from which drift over a long run cancels out.
func (r results) pairedRatio(figure, contender, baseline string) float64 {
	var ratios []float64
	for round, value := range r[contender][figure] {
		ratios = append(ratios, value/r[baseline][figure][round])
	}
	return quantile(ratios, 0.5)
}

// quantile is by nearest rank.
func quantile(values []float64, q float64) float64 {
	if len(values) == 0 {
		return math.NaN()
	}
	return slices.Sorted(slices.Values(values))[max(0, int(math.Ceil(q*float64(len(values))))-1)]
}

// turns lets the contenders take turns, and prints their figures. Each round
// starts with the next one, so that drift in the machine or in etcd favours none.
func (b *bench) turns(contenders ...contender) results {
	r := results{}
	for _, c := range contenders {
		r[c.name] = samples{}
	}
	for round := range b.rounds {
		for i := range contenders {
			c := contenders[(round+i)%len(contenders)]
			var measured figures
			rig.Must(b, rig.Run(b.Context(), func(t rig.T) { measured = c.turn(t, b.clusterFor(t)) }))
			rig.Must(b, b.Context().Err())
			fmt.Fprintf(os.Stderr, "(round %d, %s: %v)\n", round+1, c.name, measured)
			for figure, value := range measured {
				r[c.name][figure] = append(r[c.name][figure], value)
			}
		}
	}
	printResults(contenders, r)
	return r
}

// shortTurns is for turns of a few seconds, whose rates vary most: it takes three times as many.
func (b *bench) shortTurns(contenders ...contender) results {
	b.rounds *= 3
	return b.turns(contenders...)
}

func printResults(contenders []contender, r results) {
	all := samples{}
	for _, s := range r {
		maps.Copy(all, s)
	}
	columns := slices.Sorted(maps.Keys(all))
	printHeader(append([]string{""}, columns...)...)
	for _, c := range contenders {
		row := []string{c.name}
		for _, figure := range columns {
			row = append(row, spread(r[c.name][figure]))
		}
		printRow(row...)
	}
}

func spread(values []float64) string {
	if len(values) == 0 {
		return ""
	}
	return fmt.Sprintf("%s (%s to %s)", number(quantile(values, 0.5)), number(slices.Min(values)), number(slices.Max(values)))
}

// number keeps three significant digits, or all whole ones.
func number(value float64) string {
	if math.Abs(value) >= 100 {
		return strconv.FormatFloat(value, 'f', 0, 64)
	}
	return strconv.FormatFloat(value, 'g', 3, 64)
}

func printHeader(cells ...string) {
	fmt.Println()
	printRow(cells...)
	fmt.Println(strings.Repeat("|---", len(cells)) + "|")
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
