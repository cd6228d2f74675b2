package target

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/request"
)

const namesShown = 10

// Dependents returns nil if nothing would stop working without Stowage.
func (c *Cluster) Dependents(ctx context.Context) (*v1alpha1.Dependents, error) {
	var pods, rollouts, nodes []string
	pooled, poolsErr := c.pooledNodes(ctx)
	if err := errors.Join(poolsErr,
		kube.EachPage(ctx, c, &corev1.PodList{}, func(page *corev1.PodList) {
			for i := range page.Items {
				if needsStowage(&page.Items[i]) {
					pods = append(pods, client.ObjectKeyFromObject(&page.Items[i]).String())
				}
			}
		}),
		kube.EachPage(ctx, c, kube.MetadataList(v1alpha1.GroupVersion.WithKind("Rollout")), func(page *metav1.PartialObjectMetadataList) {
			for i := range page.Items {
				rollouts = append(rollouts, client.ObjectKeyFromObject(&page.Items[i]).String())
			}
		}),
		kube.EachPage(ctx, c, &corev1.NodeList{}, func(page *corev1.NodeList) {
			for i := range page.Items {
				if node := &page.Items[i]; givesCards(node) || pooled.Has(node.Name) || isInOurHands(node) {
					nodes = append(nodes, node.Name)
				}
			}
		}),
	); err != nil || len(pods)+len(rollouts)+len(nodes) == 0 {
		return nil, err
	}
	return &v1alpha1.Dependents{Pods: v1alpha1.Sample(sampleOf(pods)), Rollouts: v1alpha1.Sample(sampleOf(rollouts)), Nodes: v1alpha1.Sample(sampleOf(nodes))}, nil
}

// needsStowage is false for a pod that our scheduler has put on a device plugin's card.
func needsStowage(pod *corev1.Pod) bool {
	_, granted := pod.Annotations[v1alpha1.AnnotationGrant]
	return !request.Finished(pod) && (granted || pod.Spec.NodeName == "" && pod.Spec.SchedulerName == v1alpha1.SchedulerName)
}

func givesCards(node *corev1.Node) bool { return node.Labels[v1alpha1.LabelManageGPUs] == "true" }

// isInOurHands is for a node that would stay closed.
func isInOurHands(node *corev1.Node) bool {
	return node.Annotations[v1alpha1.AnnotationHandover] != "" || slices.ContainsFunc(node.Spec.Taints, func(t corev1.Taint) bool {
		return t.Key == v1alpha1.TaintRemoving && t.Value == v1alpha1.TaintRemovingValue
	})
}

func (c *Cluster) pooledNodes(ctx context.Context) (sets.Set[string], error) {
	pooled := sets.New[string]()
	return pooled, kube.EachPage(ctx, c, &v1alpha1.NodeInventoryList{}, func(page *v1alpha1.NodeInventoryList) {
		for _, inventory := range page.Items {
			if len(inventory.Status.CPUPools) > 0 {
				pooled.Insert(inventory.Name)
			}
		}
	})
}

type sample v1alpha1.Sample

func sampleOf(names []string) sample {
	return sample{Count: int32(len(names)), Names: names[:min(len(names), namesShown)]}
}

func (s sample) describe() string {
	if more := int(s.Count) - len(s.Names); more > 0 {
		return fmt.Sprintf("%s and %d more", strings.Join(s.Names, ", "), more)
	}
	return strings.Join(s.Names, ", ")
}

// DescribeDependents returns a line for each sort, with the way to release it.
func DescribeDependents(d *v1alpha1.Dependents) (lines []string) {
	for _, sort := range []struct {
		v1alpha1.Sample
		what, release string
	}{
		{d.Rollouts, "Rollouts", "run `stowage rollout release`, or delete them"},
		{d.Pods, "Pods", "delete them, and change what they ask for"},
		{d.Nodes, "Nodes", "run `stowage node release`, and delete their CPUProfiles"},
	} {
		if sort.Count > 0 {
			lines = append(lines, fmt.Sprintf("%s (%s): %s", sort.what, sort.release, sample(sort.Sample).describe()))
		}
	}
	return lines
}
