package request

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// Holding is what a bound pod has of its node's cards and pools.
type Holding struct {
	Footprint placement.Footprint
	CPUs      placement.CPUFootprint
	// Unreadable is why the pod's grant could not be parsed. It may be using any card or core.
	Unreadable error
	// Ungranted lists the containers whose cards are not on record: a device
	// plugin chose them, or the grant is unreadable.
	Ungranted []placement.Container
}

// HoldingOf reads what the pod holds once it is bound. It goes by the grant and
// the limits alone, which the pod's owner cannot change.
func HoldingOf(pod *corev1.Pod) Holding {
	grant, err := Grant(pod)
	held := Holding{Footprint: grant.Footprint(), CPUs: grant.CPUFootprint(), Unreadable: err}
	if len(held.Footprint) > 0 || err == nil && !Asks(pod, pluginResources...) {
		return held
	}
	for container, role := range containers(pod) {
		share, _ := shareOf(container) // no plugin serves a faulty request
		if count, _ := limits(container.Resources.Limits).whole(nvidiaTimeSlice, 0, v1alpha1.MaxGPUs); share.Cards == 0 {
			share.Cards = int(count)
		}
		if share.Cards > 0 {
			held.Ungranted = append(held.Ungranted, placement.Container{Name: container.Name, Role: role, Share: share})
		}
	}
	return held
}

// Empty reports whether the pod holds nothing.
func (h *Holding) Empty() bool {
	return len(h.Footprint) == 0 && h.CPUs.Empty() && h.Unreadable == nil && len(h.Ungranted) == 0
}

// MayUseAnyCard reports whether the pod has cards that their present owner,
// Stowage or a device plugin, does not know of. None is then safe to hand out.
func (h *Holding) MayUseAnyCard(node *corev1.Node) bool {
	// Once the plugin's resource is gone from the node, a pod without a grant came too late to get a card.
	return h.Unreadable != nil || len(h.Ungranted) > 0 && len(Leftovers(node)) > 0 || len(h.Footprint) > 0 && hasPlugin(node)
}

// Doubt says why [Holding.MayUseAnyCard] holds for the pod.
func (h *Holding) Doubt(pod *corev1.Pod) string {
	name := "pod " + pod.Namespace + "/" + pod.Name
	switch {
	case h.Unreadable != nil:
		return h.Unreadable.Error()
	case len(h.Footprint) > 0:
		return name + " has a grant that the node's device plugin knows nothing of"
	}
	return name + " still has cards from a departed device plugin"
}

// Charge adds what the holding counts for in a quota. The node and its
// inventory are nil if they are gone.
func (h *Holding) Charge(used *placement.Usage, node *corev1.Node, inventory *v1alpha1.NodeInventory) {
	for _, booking := range h.Footprint {
		card := v1alpha1.GPU{Model: booking.Model}
		if inventory != nil {
			if i := slices.IndexFunc(inventory.Status.GPUs, func(g v1alpha1.GPU) bool { return g.UUID == booking.UUID }); i >= 0 {
				card = inventory.Status.GPUs[i]
			}
		}
		used.Add(card.Model, booking.Charge(card.MemoryMiB))
	}
	if len(h.Ungranted) > 0 {
		if node == nil {
			node = &corev1.Node{}
		}
		used.Add(pluginModel(node, inventory), placement.PeakCharge(h.Ungranted, pluginCardMiB(node, inventory)))
	}
}

// Finished reports whether the pod has ended, and so holds nothing. A pod that
// is being deleted has not: its processes may still be on the card.
func Finished(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
