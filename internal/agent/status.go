package agent

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/agent/plugin"
	"stowage.dev/stowage/internal/agent/topology"
)

// findings is what the agent knows at one moment.
type findings struct {
	node      *corev1.Node
	inventory *v1alpha1.NodeInventory // nil if there is none
	settings  settings
	cpus      topology.Topology // the last that could be read
	cpusErr   error
	cards     *reading // nil before the first
	runtime   plugin.Status
}

// ownStatus is the fields of a [v1alpha1.NodeInventoryStatus] that the agent
// writes. None is omitted when empty, so that a patch clears it.
type ownStatus struct {
	ObservedGeneration int64                `json:"observedGeneration"`
	GPUs               []v1alpha1.GPU       `json:"gpus"`
	CPUTopology        []v1alpha1.NUMACores `json:"cpuTopology"`
	Overruns           []v1alpha1.Overrun   `json:"overruns"`
	// Conditions has the controller's too, since a patch replaces a whole list.
	Conditions []metav1.Condition `json:"conditions"`
}

func ownPart(s *v1alpha1.NodeInventoryStatus) ownStatus {
	return ownStatus{s.ObservedGeneration, s.GPUs, s.CPUTopology, s.Overruns, s.Conditions}
}

// gpus returns the cards to publish, which are the last ones for as long as the driver says nothing.
func (f *findings) gpus(last []v1alpha1.GPU) []v1alpha1.GPU {
	if !f.cards.succeeded() {
		return last
	}
	gpus := f.cards.GPUs(last)
	for i := range gpus {
		if gpus[i].NUMANode == nil && len(f.cpus.Nodes) == 1 { // firmware often names none where there is no choice
			gpus[i].NUMANode = &f.cpus.Nodes[0].NUMANode
		}
	}
	return gpus
}

// maxMessage is well within what a condition may have.
const maxMessage = 4096

func (f *findings) status(gpus []v1alpha1.GPU, host setup) ownStatus {
	status := ownStatus{
		ObservedGeneration: f.inventory.Generation, GPUs: gpus, CPUTopology: f.cpus.Nodes,
		Conditions: slices.Clone(f.inventory.Status.Conditions),
	}
	if f.cards != nil {
		status.Overruns = f.cards.overruns
	}
	set := func(kind string, v verdict) {
		if v != pending {
			meta.SetStatusCondition(&status.Conditions, metav1.Condition{
				Type: kind, Status: v.status, Reason: v.reason, ObservedGeneration: f.inventory.Generation,
				Message: fmt.Sprintf("%.*s", maxMessage, strings.ToValidUTF8(v.message, "?")),
			})
		}
	}
	set(v1alpha1.ConditionReady, f.ready())
	if f.settings.optedIn() {
		set(v1alpha1.ConditionFailsClosed, f.failsClosed(host))
		set(v1alpha1.ConditionUncontested, f.uncontested(host))
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionFailsClosed)
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionUncontested)
	}
	if f.settings.ManagesCards {
		set(v1alpha1.ConditionCDIVisible, cdiVisible(host))
	} else {
		meta.RemoveStatusCondition(&status.Conditions, v1alpha1.ConditionCDIVisible)
	}
	return status
}

var notInLabels = regexp.MustCompile(`[^A-Za-z0-9_.]+`)

// modelLabel is empty unless all cards are of one model.
func modelLabel(gpus []v1alpha1.GPU) string {
	if len(gpus) == 0 || slices.ContainsFunc(gpus, func(gpu v1alpha1.GPU) bool { return gpu.Model != gpus[0].Model }) {
		return ""
	}
	return strings.Trim(notInLabels.ReplaceAllString(gpus[0].Model, "-"), "-_.")
}
