package request

import (
	"strconv"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// The resources of TKE's gpu-manager.
const (
	// VCudaCore is in hundredths of a card.
	VCudaCore corev1.ResourceName = "tencent.com/vcuda-core"
	// VCudaMemory is in blocks of vcudaBlockMiB.
	VCudaMemory corev1.ResourceName = "tencent.com/vcuda-memory"

	vcudaBlockMiB = 256
)

var vcuda = dialect{resources: []corev1.ResourceName{VCudaCore, VCudaMemory}, share: vcudaShare}

func vcudaShare(l limits) (none placement.Share, _ *Error) {
	cores, wholeCores := l.whole(VCudaCore, 0, v1alpha1.MaxGPUs*placement.WholeCard)
	blocks, wholeBlocks := l.whole(VCudaMemory, 0, v1alpha1.MaxGPUMemoryMiB/vcudaBlockMiB)
	switch {
	case !wholeCores || cores > placement.WholeCard && cores%placement.WholeCard != 0:
		return none, refuse(VCudaCore, "is %s; it must be from 1 to 99 for part of a card, or 100, 200 and so on for whole cards", l.get(VCudaCore))
	case !wholeBlocks:
		return none, refuse(VCudaMemory, "is %s; it must be a whole number of 256Mi blocks without a unit, such as 24 for 6Gi", l.get(VCudaMemory))
	case cores >= placement.WholeCard:
		return placement.Share{Cards: int(cores / placement.WholeCard)}, nil
	case cores == 0 && blocks == 0:
		return none, nil
	case cores == 0:
		return none, refuse(VCudaMemory, "is given without compute; add %s, from 1 to 99", VCudaCore)
	case blocks == 0:
		return none, refuse(VCudaCore, "is %d, a share, which needs memory too; add %s in 256Mi blocks, such as 24 for 6Gi", cores, VCudaMemory)
	}
	return placement.Share{Cards: 1, Percent: cores, MemoryMiB: blocks * vcudaBlockMiB}, nil
}

// VCudaCards returns the cards of a node that runs gpu-manager, with nothing
// booked. Its capacity gives only sums, so the cards are taken to be equal,
// and their device names stand in for UUIDs.
func VCudaCards(node *corev1.Node, model string) []placement.Card {
	capacity := limits(node.Status.Capacity)
	cores, _ := capacity.whole(VCudaCore, 0, v1alpha1.MaxGPUs*placement.WholeCard)
	blocks, _ := capacity.whole(VCudaMemory, 0, v1alpha1.MaxGPUs*v1alpha1.MaxGPUMemoryMiB/vcudaBlockMiB)
	cards := make([]placement.Card, cores/placement.WholeCard)
	for i := range cards {
		memory := min(blocks/int64(len(cards))*vcudaBlockMiB, v1alpha1.MaxGPUMemoryMiB)
		cards[i] = placement.Card{UUID: "nvidia" + strconv.Itoa(i), Index: i, Model: model, MemoryMiB: memory, Healthy: true}
	}
	return cards
}
