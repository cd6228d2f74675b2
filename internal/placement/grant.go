package placement

import "slices"

// Grant is what the containers of one pod were given, in the order in which
// they start.
type Grant []ContainerGrant

// ContainerGrant is what one container was given.
type ContainerGrant struct {
	Name  string
	Role  Role
	Cards []CardGrant
}

// CardGrant is a container's share of one card.
type CardGrant struct {
	UUID  string
	Index int
	Model string
	Load
}

// Footprint is what a pod holds of each card for as long as it lives.
type Footprint []Booking

// Booking is a pod's hold on one card.
type Booking struct {
	UUID  string
	Model string
	Load
}

// Footprint charges each card the most that the pod uses of it at any one
// time. An init container stays charged after it has ended, since it runs
// again if the pod's sandbox restarts.
func (g Grant) Footprint() Footprint {
	var peaks Footprint
	running := map[string]Load{}
	for _, container := range g {
		for _, card := range container.Cards {
			now := running[card.UUID].plus(card.Load)
			if container.Role != Init {
				running[card.UUID] = now
			}
			if i := slices.IndexFunc(peaks, func(b Booking) bool { return b.UUID == card.UUID }); i >= 0 {
				peaks[i].Load = peaks[i].max(now)
			} else {
				peaks = append(peaks, Booking{card.UUID, card.Model, now})
			}
		}
	}
	return peaks
}
