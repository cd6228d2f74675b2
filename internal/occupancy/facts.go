package occupancy

import (
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"

	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
)

// Accountant remembers what it has read from the last snapshot's pods, which is
// most of the work for the next. It is not safe for concurrent use.
type Accountant struct{ facts map[types.UID]*facts }

// facts are what one version of a pod asks for and holds.
type facts struct {
	version string
	// demand is nil if the request is faulty. shape is its key, if it wants cards.
	demand    *placement.Demand
	shape     string
	requested placement.Resources
	holding   request.Holding
}

func (a *Accountant) read(pods []*corev1.Pod) {
	last := a.facts
	a.facts = make(map[types.UID]*facts, len(pods))
	for _, pod := range pods {
		if known := last[pod.UID]; known != nil && known.version == pod.ResourceVersion {
			a.facts[pod.UID] = known
		} else if !request.Finished(pod) {
			a.facts[pod.UID] = factsOf(pod)
		}
	}
}

func factsOf(pod *corev1.Pod) *facts {
	f := &facts{
		version: pod.ResourceVersion, holding: request.HoldingOf(pod),
		requested: request.Resources(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{UseStatusResources: true})),
	}
	if f.demand, _ = request.Demand(pod); f.demand != nil && f.demand.WantsCards() {
		f.shape = f.demand.Key()
	}
	return f
}
