package installation

import (
	"time"

	"github.com/go-logr/logr"
)

// slow is the length from which a step is logged.
const slow = time.Second

// stopwatch times the steps of a reconcile, each from the end of the one before.
type stopwatch struct {
	log  logr.Logger
	last time.Time
}

func (s *stopwatch) ended(step string) {
	now := time.Now()
	if took := now.Sub(s.last); took >= slow {
		s.log.Info("Slow step", "step", step, "took", took.Round(time.Millisecond))
	}
	s.last = now
}
