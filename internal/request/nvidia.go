package request

import (
	"math"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

// NvidiaGPU is the resource of NVIDIA's device plugin, and HAMi's number of cards.
const NvidiaGPU corev1.ResourceName = "nvidia.com/gpu"

// What HAMi adds to it.
const (
	hamiMemory        corev1.ResourceName = "nvidia.com/gpumem"
	hamiMemoryPercent corev1.ResourceName = "nvidia.com/gpumem-percentage"
	hamiCores         corev1.ResourceName = "nvidia.com/gpucores"
	hamiPriority      corev1.ResourceName = "nvidia.com/priority"

	hamiUseType   = "nvidia.com/use-gputype"
	hamiNoUseType = "nvidia.com/nouse-gputype"
	hamiUseUUID   = "nvidia.com/use-gpuuuid"
	hamiNoUseUUID = "nvidia.com/nouse-gpuuuid"
	hamiMode      = "nvidia.com/vgpu-mode"
)

// nvidia is plain nvidia.com/gpu and HAMi's dialect, which agree on whole cards.
var nvidia = dialect{
	resources: []corev1.ResourceName{NvidiaGPU, hamiMemory, hamiMemoryPercent, hamiCores},
	share:     nvidiaShare,
}

func nvidiaShare(l limits) (none placement.Share, _ *Error) {
	cards, wholeCards := l.whole(NvidiaGPU, 0, v1alpha1.MaxGPUs)
	memory, wholeMemory := l.whole(hamiMemory, 0, v1alpha1.MaxGPUMemoryMiB)
	memoryPercent, wholePercent := l.whole(hamiMemoryPercent, 0, placement.WholeCard)
	cores, wholeCores := l.whole(hamiCores, 0, math.MaxInt32)
	switch {
	case !wholeCards:
		return none, refuse(NvidiaGPU, "is %s; it must be a whole number of cards, at most %d (for part of a card use %s and %s)",
			l.get(NvidiaGPU), v1alpha1.MaxGPUs, hamiMemory, hamiCores)
	case !wholeMemory || hasBinarySuffix(l, hamiMemory):
		return none, refuse(hamiMemory, "is %s; it must be a whole number of MiB without a unit, such as 6144 for 6Gi", l.get(hamiMemory))
	case !wholePercent:
		return none, refuse(hamiMemoryPercent, "is %s; it must be a whole number from 1 to 100", l.get(hamiMemoryPercent))
	case !wholeCores:
		return none, refuse(hamiCores, "is %s; it must be a whole number from 0 to 100", l.get(hamiCores))
	case cards+memory+memoryPercent+cores == 0:
		return none, nil
	case l.has(NvidiaGPU) && cards == 0:
		return none, refuse(NvidiaGPU, "is 0, but a share of a card is asked for; remove it or the share")
	}

	// These defaults are HAMi's: all the memory, and no cap on compute unless all the memory is taken.
	share := placement.Share{Cards: max(1, int(cards)), Percent: min(cores, placement.WholeCard), MemoryMiB: memory}
	if memory == 0 {
		if share.MemoryPercent = memoryPercent; memoryPercent == 0 {
			share.MemoryPercent = placement.WholeCard
		}
	}
	if !l.has(hamiCores) && (share.MemoryPercent == placement.WholeCard || memoryPercent == placement.WholeCard) {
		share.Percent = placement.WholeCard
	}
	share.Uncapped = share.Percent == 0
	// Equal shares are written alike, so that the engine sees one shape.
	if share.MemoryPercent == share.Percent {
		if share.MemoryPercent = 0; share.Percent == placement.WholeCard {
			share.Percent = 0
		}
	}
	return share, nil
}

// hasBinarySuffix catches 2Mi, which is in range but would mean 2 TiB.
func hasBinarySuffix(l limits, name corev1.ResourceName) bool {
	text := l.get(name).String()
	return strings.HasSuffix(text, "i") && !strings.HasSuffix(text, "Ki")
}

// isPlain reports whether NVIDIA's device plugin understands the whole request.
func isPlain(l limits, share placement.Share) bool {
	return l.asks(NvidiaGPU) && share == placement.Share{Cards: share.Cards}
}

// addHAMiRules reads HAMi's annotations for the choice of cards.
func addHAMiRules(selector *placement.Selector, annotations map[string]string) (err *Error) {
	if strings.EqualFold(annotations[hamiMode], "mig") {
		return &Error{Name: hamiMode, Problem: "is mig, and Stowage hands out no MIG slices; remove it to get a share of a card"}
	}
	selector.UUIDs, selector.NotUUIDs = splitList(annotations[hamiUseUUID]), splitList(annotations[hamiNoUseUUID])
	if selector.Like, err = hamiTypes(annotations, hamiUseType); err == nil {
		selector.Unlike, err = hamiTypes(annotations, hamiNoUseType)
	}
	return err
}

// hamiTypes turns parts of product names into parts of models.
func hamiTypes(annotations map[string]string, key string) ([]string, *Error) {
	types := splitList(annotations[key])
	for i, product := range types {
		// Every card is an NVIDIA, so the empty string stands for that rightly.
		if types[i] = strings.ToUpper(Model(product)); types[i] == "" && !strings.EqualFold(product, "NVIDIA") {
			return nil, &Error{Name: key, Problem: "has " + product + ", which is no part of a model's name; name the models, such as T4,V100"}
		}
	}
	return types, nil
}
