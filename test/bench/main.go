// Bench measures Tidemark and its baselines on the same API server, in turns,
// and holds their ratios to targets. It prints Markdown, and fails on a miss.
//
// Each area has a file with its benchmarks. Each benchmark gets a fresh cluster.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

type benchmark struct {
	order int
	name  string
	title string
	run   func(*bench)
	// flags are added to kube-apiserver's.
	flags []string
	// onRequest leaves it out unless -only names it.
	onRequest bool
	// freshTurns gives each turn a cluster of its own. Otherwise the API server's heap grows from turn to turn,
	// until its garbage collections are so rare and long that a short turn's time depends on whether it meets one.
	freshTurns bool
}

var benchmarks []benchmark

// register adds a benchmark. Call it from the init function of its file.
func register(b benchmark) { benchmarks = append(benchmarks, b) }

type settings struct {
	scale  float64
	rounds int
	chart  string
}

func main() {
	var s settings
	only := flag.String("only", "", "run only these benchmarks (comma-separated names)")
	flag.Float64Var(&s.scale, "scale", 1, "multiply sizes by this; targets count only at 1")
	flag.IntVar(&s.rounds, "rounds", 3, "turns for each contender; targets count only from 3")
	flag.StringVar(&s.chart, "chart", "", "also draw the comparisons into this SVG file")
	flag.Parse()
	if flag.Arg(0) == alwaysAllowMode {
		serveAlwaysAllow()
	}
	if err := run(*only, s); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func run(only string, s settings) error {
	if s.scale <= 0 || s.rounds < 1 {
		return errors.New("-scale must be above 0, and -rounds at least 1")
	}
	slices.SortStableFunc(benchmarks, func(a, b benchmark) int { return cmp.Compare(a.order, b.order) })
	chosen, err := rig.Choose(benchmarks, only, func(b benchmark) string { return b.name })
	if err != nil {
		return err
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()

	fmt.Printf("%s/%s, %d cores, %s. Medians of %d or more, with their range. Scale %g.\n", runtime.GOOS, runtime.GOARCH, runtime.NumCPU(), runtime.Version(), s.rounds, s.scale)
	var outcomes []outcome
	var panels []panel
	var failures []error
	for _, next := range chosen {
		if next.onRequest && only == "" {
			continue
		}
		fmt.Printf("\n## %s: %s\n", next.name, next.title)
		start := time.Now()
		b := &bench{settings: s, name: next.name}
		err := rig.Run(ctx, func(t rig.T) {
			rig.Binary(t)
			b.T, b.clusterFor = t, func(t rig.T) *rig.Cluster { return rig.StartCluster(t, rig.ClusterOptions{Flags: next.flags}) }
			if !next.freshTurns {
				b.cluster = b.clusterFor(t)
				b.clusterFor = b.cluster.For
			}
			next.run(b)
		})
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		if err != nil {
			fmt.Printf("\nNot measured: %v\n", err)
			failures = append(failures, fmt.Errorf("%s could not be measured", next.name))
		}
		outcomes, panels = append(outcomes, b.outcomes...), append(panels, b.panels...)
		fmt.Fprintf(os.Stderr, "(%s took %s)\n", next.name, time.Since(start).Round(time.Second))
	}
	if s.chart != "" {
		failures = append(failures, os.WriteFile(s.chart, []byte(drawChart(panels)), 0o644))
	}
	return errors.Join(append(failures, summarize(outcomes, s.scale == 1 && s.rounds >= 3))...)
}
