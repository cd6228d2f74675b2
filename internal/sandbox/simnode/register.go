package simnode

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubeletapis "k8s.io/kubelet/pkg/apis"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
)

// registrations is how many nodes register at a time.
const registrations = 32

// Register adds the machines that the cluster lacks, ready and with their
// inventories and profiles. It returns how many nodes the cluster had already. Those are left
// as they are, since pods may hold their cards.
func Register(ctx context.Context, c client.Client, machines []input.Machine, kubeletVersion string) (kept int, err error) {
	var nodes corev1.NodeList
	var inventories v1alpha1.NodeInventoryList
	if err := errors.Join(c.List(ctx, &nodes), c.List(ctx, &inventories)); err != nil {
		return 0, err
	}
	if err := CreateProfiles(ctx, c, machines...); err != nil {
		return 0, err
	}
	// An interrupted run may have left a node at any step.
	found := map[string]progress{}
	for _, node := range nodes.Items {
		found[node.Name] = progress{node: &node}
	}
	for _, inventory := range inventories.Items {
		found[inventory.Name] = progress{found[inventory.Name].node, &inventory}
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(registrations)
	for _, machine := range machines {
		group.Go(func() error {
			if err := found[machine.Node.Name].complete(ctx, c, machine, kubeletVersion); err != nil {
				return fmt.Errorf("%s: node %s: %w", machine.From, machine.Node.Name, err)
			}
			return nil
		})
	}
	return len(nodes.Items), group.Wait()
}

// RegisterNode adds a machine's node alone, as a kubelet does before the agent runs.
func RegisterNode(ctx context.Context, c client.Client, machine input.Machine, kubeletVersion string) error {
	return c.Create(ctx, readyNode(machine.Node, kubeletVersion))
}

// RegisterInventory gives a registered node the machine's inventory, unless it has one.
func RegisterInventory(ctx context.Context, c client.Client, node *corev1.Node, machine input.Machine) error {
	p := progress{node, &v1alpha1.NodeInventory{}}
	if err := c.Get(ctx, client.ObjectKeyFromObject(node), p.inventory); apierrors.IsNotFound(err) {
		p.inventory = nil
	} else if err != nil {
		return err
	}
	return p.completeInventory(ctx, c, machine)
}

// progress is what the cluster has of a machine.
type progress struct {
	node      *corev1.Node
	inventory *v1alpha1.NodeInventory
}

func (p progress) complete(ctx context.Context, c client.Client, machine input.Machine, kubeletVersion string) error {
	if p.node == nil {
		if p.inventory != nil { // of a deleted node, and not collected yet
			if err := client.IgnoreNotFound(c.Delete(ctx, p.inventory)); err != nil {
				return err
			}
		}
		p = progress{node: readyNode(machine.Node, kubeletVersion)}
		if err := c.Create(ctx, p.node); err != nil {
			return err
		}
	}
	return p.completeInventory(ctx, c, machine)
}

func (p progress) completeInventory(ctx context.Context, c client.Client, machine input.Machine) error {
	if p.inventory == nil {
		p.inventory = &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{
			Name:            p.node.Name,
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "v1", Kind: "Node", Name: p.node.Name, UID: p.node.UID}},
		}}
		if err := c.Create(ctx, p.inventory); err != nil {
			return err
		}
	}
	status, before := &p.inventory.Status, client.MergeFrom(p.inventory.DeepCopy())
	if status.ObservedGeneration > 0 || len(status.GPUs) > 0 {
		return nil
	}
	status.ObservedGeneration, status.GPUs = p.inventory.Generation, slices.Clone(machine.Inventory.Status.GPUs)
	status.CPUTopology = machine.Inventory.DeepCopy().Status.CPUTopology
	meta.SetStatusCondition(&status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, ObservedGeneration: p.inventory.Generation,
		Reason: "Simulated", Message: "The node and its cards are simulated.",
	})
	return c.Status().Patch(ctx, p.inventory, before)
}

// CreateProfiles adds those of the machines' CPUProfiles that the cluster lacks.
func CreateProfiles(ctx context.Context, c client.Client, machines ...input.Machine) error {
	created := map[*v1alpha1.CPUProfile]bool{nil: true}
	for _, machine := range machines {
		if profile := machine.Profile; !created[profile] {
			if err := client.IgnoreAlreadyExists(c.Create(ctx, profile.DeepCopy())); err != nil {
				return err
			}
			created[profile] = true
		}
	}
	return nil
}

// AddTopologies completes the inventories of simulated nodes that list no CPUs,
// as those in older folders do. A node of the same name and size among the
// machines gives the topology; otherwise it is assumed.
func AddTopologies(ctx context.Context, c client.Client, nodes []*corev1.Node, inventories []*v1alpha1.NodeInventory, machines []input.Machine) error {
	for _, inventory := range inventories {
		if len(inventory.Status.CPUTopology) > 0 {
			continue
		}
		at := slices.IndexFunc(nodes, func(n *corev1.Node) bool { return n.Name == inventory.Name })
		if at < 0 || !isSimulated(nodes[at]) {
			continue
		}
		size, completed := nodes[at].Status.Capacity.Cpu(), inventory.DeepCopy()
		completed.Status.CPUTopology = input.AssumedTopology(size.MilliValue(), inventory.Status.GPUs)
		for _, m := range machines {
			if m.Node.Name == inventory.Name && size.Equal(*m.Node.Status.Capacity.Cpu()) {
				completed.Status.CPUTopology = m.Inventory.DeepCopy().Status.CPUTopology
			}
		}
		if err := c.Status().Patch(ctx, completed, client.MergeFrom(inventory)); err != nil {
			return err
		}
	}
	return nil
}

func readyNode(from *corev1.Node, kubeletVersion string) *corev1.Node {
	node := from.DeepCopy()
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelSandboxNode, "true")
	// A kubelet sets these too. Left out, the controller manager patches them into every node.
	for stable, beta := range map[string]string{corev1.LabelOSStable: kubeletapis.LabelOS, corev1.LabelArchStable: kubeletapis.LabelArch} {
		if value, ok := node.Labels[stable]; ok {
			node.Labels[beta] = value
		}
	}
	node.Status.NodeInfo = corev1.NodeSystemInfo{
		KubeletVersion: kubeletVersion, OSImage: "simulated", ContainerRuntimeVersion: "simulated://",
		OperatingSystem: node.Labels[corev1.LabelOSStable], Architecture: node.Labels[corev1.LabelArchStable],
	}
	node.Status.Conditions = healthyConditions()
	return node
}
