package step

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
)

// keptShown is how many nodes' reasons for staying a group's condition gives.
const keptShown = 3

func (p *pass) scaleDown(ctx context.Context) error {
	p.drain()
	if !p.Scan {
		return nil
	}
	p.applyTaints()
	found := &decide.Shrinkage{}
	if candidates := p.candidates(); len(candidates) > 0 {
		rules := p.Rules
		rules.Budgets = p.Budgets
		var err error
		if found, err = decide.Shrink(ctx, p.world(), candidates, rules); err != nil {
			return err
		}
	}
	for _, g := range p.groups {
		g.verdict = verdictOn(g.Name, found)
		if unneeded := nodesOf(g.Name, found.Unneeded); p.DryRun && len(unneeded) > 0 {
			g.noteDryRun("Would remove %s, if unneeded for %s", list(unneeded), p.Timers.Unneeded)
		}
	}
	if p.hold != nil {
		p.markUnneeded(nil)
		return nil
	}
	p.markUnneeded(found.Unneeded)
	p.beginDrains(found.Unneeded)
	return nil
}

func (p *pass) candidates() (nodes []string) {
	for _, g := range p.groups {
		if p.cannotShrink(g) != nil {
			continue
		}
		for _, name := range g.arrived {
			if member := p.Cloud.Members[name]; g.removal(name) == nil && member.Instance != "" && member.Unremovable == "" {
				nodes = append(nodes, name)
			}
		}
	}
	return nodes
}

func nodesOf(group string, removals []decide.Removal) (nodes []string) {
	for _, removal := range removals {
		if removal.Group == group {
			nodes = append(nodes, removal.Node)
		}
	}
	return nodes
}

func verdictOn(group string, found *decide.Shrinkage) string {
	sentences := []string{"No node is unneeded."}
	if unneeded := nodesOf(group, found.Unneeded); len(unneeded) > 0 {
		sentences[0] = "Unneeded: " + list(unneeded) + "."
	}
	kept := slices.DeleteFunc(slices.Clone(found.Kept), func(k decide.Kept) bool { return k.Group != group })
	for _, k := range kept[:min(len(kept), keptShown)] {
		sentences = append(sentences, fmt.Sprintf("%s stays because %s.", k.Node, k.Why))
	}
	return strings.Join(sentences, " ")
}

// beginDrains starts a batch once the last is with the cloud, which keeps all that are under way within the limits.
func (p *pass) beginDrains(unneeded []decide.Removal) {
	var history decide.History
	for _, g := range p.groups {
		if g.Status.Resize != nil || len(g.nodesIn(v1alpha1.RemovalDraining)) > 0 {
			return
		}
		for action, latest := range map[v1alpha1.ScalingAction]*time.Time{
			v1alpha1.ActionScaleUp: &history.Added, v1alpha1.ActionScaleDown: &history.Deleted, v1alpha1.ActionScaleDownFailed: &history.Failed,
		} {
			if at := g.last(action).Time; at.After(*latest) {
				*latest = at.Time
			}
		}
	}
	ready := slices.DeleteFunc(slices.Clone(unneeded), func(r decide.Removal) bool {
		g := p.groupNamed(r.Group)
		return !g.settled() || len(g.nodesIn(v1alpha1.RemovalConfirmed)) > 0
	})
	for _, removal := range decide.Due(p.world(), ready, p.Timers, history, p.Now) {
		g := p.groupNamed(removal.Group)
		g.Status.Removals = append(g.Status.Removals, v1alpha1.NodeRemoval{
			Node: removal.Node, Instance: p.Cloud.Members[removal.Node].Instance, Phase: v1alpha1.RemovalDraining, Since: g.now,
		})
		if len(removal.Moves) > 0 {
			g.note(v1alpha1.ActionDrain, "Draining %s, since the other nodes have room for %s", removal.Node, podList(removal.Moves))
		}
	}
}
