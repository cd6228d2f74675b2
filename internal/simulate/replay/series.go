package replay

import (
	"maps"
	"slices"
	"time"
)

// Series is an amount over time. Each level holds until the next, and the last is zero.
type Series []Level

// Level is what an amount became, so long after the first pod came.
type Level struct {
	At     time.Duration
	Amount float64
}

// End is when the amount fell to zero for good.
func (s Series) End() time.Duration {
	if len(s) == 0 {
		return 0
	}
	return s[len(s)-1].At
}

// Peak is the highest level.
func (s Series) Peak() (peak float64) {
	for _, level := range s {
		peak = max(peak, level.Amount)
	}
	return peak
}

// Hours sums the amount over a time: cards give GPU-hours, and an hourly price gives cost.
func (s Series) Hours(from, to time.Duration) (sum float64) {
	for i := 0; i+1 < len(s) && s[i].At < to; i++ {
		sum += s[i].Amount * max(0, min(to, s[i+1].At)-max(from, s[i].At)).Hours()
	}
	return sum
}

// changes is by how much an amount rises or falls at each time. It is in whole
// units, so that what is added and taken away again leaves exactly nothing.
type changes map[time.Duration]int64

func (c changes) add(from, to time.Duration, units int64) {
	c[from] += units
	c[to] -= units
}

// series takes the number of units that make an amount of one.
func (c changes) series(one float64) (s Series) {
	var units int64
	for _, at := range slices.Sorted(maps.Keys(c)) {
		if c[at] != 0 {
			units += c[at]
			s = append(s, Level{at, float64(units) / one})
		}
	}
	return s
}
