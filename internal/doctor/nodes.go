package doctor

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/handover"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/request"
)

// patient is a node with what belongs to it.
type patient struct {
	*corev1.Node
	hasInventory bool
	inventory    v1alpha1.NodeInventoryStatus
	// profiles names those that select it.
	profiles []string
	pods     []*corev1.Pod
	// agent is nil unless a DaemonSet has made a pod for the node.
	agent *corev1.Pod
	// hasSlice says that NVIDIA's DRA driver offers its cards.
	hasSlice bool
}

func patientsOf(s *Snapshot) []patient {
	statuses := map[string]v1alpha1.NodeInventoryStatus{}
	for _, inventory := range s.Inventories {
		statuses[inventory.Name] = inventory.Status
	}
	bound := map[string][]*corev1.Pod{}
	for i, pod := range s.Pods {
		bound[pod.Spec.NodeName] = append(bound[pod.Spec.NodeName], &s.Pods[i])
	}
	agents := map[string]*corev1.Pod{}
	for i := range s.OwnPods {
		pod := &s.OwnPods[i]
		if node, err := daemonutil.GetTargetNodeName(pod); err == nil && accountOf(pod) == manifests.Agent && (agents[node] == nil || isCurrent(pod)) {
			agents[node] = pod
		}
	}
	sliced := map[string]bool{}
	for _, slice := range s.Slices {
		if slice.Spec.NodeName != nil && len(slice.Spec.Devices) > 0 {
			sliced[*slice.Spec.NodeName] = true
		}
	}
	all := make([]patient, len(s.Nodes))
	for i := range s.Nodes {
		all[i].Node, all[i].pods = &s.Nodes[i], bound[s.Nodes[i].Name]
		all[i].inventory, all[i].hasInventory = statuses[s.Nodes[i].Name]
		all[i].agent, all[i].hasSlice = agents[s.Nodes[i].Name], sliced[s.Nodes[i].Name]
	}
	for _, profile := range s.Profiles {
		selector, err := metav1.LabelSelectorAsSelector(&profile.Spec.NodeSelector)
		if err != nil {
			continue // its condition says so
		}
		for i := range all {
			if selector.Matches(labels.Set(all[i].Labels)) {
				all[i].profiles = append(all[i].profiles, profile.Name)
			}
		}
	}
	return all
}

func (p patient) managesCards() bool { return p.Labels[v1alpha1.LabelManageGPUs] == "true" }
func (p patient) managesCPUs() bool  { return len(p.profiles) > 0 || len(p.inventory.CPUPools) > 0 }
func (p patient) optedIn() bool      { return p.managesCards() || p.managesCPUs() }
func (p patient) simulated() bool    { return p.Labels[v1alpha1.LabelSandboxNode] == "true" }

// runsAgents reports whether a node is one that a real agent could run on.
func runsAgents(node *corev1.Node) bool {
	return node.Labels[v1alpha1.LabelSandboxNode] != "true" && node.Status.NodeInfo.OperatingSystem != string(corev1.Windows)
}

func (p patient) condition(kind string) *metav1.Condition {
	return meta.FindStatusCondition(p.inventory.Conditions, kind)
}

func (p patient) check(s *Snapshot) []Finding {
	found := slices.Concat(p.checkOwnerOfCards(), p.checkGrants(), p.checkOwnerOfCPUs(), p.checkVersions(s), p.checkDriverUpgrades(s))
	if s.Preflight != nil {
		return append(found, p.checkProspects(s)...)
	}
	agentPod := p.checkAgentPod(s)
	switch found = append(found, agentPod...); {
	case !p.optedIn() || s.Denied.Has(inventories):
		return found
	case !p.hasInventory && len(agentPod) > 0: // which says why
		return found
	case !p.hasInventory:
		return append(found, one(Error, "Inventory", "The node has opted in, and has no NodeInventory", "Run stowage-agent on the node, or see its log.")...)
	}
	return slices.Concat(found, p.checkConditions(), p.checkCards())
}

func (p patient) checkConditions() (found []Finding) {
	due := []string{v1alpha1.ConditionReady}
	if !p.simulated() && (p.managesCards() || len(p.inventory.CPUPools) > 0) {
		due = append(due, v1alpha1.ConditionFailsClosed, v1alpha1.ConditionUncontested)
	}
	if silent := slices.DeleteFunc(due, func(kind string) bool { return p.condition(kind) != nil }); len(silent) > 0 {
		found = one(Error, "Agent", "The node's agent has not reported "+strings.Join(silent, ", "), "Check that stowage-agent runs on the node, and see its log.")
	}
	for _, c := range p.inventory.Conditions {
		// A simulated kubelet has no settings to mend.
		if c.Type != v1alpha1.ConditionAllocatableMatches || !p.simulated() {
			found = append(found, fromCondition("", c)...)
		}
	}
	return found
}

