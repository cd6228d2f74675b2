package report

import (
	"cmp"
	"slices"

	"stowage.dev/stowage/internal/simulate"
)

// allocationCharts draws the whole run, and its end enlarged if that shows more.
func allocationCharts(results []*simulate.Result) []chart {
	first := results[0]
	if first.Cards == 0 || first.DemandedCards == 0 {
		return nil
	}
	all := allocationChart("Allocation against arrived demand", results, 0)
	all.Caption = "The ideal serves all demand until the cards are full."
	if first.AllocatedPercentAtFullDemand == nil {
		all.Caption += " Demand never reached 100%."
	}
	if !slices.ContainsFunc(results, func(r *simulate.Result) bool { return !slices.Equal(r.Curve, first.Curve) }) {
		all.Caption += " The policies allocated alike, so their lines coincide."
		return []chart{all}
	}
	from := zoomFrom(results)
	end := allocationChart("The end, enlarged", results, from)
	if end.Y.min < all.Y.max/2 {
		return []chart{all} // it would not even be twice as large
	}
	end.Caption = "The same lines from " + brief(from) + "% of demand. Neither axis starts at zero."
	return []chart{all, end}
}

// zoomFrom returns a round demand, in percent, from which the gap between the
// policies fills a good part of a chart.
func zoomFrom(results []*simulate.Result) float64 {
	byAllocation := func(a, b *simulate.Result) int { return cmp.Compare(a.AllocatedPercent, b.AllocatedPercent) }
	worst, best := slices.MinFunc(results, byAllocation), slices.MaxFunc(results, byAllocation)
	margin := max(best.AllocatedCards-worst.AllocatedCards, best.AllocatedCards/50)
	// The last point at which the worst policy was still well short of where it ended.
	var from float64
	for _, p := range worst.Curve {
		if p.Allocated < worst.AllocatedCards-margin {
			from = ofCards(worst, p.Demanded)
		}
	}
	return newAxis("", "", from, ofCards(worst, worst.DemandedCards)).widened().min
}

// allocationChart starts at a demand, in percent.
func allocationChart(title string, results []*simulate.Result, from float64) chart {
	demand := ofCards(results[0], results[0].DemandedCards)
	full := min(demand, 100)
	lines := []line{{Name: "ideal", Value: percent(full), labelAt: full, points: cut([]point{{0, 0}, {full, full}, {demand, full}}, from)}}
	for _, r := range results {
		points := make([]point, len(r.Curve))
		for i, p := range r.Curve {
			points[i] = point{ofCards(r, p.Demanded), ofCards(r, p.Allocated)}
		}
		lines = append(lines, line{Name: string(r.Policy), Value: percent(r.AllocatedPercent), labelAt: r.AllocatedPercent, points: cut(points, from)})
	}
	low, high := bounds(lines)
	c := chart{
		Title: title, lines: lines,
		Alternative: "Cards allocated as demand grows from " + brief(from) + "% to " + percent(demand) + " of the cards. At the end: " + readOut(lines),
		X:           newAxis("Arrived demand, % of all cards", "%", from, demand),
		Y:           newAxis("Allocated, % of all cards", "%", low, high).widened(),
	}
	if from < 100 && demand > 100 {
		c.Mark = &tick{At: hundredths(100 * c.X.share(100))}
	}
	c.Numbers = allocationTable(results, c.X)
	return c
}

// cut returns what lies from x on, starting exactly there.
func cut(points []point, x float64) []point {
	at := slices.IndexFunc(points, func(p point) bool { return p.x > x })
	if at <= 0 {
		return points
	}
	before, after := points[at-1], points[at]
	start := point{x, before.y + (after.y-before.y)*(x-before.x)/(after.x-before.x)}
	return append([]point{start}, points[at:]...)
}

// allocationTable has the first sample at or past each tick, and the last. None is interpolated.
func allocationTable(results []*simulate.Result, x axis) table {
	first := results[0]
	var samples []int
	for _, demand := range x.values() {
		if at := slices.IndexFunc(first.Curve, func(p simulate.Point) bool { return ofCards(first, p.Demanded) >= demand }); at > 0 {
			samples = append(samples, at)
		}
	}
	t := table{Corner: "Arrived demand", Columns: policies(results)}
	for _, at := range slices.Compact(append(samples, len(first.Curve)-1)) {
		t.Rows = append(t.Rows, rowOf(percent(ofCards(first, first.Curve[at].Demanded)), results, func(r *simulate.Result) string {
			return percent(ofCards(r, r.Curve[at].Allocated))
		}))
	}
	return t
}
