package main

import (
	"fmt"
	"html"
	"maps"
	"slices"
	"strings"
)

// panel is one figure of one benchmark, with a bar for each contender.
type panel struct {
	title, figure string
	results       results
}

// plot gives a figure a panel in the chart. The title says which way is better.
func (b *bench) plot(title, figure string, r results) {
	b.panels = append(b.panels, panel{title, figure, r})
}

// The chart's measures, in pixels.
const (
	chartWidth = 720
	margin     = 16
	barsLeft   = 180
	longestBar = 460
	rowHeight  = 22
)

const chartStyle = `
text { font: 13px system-ui, sans-serif; fill: #1f2933 }
.title { font-weight: 600 }
.ground { fill: #fff }
.bar { fill: #aab4be }
.ours { fill: #0e8a9c }
line { stroke: #1f2933 }
@media (prefers-color-scheme: dark) {
  text { fill: #e4e9ee }
  .ground { fill: #11181f }
  .bar { fill: #56626e }
  .ours { fill: #2bb3c7 }
  line { stroke: #e4e9ee }
}
`

// drawChart returns an SVG in which a bar is a median, and a line across its end the range.
func drawChart(panels []panel) string {
	var body strings.Builder
	y := margin
	for _, p := range panels {
		y = p.draw(&body, y) + margin
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d">
<style>%[3]s</style>
<rect class="ground" width="%[1]d" height="%[2]d" rx="6"/>
%[4]s</svg>
`, chartWidth, y, chartStyle, &body)
}

// draw starts at the height y, and returns where it ended.
func (p panel) draw(svg *strings.Builder, y int) int {
	const baseline, barHeight = 13, 16
	fmt.Fprintf(svg, `<text class="title" x="%d" y="%d">%s</text>`+"\n", margin, y+baseline, html.EscapeString(p.title))

	var largest float64
	for name := range p.results {
		largest = max(largest, p.results.worst(name, p.figure))
	}
	x := func(value float64) float64 { return barsLeft + longestBar*value/largest }

	others := slices.DeleteFunc(slices.Sorted(maps.Keys(p.results)), func(name string) bool { return name == tidemark })
	for i, name := range append([]string{tidemark}, others...) {
		y += rowHeight
		class := "bar"
		if i == 0 {
			class = "ours"
		}
		values, median := p.results[name][p.figure], p.results.median(name, p.figure)
		low, high := x(slices.Min(values)), x(slices.Max(values))
		fmt.Fprintf(svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, barsLeft-8, y+baseline, html.EscapeString(name))
		fmt.Fprintf(svg, `<rect class="%s" x="%d" y="%d" width="%.0f" height="%d"/>`, class, barsLeft, y, x(median)-barsLeft, barHeight)
		fmt.Fprintf(svg, `<line x1="%.0f" x2="%.0f" y1="%[3]d" y2="%[3]d"/>`, low, high, y+barHeight/2)
		fmt.Fprintf(svg, `<text x="%.0f" y="%d">%s</text>`+"\n", high+6, y+baseline, number(median))
	}
	return y + rowHeight
}
