package main

import "fmt"

// verdict is one result held against its target.
type verdict struct {
	benchmark, what string
	value           float64
	target          string
	met             bool
}

// atMost sets a target for a result, usually a ratio of medians.
func (b *bench) atMost(what string, value, limit float64) {
	b.verdicts = append(b.verdicts, verdict{b.name, what, value, "at most " + number(limit), value <= limit})
}

// atLeast is the opposite of atMost.
func (b *bench) atLeast(what string, value, limit float64) {
	b.verdicts = append(b.verdicts, verdict{b.name, what, value, "at least " + number(limit), value >= limit})
}

func summarize(verdicts []verdict, binding bool) error {
	fmt.Println("\n## Targets")
	printHeader("Benchmark", "Measure", "Result", "Target", "")
	missed := 0
	for _, v := range verdicts {
		outcome := "met"
		if !v.met {
			outcome = "MISSED"
			missed++
		}
		printRow(v.benchmark, v.what, number(v.value), v.target, outcome)
	}
	if !binding {
		fmt.Println("\nTargets count only at full scale, over three rounds or more.")
	} else if missed > 0 {
		return fmt.Errorf("missed %d of %d targets", missed, len(verdicts))
	}
	return nil
}
