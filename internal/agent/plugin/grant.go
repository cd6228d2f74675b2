package plugin

import (
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// wholeCard is a card's compute, in percent.
const wholeCard = 100

// grant is a container's, with its CPU lists parsed.
type grant struct {
	v1alpha1.ContainerGrant
	// cpus and held are over all its exclusive pools.
	cpus, held cpuset.CPUSet
	byPool     map[string]cpuset.CPUSet
	key        listKey
}

func (g grant) inPool() bool { return len(g.Exclusive) > 0 || g.Shared != nil }

// parseGrants returns the grants by container.
func parseGrants(annotation string) (map[string]grant, error) {
	stored, err := request.ParseGrants(annotation)
	if err != nil {
		return nil, err
	}
	grants := make(map[string]grant, len(stored))
	for name, given := range stored {
		grants[name] = newGrant(given)
	}
	return grants, nil
}

func newGrant(stored request.StoredGrant) grant {
	g := grant{ContainerGrant: stored.ContainerGrant, byPool: map[string]cpuset.CPUSet{}}
	for _, cores := range stored.Cores {
		g.cpus, g.held = g.cpus.Union(cores.CPUs), g.held.Union(cores.Held)
		g.byPool[cores.Pool] = g.byPool[cores.Pool].Union(cores.CPUs)
	}
	if g.key.cores = g.cpus.String(); g.Shared != nil {
		g.key.sharedPool = g.Shared.Pool
	}
	return g
}

func overlap(a, b cpuset.CPUSet) bool { return !a.Intersection(b).IsEmpty() }
