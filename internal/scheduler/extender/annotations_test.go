package extender

import (
	"testing"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// Whatever a tenant writes into the annotation, a container is booked for what its limits ask, on cards that exist.
func FuzzAnnotatedCards(f *testing.F) {
	for _, seed := range []string{"0,1", "1", "0,0", "0,1,0", "-1,2000000000", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, cards string) {
		pod := on(cards, 200, 0)
		c := nodeOf("a", 4, pod)
		node, asked := c.state(), request.HoldingOf(pod).Ungranted[0].Share.Cards
		if free := freeOn(&node).Percent; free != int64(4-asked)*placement.WholeCard {
			t.Errorf("%d%% of four cards is free beside a pod of %d", free, asked)
		}
	})
}
