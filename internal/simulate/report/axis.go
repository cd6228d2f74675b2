package report

import (
	"math"
	"strconv"
)

// axis maps values to places on a chart, and has a tick at each multiple of its step.
type axis struct {
	Title          string
	min, max, step float64
	suffix         string
}

// tick is a label, and its distance from the start of its axis in percent.
type tick struct {
	At    float64
	Label string
}

// slack keeps the noise of a division from adding a tick or losing one.
const slack = 1e-9

// roundStep returns 1, 2 or 5 times a power of ten: the least that covers the length in so many steps.
func roundStep(length, steps float64) float64 {
	power := math.Pow10(int(math.Floor(math.Log10(length / steps))))
	for _, digit := range []float64{1, 2, 5} {
		if digit*power*steps >= length*(1-slack) {
			return digit * power
		}
	}
	return 10 * power
}

// newAxis ends where the values do, so that lines reach their labels, unless a tick is just beyond.
func newAxis(title, suffix string, low, high float64) axis {
	if high <= low {
		high = low + 1
	}
	a := axis{Title: title, suffix: suffix, min: low, max: high, step: roundStep(high-low, 7)}
	if next := a.widened().max; next-high < a.step/8 {
		a.max = next
	}
	return a
}

// widened starts and ends on a tick.
func (a axis) widened() axis {
	a.min, a.max = a.step*math.Floor(a.min/a.step+slack), a.step*math.Ceil(a.max/a.step-slack)
	return a
}

// inWholes is for things that do not come in halves.
func (a axis) inWholes() axis {
	a.step = max(1, a.step)
	return a
}

// share is how far along the axis a value lies, from 0 to 1.
func (a axis) share(value float64) float64 { return (value - a.min) / (a.max - a.min) }

func (a axis) values() (values []float64) {
	for i := int(math.Ceil(a.min/a.step - slack)); float64(i) <= a.max/a.step+slack; i++ {
		values = append(values, float64(i)*a.step)
	}
	return values
}

func (a axis) label(value float64) string {
	for _, large := range []struct {
		size   float64
		letter string
	}{{1e9, "G"}, {1e6, "M"}, {1e3, "k"}} {
		if a.step >= large.size && value > 0 {
			return strconv.FormatFloat(value/large.size, 'f', 0, 64) + large.letter + a.suffix
		}
	}
	return fixed(value, max(0, int(-math.Floor(math.Log10(a.step)+slack)))) + a.suffix
}

// Ticks are in rising order.
func (a axis) Ticks() (ticks []tick) {
	for _, value := range a.values() {
		ticks = append(ticks, tick{hundredths(100 * a.share(value)), a.label(value)})
	}
	return ticks
}

func hundredths(value float64) float64 { return math.Round(100*value) / 100 }
