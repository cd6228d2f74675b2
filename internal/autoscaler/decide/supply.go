package decide

import "slices"

// supply is the nodes that a plan may use: those in stock, and those for sale that the limits allow.
type supply struct {
	stock, forSale tally
	limits         limits
}

func (s supply) has(o *offer) int {
	room, _ := s.limits.room(o.size)
	return s.stock[o.index] + max(0, min(s.forSale[o.index], room))
}

func (s supply) take(o *offer, nodes int) {
	bought := max(0, nodes-s.stock[o.index])
	s.stock[o.index] -= nodes - bought
	s.forSale[o.index] -= bought
	s.limits.add(o.size, bought)
}

func (s supply) clone() supply {
	return supply{slices.Clone(s.stock), slices.Clone(s.forSale), slices.Clone(s.limits)}
}

// afresh offers what would be for sale if the coming nodes had not been bought.
func (g *grower) afresh() supply {
	s := supply{make(tally, len(g.offers)), make(tally, len(g.offers)), slices.Clone(g.limits)}
	for i, o := range g.offers {
		s.forSale[i] = o.headroom() + o.Coming
		s.limits.add(o.size, -o.Coming)
	}
	return s
}

// forSale offers what has not been added yet of a stock, and what can be bought beside it.
func (g *grower) forSale(stock tally) func() supply {
	return func() supply {
		s := g.afresh()
		for i, used := range g.used() {
			s.take(g.offers[i], max(used, stock[i]))
			s.stock[i] = max(0, stock[i]-used)
		}
		return s
	}
}

// inStock offers the stock alone.
func (g *grower) inStock(stock tally) func() supply {
	return func() supply {
		s := g.forSale(stock)()
		clear(s.forSale)
		return s
	}
}
