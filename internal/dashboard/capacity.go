package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/placement"
)

// tilesPerPage keeps a page light. A larger cluster also gets an overview of all its cards.
const tilesPerPage = 36

type capacity struct {
	Filter filter
	// Nodes counts the cluster's, whatever the filter.
	Nodes   int
	Total   totals
	ByModel []*totals
	// Picked is the GPU of the pods that the filter picks, in hundredths of a card.
	Picked int64
	// WithPlugin counts the nodes whose cards are a device plugin's, and Unpriced those without a price.
	WithPlugin, Unpriced int
	// Cost is that of all nodes with a price, for an hour.
	Cost     float64
	CostErr  error
	Overview bool
	Tiles    []tile
	Pager    pager
}

// totals are in hundredths of a card, and add up to the cards.
type totals struct {
	Model                                  string
	Cards                                  int
	Allocated, Free, Stranded, Unavailable int64
	// Cost is for an hour. A node's price is split evenly over its cards.
	Cost, IdleCost float64
	Priced         bool
	// Overview has the nodes whose first card is of the model.
	Overview overview
}

func capacityOf(v *visit) (*capacity, error) {
	c := &capacity{Filter: filterOf(v.URL.Query()), Nodes: len(v.occupancy.Nodes), CostErr: v.groupsErr}
	namespaces, models, groups := sets.New[string](), sets.New[string](), sets.New[string]()
	var nodes []*occupancy.Node
	for i := range v.occupancy.Nodes {
		node := &v.occupancy.Nodes[i]
		groups.Insert(groupOf(node))
		for _, card := range node.Cards {
			models.Insert(card.Model)
		}
		for _, pod := range node.Pods {
			namespaces.Insert(pod.Namespace)
		}
		if c.Filter.admitsNode(node) {
			nodes = append(nodes, node)
		}
	}
	c.Filter.offer("Namespace", c.Filter.Namespace, namespaces)
	c.Filter.offer("Model", c.Filter.Model, models)
	c.Filter.offer("Group", c.Filter.Group, groups)
	slices.SortFunc(nodes, inMapOrder)

	prices := v.prices()
	c.Overview = len(nodes) > tilesPerPage
	c.sum(nodes, prices)
	nodes, c.Pager = paged(v, nodes, tilesPerPage)
	for _, node := range nodes {
		c.Tiles = append(c.Tiles, painter{v.links, c.Filter.picks}.tile(node, prices[groupOf(node)]))
	}
	return c, nil
}

// inMapOrder has the nodes with cards first, then those with pools, and t4-2 before t4-10.
func inMapOrder(a, b *occupancy.Node) int {
	interest := func(n *occupancy.Node) int { return cmp.Or(2*min(1, len(n.Cards)), min(1, len(n.Pools))) }
	stem := func(n *occupancy.Node) string { return strings.TrimRight(n.Name, "0123456789") }
	return cmp.Or(cmp.Compare(interest(b), interest(a)), cmp.Compare(stem(a), stem(b)), cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
}

func (c *capacity) sum(nodes []*occupancy.Node, prices map[string]*float64) {
	byModel := map[string]*totals{}
	for _, node := range nodes {
		price := prices[groupOf(node)]
		if price == nil {
			c.Unpriced++
		} else {
			c.Cost += *price
			price = new(*price / float64(max(1, len(node.Cards))))
		}
		if node.DevicePlugin {
			c.WithPlugin++
		}
		closed := node.InDoubt || len(warningsOf(node.Object)) > 0
		for i := range node.Cards {
			card := &node.Cards[i]
			if byModel[card.Model] == nil {
				byModel[card.Model] = &totals{Model: card.Model}
			}
			byModel[card.Model].add(card, closed, price)
			c.Total.add(card, closed, price)
			for _, holder := range card.Pods {
				if c.Filter.picks(holder.Pod) {
					c.Picked += max(holder.Percent, holder.MemoryMiB*placement.WholeCard/max(1, card.MemoryMiB))
				}
			}
		}
		if c.Overview && len(node.Cards) > 0 {
			byModel[node.Cards[0].Model].Overview.add(node)
		}
	}
	c.ByModel = slices.SortedFunc(maps.Values(byModel), func(a, b *totals) int { return cmp.Or(cmp.Compare(b.Cards, a.Cards), cmp.Compare(a.Model, b.Model)) })
}

func (t *totals) add(card *occupancy.Card, closed bool, price *float64) {
	rest := placement.WholeCard - card.AllocatedPercent
	t.Cards, t.Allocated = t.Cards+1, t.Allocated+card.AllocatedPercent
	switch {
	case card.StrandedPercent > 0:
		t.Stranded += rest
	case closed || !card.Healthy:
		t.Unavailable += rest
	default:
		t.Free += rest
	}
	if price != nil {
		t.Priced, t.Cost, t.IdleCost = true, t.Cost+*price, t.IdleCost+*price*float64(rest)/placement.WholeCard
	}
}

// Share writes hundredths of a card as a part of all the cards.
func (t totals) Share(amount int64) string {
	return fmt.Sprintf("%.1f%%", float64(amount)/float64(max(1, t.Cards)))
}

// Bar leaves what is free empty.
func (t totals) Bar() *bar {
	return newBar(int64(t.Cards)*placement.WholeCard).
		add(t.Allocated, segment{Kind: "used", Title: t.Share(t.Allocated) + " allocated"}).
		add(t.Stranded, segment{Kind: "stranded", Title: t.Share(t.Stranded) + " stranded"}).
		add(t.Unavailable, segment{Kind: "unhealthy", Title: t.Share(t.Unavailable) + " unavailable"})
}
