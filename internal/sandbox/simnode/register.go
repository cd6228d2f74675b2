package simnode

import (
	"context"
	"fmt"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
)

// registrations is how many nodes register at a time.
const registrations = 32

// Register adds the machines that the cluster lacks, ready and with their
// inventories, and returns how many it had already. Those are left as they
// are, since pods may hold their cards.
func Register(ctx context.Context, c client.Client, machines []input.Machine, kubeletVersion string) (existing int, err error) {
	var nodes corev1.NodeList
	if err := c.List(ctx, &nodes); err != nil {
		return 0, err
	}
	present := sets.New[string]()
	for _, node := range nodes.Items {
		present.Insert(node.Name)
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(registrations)
	for _, machine := range machines {
		if present.Has(machine.Node.Name) {
			existing++
			continue
		}
		group.Go(func() error {
			if err := register(ctx, c, machine, kubeletVersion); err != nil {
				return fmt.Errorf("%s: node %s: %w", machine.From, machine.Node.Name, err)
			}
			return nil
		})
	}
	return existing, group.Wait()
}

// register creates the node last, so that an interrupted run leaves none without its cards.
func register(ctx context.Context, c client.Client, machine input.Machine, kubeletVersion string) error {
	inventory := &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{Name: machine.Node.Name}}
	err := c.Create(ctx, inventory)
	if apierrors.IsAlreadyExists(err) {
		err = c.Get(ctx, client.ObjectKeyFromObject(inventory), inventory)
	}
	if err != nil {
		return err
	}
	inventory.Status = v1alpha1.NodeInventoryStatus{ObservedGeneration: inventory.Generation, GPUs: machine.Inventory.Status.GPUs}
	meta.SetStatusCondition(&inventory.Status.Conditions, metav1.Condition{
		Type: v1alpha1.ConditionReady, Status: metav1.ConditionTrue, ObservedGeneration: inventory.Generation,
		Reason: "Simulated", Message: "The node and its cards are simulated.",
	})
	if err := c.Status().Update(ctx, inventory.DeepCopy()); err != nil {
		return err
	}

	node := machine.Node.DeepCopy()
	metav1.SetMetaDataLabel(&node.ObjectMeta, v1alpha1.LabelSandboxNode, "true")
	node.Status.NodeInfo = corev1.NodeSystemInfo{
		KubeletVersion: kubeletVersion, OSImage: "simulated", ContainerRuntimeVersion: "simulated://",
		OperatingSystem: node.Labels[corev1.LabelOSStable], Architecture: node.Labels[corev1.LabelArchStable],
	}
	node.Status.Conditions = healthyConditions()
	return c.Create(ctx, node)
}
