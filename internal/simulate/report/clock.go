package report

import (
	"time"

	"stowage.dev/stowage/internal/simulate/replay"
)

// maxLevels bounds a line over time. With more, its dashes could not be told apart.
const maxLevels = 100

const day = 24 * time.Hour

type timeUnit struct {
	length       time.Duration
	name, symbol string
}

// timeUnits are longest first.
var timeUnits = []timeUnit{{day, "day", "d"}, {time.Hour, "hour", "h"}, {time.Minute, "minute", "min"}, {time.Second, "second", "s"}}

// clock is the time axis that a page's charts share.
type clock struct {
	end  time.Duration
	unit timeUnit
	// interval is what levels are averaged over, or zero if there are few enough to draw each.
	interval time.Duration
}

// period is a stretch of time since the first pod came.
type period struct{ from, to time.Duration }

func newClock(all []replay.Series) clock {
	var c clock
	levels := 0
	for _, s := range all {
		c.end, levels = max(c.end, s.End()), max(levels, len(s))
	}
	for _, c.unit = range timeUnits {
		if c.end >= 4*c.unit.length {
			break
		}
	}
	if levels > maxLevels {
		c.interval = roundInterval(c.end / maxLevels)
	}
	return c
}

func roundInterval(atLeast time.Duration) time.Duration {
	for _, unit := range []time.Duration{time.Second, time.Minute, time.Hour} {
		for _, n := range []time.Duration{1, 2, 3, 5, 10, 15, 20, 30} {
			if n*unit > atLeast && n*unit < day {
				return n * unit
			}
		}
	}
	return (atLeast/day + 1) * day
}

// averaging says how the lines were sampled, if they were.
func (c clock) averaging() string {
	for _, unit := range timeUnits {
		if c.interval > 0 && c.interval%unit.length == 0 {
			return " Each step is the mean of " + count(int(c.interval/unit.length), unit.name) + "."
		}
	}
	return ""
}

func (c clock) x(at time.Duration) float64 { return float64(at) / float64(c.unit.length) }

func (c clock) axis() axis {
	return newAxis("Time since the first pod, in "+c.unit.name+"s", "", 0, c.x(c.end)).inWholes()
}

func (c clock) label(at time.Duration) string { return brief(c.x(at)) + " " + c.unit.symbol }

// every divides the whole time. The last period may be shorter.
func (c clock) every(length time.Duration) (periods []period) {
	for from := time.Duration(0); from < c.end; from += length {
		periods = append(periods, period{from, min(from+length, c.end)})
	}
	return periods
}

// betweenTicks returns the periods that a chart's numbers are given for.
func (c clock) betweenTicks() []period { return c.every(time.Duration(c.axis().step) * c.unit.length) }

// periods returns those in which a series is drawn as level.
func (c clock) periods(s replay.Series) (periods []period) {
	if c.interval > 0 {
		return c.every(c.interval)
	}
	var from time.Duration
	for _, level := range s {
		if level.At > from {
			periods, from = append(periods, period{from, level.At}), level.At
		}
	}
	if from < c.end {
		periods = append(periods, period{from, c.end})
	}
	return periods
}

// steps draws a series from zero to zero, so that it can be filled. Means keep the area under it true.
func (c clock) steps(s replay.Series) []point {
	points := []point{{0, 0}}
	for _, p := range c.periods(s) {
		level := mean(s, p)
		points = append(points, point{c.x(p.from), level}, point{c.x(p.to), level})
	}
	return append(points, point{c.x(c.end), 0})
}

// sums draws what a series has added up to.
func (c clock) sums(s replay.Series) []point {
	points := []point{{0, 0}}
	for _, p := range c.periods(s) {
		points = append(points, point{c.x(p.to), s.Hours(0, p.to)})
	}
	return points
}

func mean(s replay.Series, p period) float64 { return s.Hours(p.from, p.to) / (p.to - p.from).Hours() }
