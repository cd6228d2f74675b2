package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
)

// A chart's text is placed in percent and only its lines are stretched, so
// that it is as legible on a telephone as on a wall.
const (
	// canvas is the side of the square in which the template draws the lines.
	canvas = 10000
	// labelHeight is in percent of the height that the style sheet gives a chart.
	labelHeight = 14.0
)

// chart is lines on two axes, with the same in words and in numbers.
type chart struct {
	Title, Caption string
	// Alternative is for those who do not see it.
	Alternative string
	X, Y        axis
	// Mark, if set, is a vertical rule.
	Mark    *tick
	Numbers table
	// lines are drawn in order, so a solid one comes before the dashed ones that it would hide.
	lines []line
}

type point struct{ x, y float64 }

type line struct {
	// Name is also its class, which gives it a colour and a dash.
	Name, Value string
	// labelAt is the height that the label is beside, if there is room.
	labelAt float64
	points  []point
}

// stroke is a line as the template draws it. LabelAt is in percent, from the top.
type stroke struct {
	Name, Value, Points string
	LabelAt             float64
}

// Strokes lays out the lines and their labels.
func (c chart) Strokes() []stroke {
	wanted := make([]float64, len(c.lines))
	for i, l := range c.lines {
		wanted[i] = 100 * (1 - c.Y.share(l.labelAt))
	}
	strokes := make([]stroke, len(c.lines))
	for i, at := range spread(wanted) {
		strokes[i] = stroke{c.lines[i].Name, c.lines[i].Value, c.polyline(c.lines[i].points), hundredths(at)}
	}
	return strokes
}

// Rules are the ticks of the Y axis, measured from the top as SVG does.
func (c chart) Rules() []tick {
	ticks := c.Y.Ticks()
	for i := range ticks {
		ticks[i].At = hundredths(100 - ticks[i].At)
	}
	return ticks
}

func (c chart) polyline(points []point) string {
	pairs := make([]string, len(points))
	for i, p := range points {
		pairs[i] = fmt.Sprintf("%d,%d", int(math.Round(canvas*c.X.share(p.x))), int(math.Round(canvas*(1-c.Y.share(p.y)))))
	}
	return strings.Join(slices.Compact(pairs), " ")
}

// spread moves labels apart, keeping them in order and beside the chart.
func spread(wanted []float64) []float64 {
	order := make([]int, len(wanted))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return cmp.Compare(wanted[a], wanted[b]) })
	placed, edge := make([]float64, len(wanted)), 0.0
	for _, i := range order {
		placed[i] = max(wanted[i], edge)
		edge = placed[i] + labelHeight
	}
	edge = 100 - labelHeight/2
	for _, i := range slices.Backward(order) {
		placed[i] = min(placed[i], edge)
		edge = placed[i] - labelHeight
	}
	return placed
}

// bounds returns the lowest and the highest value of the lines.
func bounds(lines []line) (low, high float64) {
	low = math.Inf(1)
	for _, l := range lines {
		for _, p := range l.points {
			low, high = min(low, p.y), max(high, p.y)
		}
	}
	return min(low, high), high
}

// readOut lists the lines' labels, for a text alternative.
func readOut(lines []line) string {
	labels := make([]string, len(lines))
	for i, l := range lines {
		labels[i] = l.Name + " " + l.Value
	}
	return strings.Join(labels, "; ") + "."
}
