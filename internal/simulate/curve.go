package simulate

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/request"
)

// curveSteps bounds a curve. It also has its two ends, and the point where demand reached all the cards.
const curveSteps = 400

// Point is what was allocated once the pods so far had asked for so much. Both are in cards.
type Point struct {
	Demanded, Allocated float64
}

// curve takes a point each time that demand passes a multiple of its step.
type curve struct {
	points     []Point
	step, next int64 // in percent of a card
}

func newCurve(pods []*corev1.Pod, largestCard int64) (*curve, error) {
	var total int64
	for _, pod := range pods {
		demand, err := request.Demand(pod)
		if err != nil {
			return nil, fmt.Errorf("pod %s: %w", pod.Name, err)
		}
		total += demand.Size(largestCard)
	}
	c := &curve{step: total/curveSteps + 1}
	c.add(0, 0)
	return c, nil
}

func (c *curve) due(demanded int64) bool { return c != nil && demanded >= c.next }

// add replaces the last point if demand has not grown since.
func (c *curve) add(demanded, allocated int64) {
	if last := len(c.points) - 1; last >= 0 && c.points[last].Demanded == inCards(demanded) {
		c.points = c.points[:last]
	}
	c.points = append(c.points, Point{inCards(demanded), inCards(allocated)})
	c.next = (demanded/c.step + 1) * c.step
}
