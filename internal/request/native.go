package request

import (
	"fmt"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
)

const mebibyte = 1 << 20

// nativeShare reads Stowage's own resource names. The share is zero if the
// container asks for no card.
func nativeShare(container *corev1.Container) (placement.Share, error) {
	refuse := func(name corev1.ResourceName, format string, args ...any) (placement.Share, error) {
		return placement.Share{}, &Error{container.Name, name, fmt.Sprintf(format, args...)}
	}
	limits := container.Resources.Limits
	// The stock plugins ignore our whole group, so nothing else would catch a typo.
	for name := range limits {
		if inOurGroup(name) && name != v1alpha1.ResourceGPU && name != v1alpha1.ResourceGPUPercent && name != v1alpha1.ResourceGPUMemory {
			return refuse(name, "is not a resource; use %s, %s or %s",
				v1alpha1.ResourceGPU, v1alpha1.ResourceGPUPercent, v1alpha1.ResourceGPUMemory)
		}
	}
	for name := range container.Resources.Requests {
		if _, limited := limits[name]; inOurGroup(name) && !limited {
			return refuse(name, "is only in requests; move it to limits")
		}
	}

	cards, hasCards := limits[v1alpha1.ResourceGPU]
	percent, hasPercent := limits[v1alpha1.ResourceGPUPercent]
	memory, hasMemory := limits[v1alpha1.ResourceGPUMemory]
	switch {
	case hasCards && !wholeBetween(cards, 0, v1alpha1.MaxGPUs):
		return refuse(v1alpha1.ResourceGPU, "is %s; it must be a whole number of cards, at most %d (for part of a card use %s)",
			&cards, v1alpha1.MaxGPUs, v1alpha1.ResourceGPUPercent)
	case !hasCards && !hasPercent && !hasMemory, hasCards && cards.IsZero() && percent.IsZero() && memory.IsZero():
		return placement.Share{}, nil
	case hasCards && cards.IsZero():
		return refuse(v1alpha1.ResourceGPU, "is 0, but a share of a card is asked for; remove it or the share")
	case hasPercent && !wholeBetween(percent, 1, placement.WholeCard):
		return refuse(v1alpha1.ResourceGPUPercent, "is %s; it must be a whole number from 1 to 100 (for several cards use %s)",
			&percent, v1alpha1.ResourceGPU)
	case hasMemory && memory.CmpInt64(mebibyte) < 0:
		return refuse(v1alpha1.ResourceGPUMemory, "is %s, which is under 1Mi; give a positive amount with its unit, such as 6Gi", &memory)
	case memory.CmpInt64(v1alpha1.MaxGPUMemoryMiB*mebibyte) > 0:
		return refuse(v1alpha1.ResourceGPUMemory, "is %s, more than any card has; give the memory on each card, such as 6Gi", &memory)
	}
	return placement.Share{
		Cards:     max(1, int(cards.Value())),
		Percent:   percent.Value(),
		MemoryMiB: (memory.Value() + mebibyte - 1) / mebibyte,
	}, nil
}

func inOurGroup(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), v1alpha1.GroupName+"/")
}

func wholeBetween(q resource.Quantity, least, most int64) bool {
	return q.CmpInt64(least) >= 0 && q.CmpInt64(most) <= 0 && q.CmpInt64(q.Value()) == 0
}
