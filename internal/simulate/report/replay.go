package report

import (
	"io"
	"math"

	"stowage.dev/stowage/internal/simulate/replay"
)

type replayPage struct {
	frame
	Run    *replay.Result
	Priced bool
	// Charts come in pairs on one scale: for movable pods, then for pinned ones.
	Charts   []chart
	Outcomes table
}

// mode is one of a replay's two assumptions about pods.
type mode struct {
	name string
	replay.Comparison
}

// bill is what runs are compared by.
type bill struct {
	// name heads it, and unit follows an amount of it.
	name, unit string
	total      func(replay.Outcome) float64
	rate       func(replay.Timeline) replay.Series
	format     func(float64) string
	// floor, if known, is the least that any autoscaler could pay.
	floor replay.Series
}

// billOf takes the best measure that the groups allow: money, else cards, else CPUs.
func billOf(r *replay.Result) bill {
	switch {
	case r.Movable.Stowage.Cost != nil:
		return bill{"Cost", "total cost", func(o replay.Outcome) float64 { return *o.Cost }, hourlyPriceOf, money, nil}
	case holdsCards(r):
		return bill{"GPU-hours", "GPU-hours", func(o replay.Outcome) float64 { return o.GPUHours }, cardsOf, brief, r.Demand}
	default:
		return bill{"CPU-hours", "CPU-hours", func(o replay.Outcome) float64 { return o.CPUHours }, cpusOf, brief, nil}
	}
}

func nodesOf(t replay.Timeline) replay.Series       { return t.Nodes }
func cardsOf(t replay.Timeline) replay.Series       { return t.Cards }
func cpusOf(t replay.Timeline) replay.Series        { return t.CPUs }
func hourlyPriceOf(t replay.Timeline) replay.Series { return t.HourlyPrice }

func outcomes(r *replay.Result) []replay.Outcome {
	return []replay.Outcome{r.Movable.Stowage, r.Movable.Baseline, r.Pinned.Stowage, r.Pinned.Baseline}
}

func holdsCards(r *replay.Result) bool {
	return r.Movable.Stowage.GPUHours+r.Movable.Baseline.GPUHours+r.Pinned.Stowage.GPUHours+r.Pinned.Baseline.GPUHours > 0
}

func modes(r *replay.Result) []mode { return []mode{{"movable", r.Movable}, {"pinned", r.Pinned}} }

// Replay writes the page of a replay that was run with [replay.Options.Record].
func Replay(w io.Writer, source Source, r *replay.Result) error {
	page := replayPage{frame: frame{Source: source, Title: "Autoscaling against a baseline"}, Run: r, Priced: r.Movable.Stowage.Cost != nil}
	if r.Pods > 0 {
		b := billOf(r)
		page.Headline = []figure{floorFigure(r)}
		for _, m := range modes(r) {
			page.Headline = append(page.Headline, billFigure(m, b))
		}
		page.Charts, page.Outcomes = timeCharts(r, b), outcomeTable(r)
	}
	return render(w, "replay.html", page)
}

func floorFigure(r *replay.Result) figure {
	f := figure{Name: "Demand", Value: brief(r.FloorGPUHours), Unit: "GPU-hours", Details: []string{"No pod holds a card for any time"}}
	if r.FloorGPUHours > 0 {
		f.Details = []string{"The floor: each pod's cards while it runs", "Cards asked for at the peak: " + brief(r.Demand.Peak())}
	}
	return f
}

// billFigure has the waits too, since an autoscaler can pay less by leaving pods waiting.
func billFigure(m mode, b bill) figure {
	ours, theirs := b.total(m.Stowage), b.total(m.Baseline)
	return figure{
		Series: "stowage", Name: "stowage, " + m.name + " pods", Value: b.format(ours), Unit: b.unit,
		Details: []string{
			compared(ours, theirs) + " the baseline's " + b.format(theirs),
			"95% of pods wait up to " + wait(m.Stowage.WaitSeconds.P95) + "; baseline " + wait(m.Baseline.WaitSeconds.P95),
		},
	}
}

func compared(ours, theirs float64) string {
	switch {
	case amount(ours) == amount(theirs):
		return "The same as"
	case theirs == 0:
		return "More than"
	}
	by := fixed(100*math.Abs(ours-theirs)/theirs, 1) + "%"
	if by == "0.0%" {
		return "About the same as"
	}
	if ours < theirs {
		return by + " less than"
	}
	return by + " more than"
}

func outcomeTable(r *replay.Result) table {
	t := table{Corner: "Autoscaler and pods", Columns: []string{"stowage, movable", "baseline, movable", "stowage, pinned", "baseline, pinned"}}
	add := func(name string, text func(replay.Outcome) string) {
		t.Rows = append(t.Rows, rowOf(name, outcomes(r), text))
	}
	if r.Movable.Stowage.Cost != nil {
		add("Cost", func(o replay.Outcome) string { return money(*o.Cost) })
	}
	add("GPU-hours", func(o replay.Outcome) string { return amount(o.GPUHours) })
	saved := rowOf("Excess saved", []*float64{r.Movable.ExcessSavedPercent, nil, r.Pinned.ExcessSavedPercent, nil}, func(saved *float64) string {
		if saved == nil {
			return "–"
		}
		return fixed(*saved, 1) + "%"
	})
	saved.Note = "Of the GPU-hours that the baseline pays above the floor"
	t.Rows = append(t.Rows, saved)
	add("CPU-hours", func(o replay.Outcome) string { return amount(o.CPUHours) })
	add("Nodes bought", func(o replay.Outcome) string { return whole(o.NodesBought) })
	add("Most nodes at once", func(o replay.Outcome) string { return brief(o.Timeline.Nodes.Peak()) })
	add("Evictions", func(o replay.Outcome) string { return whole(o.Evictions) })
	add("Median wait", func(o replay.Outcome) string { return wait(o.WaitSeconds.P50) })
	add("95th percentile wait", func(o replay.Outcome) string { return wait(o.WaitSeconds.P95) })
	add("99th percentile wait", func(o replay.Outcome) string { return wait(o.WaitSeconds.P99) })
	add("Longest wait", func(o replay.Outcome) string { return wait(o.WaitSeconds.Max) })
	return t
}
