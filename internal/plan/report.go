package plan

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
	"stowage.dev/stowage/internal/words"
)

func (p *planner) report(ctx context.Context) (*Plan, error) {
	owners := map[*corev1.Pod]*workload{}
	for _, w := range p.workloads {
		for _, pod := range w.pods {
			owners[pod] = w
		}
	}
	p.tallySeats(owners)
	if err := p.tallyRefusals(ctx, owners); err != nil {
		return nil, err
	}
	plan := &Plan{Purchases: []Purchase{}}
	lowest := lowestPriority(p.world.Pods)
	for _, w := range p.workloads {
		plan.Workloads = append(plan.Workloads, w.result)
		if plan.add(w.result.Tally); w.result.FitNow < len(w.pods) && couldPreempt(w.model, lowest) {
			p.note("%s could preempt pods of a lower priority; the plan preempts none", w.Ref)
		}
	}
	p.addPurchases(plan)
	plan.Notes = p.notes
	return plan, nil
}

func (p *planner) tallySeats(owners map[*corev1.Pod]*workload) {
	seats := map[*workload]map[Seat]int{}
	newNodes := map[string]map[string]bool{}
	for _, seat := range p.growth.Seats {
		w, isNew := owners[seat.Pod], seat.Where != decide.OnPresentNode || p.cluster.starting[seat.Node]
		if w == nil {
			continue
		}
		if seats[w] == nil {
			seats[w] = map[Seat]int{}
		}
		if seats[w][Seat{Node: seat.Node, Group: seat.Group, New: isNew}]++; !isNew {
			w.result.FitNow++
			continue
		}
		if w.result.OnNewNodes++; newNodes[seat.Group] == nil {
			newNodes[seat.Group] = map[string]bool{}
		}
		newNodes[seat.Group][seat.Node] = true
	}
	for w, byNode := range seats {
		for seat, pods := range byNode {
			seat.Pods = pods
			w.result.Seats = append(w.result.Seats, seat)
		}
		slices.SortFunc(w.result.Seats, func(a, b Seat) int { // so that t4-2 is before t4-10
			return cmp.Or(strings.Compare(a.Group, b.Group), cmp.Compare(len(a.Node), len(b.Node)), strings.Compare(a.Node, b.Node))
		})
	}
	for _, group := range slices.Sorted(maps.Keys(newNodes)) {
		if coming := len(newNodes[group]) - p.bought[group]; coming > 0 {
			p.note("the plan uses %s that group %s gets in any case, and does not count the cost", words.Count(coming, "node"), group)
		}
	}
}

func couldPreempt(pod *corev1.Pod, priority int32) bool {
	return corev1helpers.PodPriority(pod) > priority && ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
}

func lowestPriority(pods []*corev1.Pod) int32 {
	lowest := int32(math.MaxInt32)
	for _, pod := range pods {
		if pod.Spec.NodeName != "" && !request.Finished(pod) {
			lowest = min(lowest, corev1helpers.PodPriority(pod))
		}
	}
	return lowest
}

func (p *planner) addPurchases(plan *Plan) {
	var capped []string
	for _, group := range p.cluster.groups {
		nodes := p.bought[group.Name]
		if nodes == 0 {
			continue
		}
		node, inventory := whatif.NewNode(group.Template, group.Name, group.Name)
		size := request.Resources(node.Status.Capacity)
		purchase := Purchase{
			Group: group.Name, Nodes: nodes, CPU: float64(size.MilliCPU) / placement.OneCPU, MemoryMiB: size.MemoryBytes >> 20,
			HourlyPrice: group.HourlyPrice, Delay: group.CannotGrow,
		}
		if purchase.Cards, purchase.Model = request.Cards(node, inventory); group.HourlyPrice == nil {
			plan.UnpricedNodes += nodes
		} else {
			purchase.HourlyCost = new(rounded(*group.HourlyPrice * float64(nodes)))
			plan.HourlyCost = rounded(plan.HourlyCost + *purchase.HourlyCost)
		}
		if plan.Purchases = append(plan.Purchases, purchase); p.cluster.capped[group.Name] {
			capped = append(capped, group.Name)
		}
	}
	slices.SortFunc(plan.Purchases, func(a, b Purchase) int { return strings.Compare(a.Group, b.Group) })
	if len(capped) > 0 && len(plan.Purchases) > 1 {
		p.note("a limit of the cluster's bounds %s, and is known only for each group alone; the autoscaler may not buy all these nodes together", strings.Join(capped, ", "))
	}
}

// rounded keeps the nine decimals that a price can have, so that three times 1.2 is 3.6.
func rounded(amount float64) float64 { return math.Round(amount*1e9) / 1e9 }
