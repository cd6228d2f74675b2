package dashboard

import (
	"fmt"

	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/placement"
)

// In the overview's own units, which are about pixels.
const (
	overviewWidth           = 1240
	columnWidth, rowHeight  = 4, 14
	columnGap, nodeGap      = 1, 4
	overviewStep, rowOffset = columnWidth + columnGap, rowHeight + nodeGap
)

// overview draws every card of some nodes as a column. It has one SVG path for
// each state, since a browser takes seconds over an element for each of thousands of cards.
type overview struct {
	Allocated, Free, Stranded, Unhealthy outline
	Blocks                               []block
	x, y                                 int
}

// block is the area of one node.
type block struct {
	Name, Title string
	X, Y, Width int
}

// outline is the data of an SVG path.
type outline []byte

func (p outline) String() string { return string(p) }

func (p *outline) column(x, y, height int) {
	if height > 0 {
		*p = fmt.Appendf(*p, "M%d %dh%dv%dh-%[3]dz", x, y, columnWidth, height)
	}
}

func (o *overview) add(node *occupancy.Node) {
	width := len(node.Cards)*overviewStep - columnGap
	if o.x+width > overviewWidth {
		o.x, o.y = 0, o.y+rowOffset
	}
	var allocated, stranded int64
	for i, card := range node.Cards {
		x, filled := o.x+i*overviewStep, int(card.AllocatedPercent*rowHeight/placement.WholeCard)
		rest := &o.Free
		if !card.Healthy {
			rest, filled = &o.Unhealthy, 0
		} else if card.StrandedPercent > 0 {
			rest = &o.Stranded
		}
		rest.column(x, o.y, rowHeight-filled)
		o.Allocated.column(x, o.y+rowHeight-filled, filled)
		allocated, stranded = allocated+card.AllocatedPercent, stranded+card.StrandedPercent
	}
	title := fmt.Sprintf("%s: %s of %d allocated, %s stranded", node.Name, cards(allocated), len(node.Cards), cards(stranded))
	o.Blocks, o.x = append(o.Blocks, block{node.Name, title, o.x, o.y, width}), o.x+width+nodeGap+columnGap
}

// ViewBox holds all the rows.
func (o *overview) ViewBox() string { return fmt.Sprintf("0 0 %d %d", overviewWidth, o.y+rowHeight) }
