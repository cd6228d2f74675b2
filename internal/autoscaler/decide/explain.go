package decide

import (
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/words"
)

// What a message holds at most. An event's note may have 1,024 bytes.
const (
	maxMessage = 700
	maxReasons = 3
	maxNames   = 3
)

// finding is why one group does not serve a pod.
type finding struct{ group, why string }

// explain says why nothing is bought for each kind that has pods without a seat.
func (g *grower) explain(ctx context.Context) map[*kind]Refusal {
	refusals := map[*kind]Refusal{}
	forSale := g.forSale(g.ordered())()
	clear(forSale.stock)
	for _, n := range g.survey(ctx, g.offers) {
		cause, message := g.whyNot(ctx, n, forSale)
		refusals[n.kind] = Refusal{Cause: cause, Message: bounded(message)}
	}
	return refusals
}

func (g *grower) whyNot(ctx context.Context, n *need, forSale supply) (Cause, string) {
	var delayed, limited, unfit []finding
	var overQuota string
	for _, o := range nearestFirst(g.offers, n) {
		v := n.verdicts[o.index]
		room, tightest := forSale.limits.room(o.size)
		switch {
		case v.refusal != nil && v.refusal.Reason.ByQuota() && overQuota == "":
			overQuota = v.why
		case v.copies == 0:
			unfit = append(unfit, finding{o.Name, v.why})
		case room == 0:
			limited = append(limited, finding{o.Name, "would pass the cluster's maximum of " + tightest.describe(tightest.Max)})
		case o.CannotGrow != "" && o.Size < o.Max:
			delayed = append(delayed, finding{o.Name, o.CannotGrow})
		case forSale.has(o) == 0:
			limited = append(limited, finding{o.Name, "is at its maximum of " + words.Count(o.Max, "node")})
		default:
			unfit = append(unfit, finding{o.Name, "a node does not take it beside the other new pods"})
		}
	}
	switch {
	case len(delayed) > 0:
		return Delayed, "fits only node groups that cannot grow now: " + list(append(delayed, limited...))
	case len(limited) > 0:
		return AtLimit, "fits only node groups that are at a limit: " + list(limited)
	case overQuota != "":
		return OverQuota, overQuota
	}
	if n.allowance != nil {
		// It may fit nodes that are in no group.
		if _, refusal, _ := g.cluster.Explain(ctx, n.askers[0].pod); refusal != nil && refusal.Nearest != nil && refusal.Nearest.Reason.ByQuota() {
			return OverQuota, refusal.Nearest.String()
		}
	}
	for _, group := range g.world.Groups {
		if group.Template == nil {
			unfit = append(unfit, finding{group.Name, "its new nodes are unknown"})
		}
	}
	if len(unfit) == 0 {
		return FitsNoGroup, "fits no node, and there is no node group"
	}
	return FitsNoGroup, "fits no node group: " + list(unfit)
}

// nearestFirst puts the groups whose nodes have room before those that the engine refused.
func nearestFirst(offers []*offer, n *need) []*offer {
	return slices.SortedStableFunc(slices.Values(offers), func(x, y *offer) int {
		a, b := n.verdicts[x.index].refusal, n.verdicts[y.index].refusal
		if a == nil || b == nil {
			return trueFirst(a == nil, b == nil)
		}
		return trueFirst(a.Nearer(b), b.Nearer(a))
	})
}

// list words findings as in "t4, v100 (needs 12 CPU, and a node has 8); and 4 more groups".
func list(findings []finding) string {
	var reasons []string
	groups := map[string][]string{}
	for _, f := range findings {
		if groups[f.why] == nil {
			reasons = append(reasons, f.why)
		}
		groups[f.why] = append(groups[f.why], f.group)
	}
	var parts []string
	unnamed := len(findings)
	for _, why := range reasons[:min(len(reasons), maxReasons)] {
		names := groups[why][:min(len(groups[why]), maxNames)]
		parts, unnamed = append(parts, strings.Join(names, ", ")+" ("+why+")"), unnamed-len(names)
	}
	if unnamed > 0 {
		parts = append(parts, "and "+words.Count(unnamed, "more group"))
	}
	return strings.Join(parts, "; ")
}

func bounded(message string) string {
	if len(message) <= maxMessage {
		return message
	}
	return strings.ToValidUTF8(message[:maxMessage-3], "") + "..."
}

func nameOf(pod *corev1.Pod) string { return "pod " + pod.Namespace + "/" + pod.Name }
