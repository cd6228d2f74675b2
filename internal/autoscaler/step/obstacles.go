package step

import (
	"fmt"
	"slices"
	"time"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/template"
	"stowage.dev/stowage/internal/cloud"
)

// standsBack reports whether the nodes are not this autoscaler's to touch.
func (p *pass) standsBack() bool { return p.DryRun || p.Rival != "" }

func (p *pass) findHold() *obstacle {
	nodes, unready := 0, 0
	for _, g := range p.groups {
		for _, name := range g.members {
			if node := p.nodes[name]; g.removal(name) == nil && p.past(node.CreationTimestamp, p.Provision) {
				if nodes++; !template.Ready(node) {
					unready++
				}
			}
		}
	}
	switch {
	case p.DryRun:
		return &obstacle{v1alpha1.ReasonDryRun, "this is a dry run"}
	case p.Rival != "":
		return &obstacle{v1alpha1.ReasonAnotherAutoscaler, "another autoscaler is at work: " + p.Rival}
	case p.Cloud.Frozen != "":
		return &obstacle{v1alpha1.ReasonClusterFrozen, "the cloud would ignore a resize: " + p.Cloud.Frozen}
	case unready > p.UnreadyCount && float64(unready) > float64(nodes)*p.UnreadyPercent/100:
		return &obstacle{v1alpha1.ReasonTooManyUnready, fmt.Sprintf("%d of %d nodes are not ready, which new nodes would not cure", unready, nodes)}
	}
	return nil
}

// cannotGrow has a message that follows the group's name.
func (p *pass) cannotGrow(g *group) *obstacle {
	switch backoff := g.Status.Backoff; {
	case g.cloud.State == cloud.GroupUnusable:
		return &obstacle{v1alpha1.ReasonUnusable, "is being created or deleted, or has failed to be"}
	case backoff != nil && p.Now.Before(backoff.Until.Time):
		return &obstacle{v1alpha1.ReasonBackedOff, fmt.Sprintf("is backed off until %s: %s", backoff.Until.UTC().Format(time.RFC3339), backoff.Message)}
	case p.shrinksSlowly(g):
		return &obstacle{v1alpha1.ReasonShrinking, "has been waiting for the cloud to remove servers for over " + shrinkPatience.String()}
	case g.template == nil:
		return &obstacle{v1alpha1.ReasonUnknown, "has no template"}
	}
	return nil
}

func (p *pass) switchedOff() *obstacle {
	if p.ScaleDown {
		return nil
	}
	return &obstacle{v1alpha1.ReasonDisabled, "--scale-down-enabled is false"}
}

func (p *pass) cannotShrink(g *group) *obstacle {
	unsafe := slices.IndexFunc(g.members, func(name string) bool { return p.Cloud.Members[name].Unremovable != "" })
	switch {
	case !p.ScaleDown:
		return p.switchedOff()
	case unsafe >= 0:
		return &obstacle{v1alpha1.ReasonRemovalUnsafe, p.Cloud.Members[g.members[unsafe]].Unremovable}
	case g.cloud.Size <= g.min:
		return &obstacle{v1alpha1.ReasonAtLimit, fmt.Sprintf("the group is at its minimum of %d", g.min)}
	case g.stillborn() > 0:
		return &obstacle{v1alpha1.ReasonStillborn, "no node is removed beside servers that never joined the cluster"}
	case g.surplus > 0:
		return &obstacle{v1alpha1.ReasonRemovalUnsafe, fmt.Sprintf("the group has %d more nodes than servers; delete the Nodes whose servers have gone", g.surplus)}
	}
	return nil
}
