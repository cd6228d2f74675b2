package handover

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
)

// LabelOperatorPlugin is "true" on the nodes where the GPU Operator runs its device
// plugin. The operator sets it if it is absent, and leaves any other value alone.
const LabelOperatorPlugin = "nvidia.com/gpu.deploy.device-plugin"

const migPrefix = "nvidia.com/mig-"

// state is all that a plan depends on.
type state struct {
	Node *corev1.Node
	// Inventory is nil if the node has none.
	Inventory *v1alpha1.NodeInventory
	// Pods are those bound to the node.
	Pods []corev1.Pod

	// What probes have shown in this run. A resumed run probes again.
	flushed, admitted bool
	// probeDenial is why the cluster's policies allow no probe.
	probeDenial error
}

func observe(ctx context.Context, c client.Reader, name string) (*state, error) {
	s, key := &state{Node: &corev1.Node{}, Inventory: &v1alpha1.NodeInventory{}}, client.ObjectKey{Name: name}
	if err := c.Get(ctx, key, s.Node); apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("there is no node %q; `kubectl get nodes` lists them", name)
	} else if err != nil {
		return nil, err
	}
	if err := c.Get(ctx, key, s.Inventory); kube.IsUnserved(err) {
		s.Inventory = nil
	} else if err != nil {
		return nil, err
	}
	var pods corev1.PodList
	err := c.List(ctx, &pods, client.MatchingFields{byNode: name})
	s.Pods = pods.Items
	return s, err
}

// Advertised returns the resources for cards of which a node's capacity or allocatable has some.
func Advertised(list corev1.ResourceList) (names []corev1.ResourceName) {
	for name, amount := range list {
		if !amount.IsZero() && (isMIG(name) || slices.Contains(request.PluginResources(), name)) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

func isMIG(name corev1.ResourceName) bool { return strings.HasPrefix(string(name), migPrefix) }

// offered reports whether a plugin is serving cards now.
func (s *state) offered() bool { return len(Advertised(s.Node.Status.Allocatable)) > 0 }

// remembered reports whether the kubelet counts a plugin's cards, as it does for a while after it has left.
func (s *state) remembered() bool { return s.offered() || len(Advertised(s.Node.Status.Capacity)) > 0 }

// listed returns a plugin's resources that the node has, even at zero.
func (s *state) listed() (names []corev1.ResourceName) {
	for _, list := range []corev1.ResourceList{s.Node.Status.Capacity, s.Node.Status.Allocatable} {
		for name := range list {
			if isMIG(name) || slices.Contains(request.PluginResources(), name) {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (s *state) optedIn() bool   { return s.Node.Labels[v1alpha1.LabelManageGPUs] == "true" }
func (s *state) simulated() bool { return s.Node.Labels[v1alpha1.LabelSandboxNode] == "true" }

func (s *state) underWay() Direction {
	return Direction(s.Node.Annotations[v1alpha1.AnnotationHandover])
}

// staysCordoned reports whether the node is cordoned for another reason than a handover.
func (s *state) staysCordoned() bool {
	noted := s.underWay() != "" && s.Node.Annotations[v1alpha1.AnnotationHandoverCordoned] == "true"
	return s.Node.Spec.Unschedulable && (!noted || slices.ContainsFunc(s.Node.ManagedFields, cordonsWithoutNote))
}

// cordonsWithoutNote finds someone who has lifted a handover's cordon and set their own, which leaves the note behind.
func cordonsWithoutNote(writer metav1.ManagedFieldsEntry) bool {
	wrote := func(field string) bool { return strings.Contains(writer.FieldsV1.GetRawString(), `"f:`+field+`"`) }
	return writer.FieldsV1 != nil && wrote("unschedulable") && !wrote(v1alpha1.AnnotationHandoverCordoned)
}
