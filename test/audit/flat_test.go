package audit

import "testing"

func TestALeakIsNotFlat(t *testing.T) {
	series := func(at func(i int) int) (samples []float64) {
		for i := range 100 {
			samples = append(samples, float64(at(i)))
		}
		return samples
	}
	wantFault(t, QuartersOf(series(func(i int) int { return 100 + i })).Flat(), "grown by 15%")
	wantFault(t, QuartersOf(series(func(i int) int { return 100 + min(i, 50) + i%25 })).Flat(), "")
	wantFault(t, QuartersOf(nil).Flat(), "no samples")
}
