package handover

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// Direction is where a node's cards go. Its values are the names of the commands.
type Direction string

const (
	// Adopt takes them from a device plugin.
	Adopt Direction = "adopt"
	// Release gives them back.
	Release Direction = "release"
)

// Opposite returns the direction that undoes this one.
func (d Direction) Opposite() Direction {
	if d == Adopt {
		return Release
	}
	return Adopt
}

// Options says what is wanted.
type Options struct {
	Direction Direction
	// Force evicts pods that no controller will replace.
	Force bool
	// DeleteEmptyDirData evicts pods that have an emptyDir on disk.
	DeleteEmptyDirData bool
	// NoPlugin releases a node without waiting for a device plugin.
	NoPlugin bool
	// ProbeImage takes the place of [DefaultProbeImage].
	ProbeImage string
}

// Action is a kind of step.
type Action string

// The actions.
const (
	Cordon           Action = "Cordon"
	Evict            Action = "Evict"
	EvictDaemons     Action = "EvictDaemons"
	StopPlugin       Action = "StopPlugin"
	AwaitPluginGone  Action = "AwaitPluginGone"
	OptIn            Action = "OptIn"
	FlushKubelet     Action = "FlushKubelet"
	AwaitKubelet     Action = "AwaitKubelet"
	ClearResources   Action = "ClearResources"
	ProbeKubelet     Action = "ProbeKubelet"
	OptOut           Action = "OptOut"
	StartPlugin      Action = "StartPlugin"
	AwaitPluginReady Action = "AwaitPluginReady"
	Finish           Action = "Finish"
)

// Step is one thing that remains to be done.
type Step struct {
	Action      Action `json:"action"`
	Description string `json:"description"`

	pods []*corev1.Pod
}

// Plan is what remains to be done. It has no steps if the cards are where they should be.
type Plan struct {
	Node      string    `json:"node"`
	Direction Direction `json:"direction"`
	Steps     []Step    `json:"steps"`
	// Obstacles keep any step from being taken. Each gives the way out.
	Obstacles []string `json:"obstacles,omitempty"`
	Warnings  []string `json:"warnings,omitempty"`
}

// newPlan works out the steps from the state alone, so that a run can start
// wherever another has stopped, in either direction.
func newPlan(s *state, o Options) *Plan {
	p := &Plan{Node: s.Node.Name, Direction: o.Direction, Steps: []Step{}}
	leaving := s.leaving(o.Direction)
	if s.underWay() == "" && len(leaving) == 0 && s.settled(o.Direction) {
		return p
	}
	p.Obstacles, p.Warnings = obstacles(s, o, leaving), warnings(s, o, leaving)

	if !s.Node.Spec.Unschedulable {
		p.add(Cordon, "Cordon the node")
	} else if s.underWay() != o.Direction {
		p.add(Cordon, "Note the handover on the node, which is cordoned already")
	}
	// Pods that ignore a cordon, as a DaemonSet's do, go once their replacements can get no card.
	daemons, others := split(leaving, ignoresCordon)
	p.evict(Evict, others)
	if o.Direction == Adopt {
		p.adopt(s, daemons)
	} else {
		p.release(s, daemons, o.NoPlugin)
	}
	if s.staysCordoned() {
		p.add(Finish, "Finish, and leave the node cordoned as it was before")
	} else {
		p.add(Finish, "Uncordon the node")
	}
	return p
}

func (s *state) settled(direction Direction) bool {
	if direction == Adopt {
		return s.optedIn() && !s.operatorRunsPlugin() && !s.remembered() && !slices.ContainsFunc(s.listed(), failsPods)
	}
	return !s.optedIn() && s.Node.Labels[LabelOperatorPlugin] != "false"
}

// failsPods tells the leftovers that matter from those for MIG slices, which Stowage does not grant.
func failsPods(leftover corev1.ResourceName) bool { return !isMIG(leftover) }

func (s *state) hasOperator() bool {
	_, labelled := s.Node.Labels[LabelOperatorPlugin]
	return labelled
}

func (s *state) operatorRunsPlugin() bool {
	return s.hasOperator() && s.Node.Labels[LabelOperatorPlugin] != "false"
}

func (p *Plan) adopt(s *state, daemons []*corev1.Pod) {
	hasKubelet := !s.simulated()
	if s.operatorRunsPlugin() {
		p.add(StopPlugin, "Switch off the GPU Operator's device plugin: label %s=false", LabelOperatorPlugin)
	}
	if hasKubelet && s.offered() {
		p.add(AwaitPluginGone, "Wait until no device plugin offers the cards")
	}
	if !hasKubelet {
		p.clear(s) // nothing else would end the offer
	}
	p.evict(EvictDaemons, daemons)
	// Not before: from now on the agent hides the cards from a container that restarts without a grant.
	if !s.optedIn() {
		p.add(OptIn, "Hand the cards to Stowage: label %s=true", v1alpha1.LabelManageGPUs)
	}
	if !hasKubelet {
		return
	}
	if s.remembered() {
		if !s.flushed && s.probeDenial == nil {
			p.add(FlushKubelet, "Have the kubelet forget which pods had cards, by sending it a probe pod")
		}
		p.add(AwaitKubelet, "Wait until the kubelet gives up on the plugin, 5 minutes after it left")
	}
	p.clear(s)
	if !s.admitted && s.probeDenial == nil {
		p.add(ProbeKubelet, "Check with a probe pod that the kubelet admits pods that ask for cards")
	}
}

func (p *Plan) clear(s *state) {
	if listed := s.listed(); len(listed) > 0 {
		p.add(ClearResources, "Remove %v from the node's status", listed)
	}
}

func (p *Plan) release(s *state, daemons []*corev1.Pod, noPlugin bool) {
	if s.optedIn() {
		p.add(OptOut, "Take the cards from Stowage: remove the label %s", v1alpha1.LabelManageGPUs)
	}
	p.evict(EvictDaemons, daemons)
	if s.hasOperator() && !s.operatorRunsPlugin() {
		p.add(StartPlugin, "Switch on the GPU Operator's device plugin: label %s=true", LabelOperatorPlugin)
	}
	if s.hasOperator() && !s.simulated() && !s.offered() && !noPlugin {
		p.add(AwaitPluginReady, "Wait until the device plugin offers the cards")
	}
}

func (p *Plan) add(action Action, format string, args ...any) {
	p.Steps = append(p.Steps, Step{Action: action, Description: fmt.Sprintf(format, args...)})
}

func (p *Plan) evict(action Action, pods []*corev1.Pod) {
	if len(pods) > 0 {
		p.Steps = append(p.Steps, Step{action, "Evict " + strings.Join(namesOf(pods), ", "), pods})
	}
}
