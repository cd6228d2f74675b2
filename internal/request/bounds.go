package request

import (
	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// Limits, so that one pod cannot stall the scheduler, which goes through its demand for every node.
const (
	maxAskingContainers = 256
	// maxPoolAsks is for one container. A node has fewer pools of its own, and some of device plugins.
	maxPoolAsks  = 64
	maxModelsKiB = 1
	maxUUIDsKiB  = 32
)

// selectors are the annotations that list cards.
var selectors = []struct {
	key    string
	maxKiB int
}{
	{v1alpha1.AnnotationGPUModels, maxModelsKiB}, {hamiUseType, maxModelsKiB}, {hamiNoUseType, maxModelsKiB},
	{hamiUseUUID, maxUUIDsKiB}, {hamiNoUseUUID, maxUUIDsKiB},
}

func checkSelectorSizes(annotations map[string]string) *Error {
	for _, s := range selectors {
		if len(annotations[s.key]) > s.maxKiB<<10 {
			return refuse(corev1.ResourceName(s.key), "is over %d KiB; list fewer, or choose nodes by a label", s.maxKiB)
		}
	}
	return nil
}

// tooManyContainers takes the first that is beyond the limit.
func tooManyContainers(container *corev1.Container) *Error {
	l := limits(container.Resources.Limits)
	name := firstName(container.Resources.Limits, func(name corev1.ResourceName) bool { return isGranted(name) && l.asks(name) })
	err := refuse(name, "is one too many: at most %d of a pod's containers may ask for cards or pools; split the pod", maxAskingContainers)
	err.Container = container.Name
	return err
}
