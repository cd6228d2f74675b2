package request

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

const mebibyte = 1 << 20

// native is Stowage's own dialect.
var native = dialect{
	resources: []corev1.ResourceName{v1alpha1.ResourceGPU, v1alpha1.ResourceGPUPercent, v1alpha1.ResourceGPUMemory},
	share:     nativeShare,
}

func nativeShare(l limits) (none placement.Share, _ *Error) {
	const gpu, gpuPercent, gpuMemory = v1alpha1.ResourceGPU, v1alpha1.ResourceGPUPercent, v1alpha1.ResourceGPUMemory
	cards, wholeCards := l.whole(gpu, 0, v1alpha1.MaxGPUs)
	percent, wholePercent := l.whole(gpuPercent, 1, placement.WholeCard)
	switch {
	case !wholeCards:
		return none, refuse(gpu, "is %s; it must be a whole number of cards, at most %d (for part of a card use %s)", l.get(gpu), v1alpha1.MaxGPUs, gpuPercent)
	case l.has(gpu) && cards == 0 && !l.asks(gpuPercent) && !l.asks(gpuMemory):
		return none, nil
	case l.has(gpu) && cards == 0:
		return none, refuse(gpu, "is 0, but a share of a card is asked for; remove it or the share")
	case l.has(gpuPercent) && !wholePercent:
		return none, refuse(gpuPercent, "is %s; it must be a whole number from 1 to 100 (for several cards use %s)", l.get(gpuPercent), gpu)
	}
	share := placement.Share{Cards: max(1, int(cards)), Percent: percent}
	switch {
	case !l.has(gpuMemory):
	case l.between(gpuMemory, mebibyte, v1alpha1.MaxGPUMemoryMiB*mebibyte):
		share.MemoryMiB = roundUpToMiB(l.get(gpuMemory))
	case l.get(gpuMemory).Sign() > 0 && !l.between(gpuMemory, 0, mebibyte):
		return none, refuse(gpuMemory, "is %s, more than any card has; give the memory on each card, such as 6Gi", l.get(gpuMemory))
	default:
		return none, refuse(gpuMemory, "is %s, which is under 1Mi; give a positive amount with its unit, such as 6Gi", l.get(gpuMemory))
	}
	return share, nil
}

func roundUpToMiB(bytes *resource.Quantity) int64 { return (bytes.Value() + mebibyte - 1) / mebibyte }

// RoundedMemory returns an amount of stowage.dev/gpu-memory as it is booked. It
// reports false for one that is a whole number of MiB, or is out of range.
func RoundedMemory(amount resource.Quantity) (resource.Quantity, bool) {
	if !(limits{"": amount}).between("", mebibyte, v1alpha1.MaxGPUMemoryMiB*mebibyte) {
		return amount, false
	}
	rounded := resource.NewQuantity(roundUpToMiB(&amount)*mebibyte, resource.BinarySI)
	return *rounded, rounded.Cmp(amount) != 0
}
