package report

import (
	"stowage.dev/stowage/internal/simulate/replay"
)

// track is a series under the name of its line.
type track struct {
	name   string
	series replay.Series
}

// timeCharts returns each chart for movable pods and then for pinned ones.
func timeCharts(r *replay.Result, b bill) (charts []chart) {
	all := []replay.Series{r.Demand}
	for _, o := range outcomes(r) {
		all = append(all, o.Timeline.Nodes, o.Timeline.Cards, b.rate(o.Timeline))
	}
	c := newClock(all)
	if c.end == 0 {
		return nil
	}
	addPair := func(draw func(mode) chart) {
		var pair []chart
		var high float64
		for _, m := range modes(r) {
			one := draw(m)
			one.Title += ", " + m.name + " pods"
			_, top := bounds(one.lines)
			pair, high = append(pair, one), max(high, top)
		}
		for _, one := range pair {
			if one.Y = newAxis(one.Y.Title, "", 0, high); high >= 1 {
				one.Y = one.Y.inWholes()
			}
			one.Y = one.Y.widened()
			charts = append(charts, one)
		}
	}
	addPair(func(m mode) chart {
		totals := map[string]float64{"floor": r.FloorGPUHours, "stowage": b.total(m.Stowage), "baseline": b.total(m.Baseline)}
		return sumChart(c, b, tracks(m, b.rate, track{"floor", b.floor}), totals)
	})
	if holdsCards(r) {
		addPair(func(m mode) chart {
			return levelChart(c, "GPUs held against demand", "Cards", "Demand is as if no pod had waited.", tracks(m, cardsOf, track{"demand", r.Demand}))
		})
	}
	addPair(func(m mode) chart {
		return levelChart(c, "Nodes", "Nodes", "A node counts from its purchase to its removal.", tracks(m, nodesOf, track{}))
	})
	return charts
}

// tracks returns both autoscalers' series, after the reference unless that is empty.
func tracks(m mode, of func(replay.Timeline) replay.Series, reference track) []track {
	both := []track{{"stowage", of(m.Stowage.Timeline)}, {"baseline", of(m.Baseline.Timeline)}}
	if len(reference.series) == 0 {
		return both
	}
	return append([]track{reference}, both...)
}

// levelChart labels each line at its mean, since all of them end at zero.
func levelChart(c clock, title, unit, caption string, tracks []track) chart {
	ch := chart{Title: title, Caption: caption + c.averaging(), X: c.axis(), Y: axis{Title: unit}, Numbers: table{Corner: unit + ", mean"}}
	for _, t := range tracks {
		overall := mean(t.series, period{0, c.end})
		ch.lines = append(ch.lines, line{Name: t.name, Value: "mean " + brief(overall), labelAt: overall, points: c.steps(t.series)})
		ch.Numbers.Columns = append(ch.Numbers.Columns, t.name)
	}
	for _, p := range c.betweenTicks() {
		ch.Numbers.Rows = append(ch.Numbers.Rows, rowOf(brief(c.x(p.from))+" to "+c.label(p.to), tracks, func(t track) string { return amount(mean(t.series, p)) }))
	}
	ch.Alternative = unit + " over " + c.label(c.end) + ": " + readOut(ch.lines)
	return ch
}

// sumChart ends on the result's own totals, by track. Summed in another order, half a cent could round the other way.
func sumChart(c clock, b bill, tracks []track, totals map[string]float64) chart {
	ch := chart{Title: b.name + " so far", Caption: "Whole nodes are paid for, however little they are used.", X: c.axis(), Y: axis{Title: b.name}, Numbers: table{Corner: b.name + " after"}}
	for _, t := range tracks {
		total := totals[t.name]
		ch.lines = append(ch.lines, line{Name: t.name, Value: b.format(total), labelAt: total, points: c.sums(t.series)})
		ch.Numbers.Columns = append(ch.Numbers.Columns, t.name)
	}
	for _, p := range c.betweenTicks() {
		ch.Numbers.Rows = append(ch.Numbers.Rows, rowOf(c.label(p.to), tracks, func(t track) string {
			if p.to == c.end {
				return amount(totals[t.name])
			}
			return amount(t.series.Hours(0, p.to))
		}))
	}
	ch.Alternative = b.name + " after " + c.label(c.end) + ": " + readOut(ch.lines)
	return ch
}
