package audit

import (
	"errors"
	"fmt"
	"slices"
)

// Quarters is the median of each quarter of a series of samples.
type Quarters [4]float64

// QuartersOf takes samples in the order of time.
func QuartersOf(samples []float64) (q Quarters) {
	for i := range q {
		if part := samples[len(samples)*i/4 : len(samples)*(i+1)/4]; len(part) > 0 {
			q[i] = slices.Sorted(slices.Values(part))[len(part)/2]
		}
	}
	return q
}

// Flat returns an error if the last quarter is more than a tenth above the third. The first half is for caches to fill.
func (q Quarters) Flat() error {
	switch {
	case q[2] == 0 || q[3] == 0:
		return errors.New("there are no samples")
	case q[3] > 1.1*q[2]:
		return fmt.Errorf("it has grown by %.0f%% from the third quarter to the last", 100*(q[3]/q[2]-1))
	}
	return nil
}