// fromCondition takes the fix from the message. All of Stowage's conditions are true when all is well.
func fromCondition(subject string, c metav1.Condition) []Finding {
	severity := Error
	if c.Status == metav1.ConditionTrue {
		return nil
	} else if c.Status == metav1.ConditionUnknown || c.Reason == v1alpha1.ReasonNoNodes {
		severity = Warning
	}
	return one(severity, c.Type, fmt.Sprintf("%s%s is %s (%s)", subject, c.Type, c.Status, c.Reason), c.Message)
}

func (p patient) checkCards() (found []Finding) {
	if !p.managesCards() {
		return nil
	}
	if !slices.ContainsFunc(p.inventory.GPUs, func(card v1alpha1.GPU) bool { return !card.MIG }) && meta.IsStatusConditionTrue(p.inventory.Conditions, v1alpha1.ConditionReady) {
		found = one(Warning, "Cards", "The node's cards are to be Stowage's, and it has none outside MIG mode",
			"Check that stowage-agent can reach NVIDIA's driver, or run 'stowage node release "+p.Name+"'.")
	}
	for _, o := range p.inventory.Overruns {
		found = append(found, one(Warning, "Overrun", fmt.Sprintf("Container %s of pod %s/%s uses more of a card's %s than it was granted", o.Container, o.Namespace, o.Pod, o.Resource),
			"Raise its share, or make it keep to "+v1alpha1.EnvGPUFraction+".")...)
	}
	for _, card := range p.inventory.GPUs {
		if !card.Healthy && !card.MIG {
			found = append(found, one(Error, "Cards", fmt.Sprintf("Card #%d is unhealthy, and takes no new pods", card.Index),
				"'kubectl describe nodeinventory "+p.Name+"' gives the fault. Move the card's pods, and reset or replace it.")...)
		}
	}
	return found
}

func (p patient) chooseOwner() string {
	return fmt.Sprintf("Run 'stowage node adopt %s' to give the cards to Stowage, or 'stowage node release %[1]s' to give them to the device plugin.", p.Name)
}

// checkOwnerOfCards reads the Node itself, since the agent that would report a rival may be down.
func (p patient) checkOwnerOfCards() []Finding {
	const check = "DevicePlugin"
	choose, advertised := p.chooseOwner(), handover.Advertised(p.Status.Capacity)
	switch direction, underWay := p.Annotations[v1alpha1.AnnotationHandover]; {
	case underWay:
		return one(Error, "Handover", fmt.Sprintf("'stowage node %s' is still running, or was interrupted", direction), choose)
	case p.managesCards() && p.hasSlice:
		return one(Error, check, "NVIDIA's DRA driver offers the cards too, so two pods can be given the same one",
			"Keep that driver's kubelet plugin off the node, or run 'stowage node release "+p.Name+"'.")
	case !p.managesCards() || p.agentNames(advertised):
		return nil
	case len(advertised) > 0:
		return one(Error, check, fmt.Sprintf("A device plugin advertises %v, so Stowage hands out none of the node's cards", advertised), choose)
	case len(request.Leftovers(p.Node)) > 0:
		return one(Error, check, fmt.Sprintf("The node still lists %v at zero, so its kubelet fails pods that ask for that", request.Leftovers(p.Node)), choose)
	case p.Labels[handover.LabelOperatorPlugin] == "true" && !p.simulated():
		return one(Warning, check, "The GPU Operator may start its device plugin on the node, whose cards are Stowage's", choose)
	}
	return nil
}

func (p patient) checkOwnerOfCPUs() []Finding {
	if leftovers := request.PoolerLeftovers(p.Node); len(leftovers) > 0 && len(p.inventory.CPUPools) > 0 {
		return one(Error, "CPUPooler", fmt.Sprintf("The node still lists %v at zero, so its kubelet fails pods that ask for that", leftovers),
			"Drain the node of CPU-Pooler's pods, and the controller removes the entries. A restarted kubelet brings them back for 5 minutes.")
	}
	advertised := request.PoolerResources(p.Node)
	if !p.managesCPUs() || len(advertised) == 0 || p.agentNames(advertised) {
		return nil
	}
	return one(Error, "CPUPooler", fmt.Sprintf("CPU-Pooler advertises %v, so Stowage hands out none of the node's pools", advertised),
		"Drain the node, keep CPU-Pooler's DaemonSets off it, and wait the 5 minutes that the kubelet takes to forget them.")
}

// agentNames reports whether the agent's own condition covers a rival's resources.
func (p patient) agentNames(resources []corev1.ResourceName) bool {
	c := p.condition(v1alpha1.ConditionUncontested)
	return len(resources) > 0 && c != nil && c.Status == metav1.ConditionFalse && strings.Contains(c.Message, string(resources[0]))
}

// agentKnowsRuntime reports whether the agent has reached the runtime, and so has the better word on it.
func (p patient) agentKnowsRuntime() bool {
	c := p.condition(v1alpha1.ConditionFailsClosed)
	return c != nil && c.Reason != "PluginNotConnected"
}
