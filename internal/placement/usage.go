package placement

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
)

// Amount is a quantity of cards as quotas count it, in billionths.
type Amount int64

// OneCard is a whole card.
const OneCard Amount = 1e9

// String writes the amount in cards, to four decimals. It rounds up, so that a
// sliver does not read as none.
func (a Amount) String() string {
	const step = OneCard / 1e4
	return strconv.FormatFloat(float64((a+step-1)/step)/1e4, 'f', -1, 64)
}

// Charge is the larger of the load's compute and memory fractions of a card
// with that much memory. If that is not known, any memory may be all of it. It
// rounds down, so that loads which fill a card fit a quota of one.
func (l Load) Charge(cardMemoryMiB int64) Amount {
	compute := Amount(l.Percent) * (OneCard / WholeCard)
	cardMemoryMiB = max(1, cardMemoryMiB)
	return max(compute, Amount(min(l.MemoryMiB, cardMemoryMiB))*OneCard/Amount(cardMemoryMiB))
}

// PeakCharge is the most that the containers use at one time of cards with that
// much memory. It serves where a device plugin chooses the cards.
func PeakCharge(containers []Container, cardMemoryMiB int64) (peak Amount) {
	var running Amount
	for _, c := range containers {
		now := running + Amount(c.Share.Cards)*c.Share.On(cardMemoryMiB).Charge(cardMemoryMiB)
		if c.Role != Init {
			running = now
		}
		peak = max(peak, now)
	}
	return peak
}

// Usage is an amount of each of some models, sorted by model.
type Usage []ModelUsage

// ModelUsage is an amount of one model.
type ModelUsage struct {
	Model string
	Cards Amount
}

// Add adds an amount of a model.
func (u *Usage) Add(model string, cards Amount) {
	at, found := slices.BinarySearchFunc(*u, model, func(m ModelUsage, model string) int { return cmp.Compare(m.Model, model) })
	if !found {
		*u = slices.Insert(*u, at, ModelUsage{Model: model})
	}
	(*u)[at].Cards += cards
}

// coveredBy sums the models that a name covers.
func (u Usage) coveredBy(name string) Amount {
	return u.sum(func(model string) bool { return Covers(name, model) })
}

func (u Usage) exactly(name string) Amount {
	return u.sum(func(model string) bool { return strings.EqualFold(name, model) })
}

func (u Usage) sum(counts func(model string) bool) (total Amount) {
	for _, m := range u {
		if counts(m.Model) {
			total += m.Cards
		}
	}
	return total
}

// Charge returns what a footprint on the node counts for.
func (n *Node) Charge(f Footprint) (charge Usage) {
	for _, booking := range f {
		if i := slices.IndexFunc(n.Cards, func(c Card) bool { return c.UUID == booking.UUID }); i >= 0 {
			charge.Add(n.Cards[i].Model, booking.Charge(n.Cards[i].MemoryMiB))
		}
	}
	return charge
}
