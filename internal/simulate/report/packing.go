package report

import (
	"io"

	"stowage.dev/stowage/internal/simulate"
)

type packingPage struct {
	frame
	// Run is any of the results, for what they share.
	Run *simulate.Result
	// AboveDemand is set if a policy allocated more than was asked for, which needs explaining.
	AboveDemand           bool
	Charts                []chart
	Idle, Refusals, Pools table
}

// Packing writes the page that compares policies. It takes one result or more
// of [simulate.Record], all of the same nodes and pods.
func Packing(w io.Writer, source Source, results []*simulate.Result) error {
	page := packingPage{
		frame: frame{Source: source, Title: "GPU packing by policy", Headline: []figure{demandFigure(results[0])}},
		Run:   results[0], Charts: allocationCharts(results), Idle: idleTable(results), Refusals: refusalTable(results), Pools: poolTable(results),
	}
	for _, r := range results {
		page.Headline = append(page.Headline, policyFigure(r))
		page.AboveDemand = page.AboveDemand || r.AllocatedCards > r.DemandedCards
	}
	return render(w, "packing.html", page)
}

func demandFigure(r *simulate.Result) figure {
	if r.Cards == 0 {
		return figure{Name: "Demand", Value: whole(r.Pods), Unit: "to place", Details: []string{"The nodes have no cards"}}
	}
	return figure{
		Name: "Demand", Value: percent(ofCards(r, r.DemandedCards)), Unit: "asked for",
		Details: []string{amount(r.DemandedCards) + " of " + count(r.Cards, "card"), count(r.Pods, "pod")},
	}
}

func policyFigure(r *simulate.Result) figure {
	f := figure{Series: string(r.Policy), Name: string(r.Policy)}
	if r.Cards == 0 {
		f.Value, f.Unit, f.Details = whole(r.Placed), "placed", []string{count(r.Refused, "pod") + " refused"}
		return f
	}
	f.Value, f.Unit = percent(r.AllocatedPercent), "allocated"
	f.Details = []string{amount(r.AllocatedCards) + " of " + count(r.Cards, "card"), count(r.Placed, "pod") + " placed, " + whole(r.Refused) + " refused"}
	if atFull := r.AllocatedPercentAtFullDemand; atFull != nil {
		f.Details = append(f.Details, percent(*atFull)+" when demand reached 100%")
	}
	return f
}

// ofCards turns cards into percent of the cluster's.
func ofCards(r *simulate.Result, cards float64) float64 { return 100 * cards / float64(r.Cards) }

func policies(results []*simulate.Result) (names []string) {
	for _, r := range results {
		names = append(names, string(r.Policy))
	}
	return names
}

func idleTable(results []*simulate.Result) table {
	parts := make([][]part, len(results))
	for i, r := range results {
		for _, idle := range r.Idle {
			parts[i] = append(parts[i], part{name: idle.Cause, amount: idle.Cards})
		}
	}
	return breakdown("Cause", policies(results), parts, amount)
}

func refusalTable(results []*simulate.Result) table {
	parts := make([][]part, len(results))
	for i, r := range results {
		for _, refused := range r.Refusals {
			parts[i] = append(parts[i], part{refused.Reason, "First under " + string(r.Policy) + ", " + refused.First, float64(refused.Pods)})
		}
	}
	return breakdown("Reason", policies(results), parts, brief)
}

func poolTable(results []*simulate.Result) table {
	t := table{Corner: "Pool", Columns: policies(results)}
	for i, pool := range results[0].Pools {
		used := rowOf(pool.Name, results, func(r *simulate.Result) string { return pool.Format(r.Pools[i].Used) })
		used.Note = pool.Format(pool.Size) + " on " + count(pool.Nodes, "node")
		t.Rows = append(t.Rows, used)
	}
	return t
}
