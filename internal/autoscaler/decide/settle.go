package decide

import (
	"context"
	"slices"
)

// maxPasses bounds the search for a purchase that holds; one or two are usual.
const maxPasses = 8

// tally counts nodes by offer.
type tally []int

func (t tally) within(other tally) bool {
	for i := range t {
		if t[i] > other[i] {
			return false
		}
	}
	return true
}

func (t tally) plus(lots []lot) tally {
	sum := slices.Clone(t)
	for _, l := range lots {
		sum[l.offer.index] += l.nodes
	}
	return sum
}

// settle leaves the homeless pods seated on added nodes.
//
// The next decision will know how many nodes are coming, but not which pod was
// meant for which. So a purchase stands only once the pods have been seated on
// it just as that decision will seat them, with none left that would buy more.
func (g *grower) settle(ctx context.Context) {
	if !g.anyHomeless() {
		return
	}
	// The ideal is what would be bought if nothing were coming, so the next decision
	// arrives at it too. Planning anew within a stock packs worse, and would buy again.
	ideal := g.estimate(ctx, g.afresh)
	stock, none := g.ordered(), make(tally, len(g.offers))
	more := ideal
	var outgrown tally // what the coming nodes have led to, if they were tried
	if !stock.within(none) {
		// Most often, just the ideal is coming.
		if none.plus(ideal).within(stock) {
			if outgrown = g.reseat(ctx, ideal, stock); slices.Equal(outgrown, stock) {
				return
			}
		}
		g.clear()
		if g.fill(ctx, g.inStock(stock)); !g.anyHomeless() {
			return
		}
		more = g.estimate(ctx, g.forSale(stock))
	} else if len(ideal) == 0 {
		return
	}
	guess, passes := g.firstGuess(stock, none.plus(ideal), stock.plus(more)), maxPasses
	if outgrown != nil && slices.Equal(guess, stock) {
		guess, passes = outgrown, passes-1
	}
	for range passes {
		ordered := g.reseat(ctx, ideal, guess)
		if slices.Equal(ordered, guess) {
			return
		}
		guess = ordered
	}
}

// reseat seats the homeless pods anew as if the stock were coming, and returns it with what they would buy.
func (g *grower) reseat(ctx context.Context, ideal []lot, stock tally) tally {
	g.clear()
	if make(tally, len(stock)).plus(ideal).within(stock) && g.carryOut(ctx, ideal) {
		g.topUp(ctx)
	}
	g.fill(ctx, g.inStock(stock))
	g.fill(ctx, g.forSale(stock))
	return g.ordered()
}

// firstGuess completes the coming nodes to the ideal, unless that is dearer than
// topping them up with what the pods that they leave over need, or passes a limit.
func (g *grower) firstGuess(coming, ideal, toppedUp tally) tally {
	completed, s := slices.Clone(coming), g.forSale(coming)()
	clear(s.stock)
	var dearer float64
	for i, o := range g.offers {
		missing := max(0, ideal[i]-coming[i])
		if missing > s.has(o) {
			return toppedUp
		}
		s.take(o, missing)
		completed[i] += missing
		dearer += float64(completed[i]-toppedUp[i]) * o.cost
	}
	if dearer > 0 {
		return toppedUp
	}
	return completed
}

func (g *grower) anyHomeless() bool { return slices.ContainsFunc(g.homeless, (*asker).seeks) }

// used counts the added nodes.
func (g *grower) used() tally {
	used := make(tally, len(g.offers))
	for _, node := range g.added {
		used[node.offer.index]++
	}
	return used
}

// ordered counts the nodes that are coming or would be bought.
func (g *grower) ordered() tally {
	ordered := g.used()
	for i, o := range g.offers {
		ordered[i] = max(ordered[i], o.Coming)
	}
	return ordered
}
