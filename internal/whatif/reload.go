package whatif

import (
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// Reload gives the cluster another snapshot's nodes and pods, after which it
// answers as a new one would. It keeps the quotas, the context and the nominees
// that it was made with. Objects that it has already, by address, cost little.
func (c *Cluster) Reload(from *Snapshot) error {
	c.placer.Unlearn(c.policy)
	staying := sets.New[types.UID]()
	for _, pod := range from.Pods {
		if c.bound[pod.UID] == pod {
			staying.Insert(pod.UID)
		}
	}
	for uid, pod := range c.bound {
		if !staying.Has(uid) {
			if err := c.Unbind(pod); err != nil {
				return err
			}
		}
	}

	inventories := make(map[string]*v1alpha1.NodeInventory, len(from.Inventories))
	for _, inventory := range from.Inventories {
		inventories[inventory.Name] = inventory
	}
	names := sets.New[string]()
	for _, node := range from.Nodes {
		if names.Insert(node.Name); c.nodes[node.Name] != (machine{node, inventories[node.Name]}) {
			c.AddNode(node, inventories[node.Name])
		}
	}
	for name := range c.nodes {
		if !names.Has(name) {
			if err := c.dropNode(name); err != nil {
				return err
			}
		}
	}

	for _, pod := range from.Pods {
		if staying.Has(pod.UID) && !request.Finished(pod) {
			c.placer.Observe(pod)
		} else if err := c.AddPod(pod); err != nil {
			return err
		}
	}
	return nil
}
