package main

import (
	"context"
	"fmt"
	"maps"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/simnode"
)

// nodeLevelShare is how shares look to the stock scheduler: one sum for each node.
const nodeLevelShare corev1.ResourceName = "example.com/gpu-milli"

// backlog is the cluster that a scheduler finds when it starts.
type backlog struct {
	machines []input.Machine
	pods     []*corev1.Pod
	classes  []*schedulingv1.PriorityClass
	owners   map[*corev1.Pod]*appsv1.ReplicaSet
}

// newBacklog gives every second pod to a ReplicaSet, one for each shape.
func (b *bench) newBacklog(nodes, trace table, shares bool) (*backlog, error) {
	load := &backlog{owners: map[*corev1.Pod]*appsv1.ReplicaSet{}}
	nodeFile, err := nodes.write(b.scratch)
	if err != nil {
		return nil, err
	}
	if load.machines, _, err = input.ReadNodes(nodeFile, nil); err != nil {
		return nil, err
	}
	if load.pods, err = b.podsOf(trace); err != nil {
		return nil, err
	}
	load.queueLargeFirst(trace)
	if !shares {
		load.useNodeLevelShares(trace)
	}
	sets := map[string]*appsv1.ReplicaSet{}
	for i := 1; i < len(load.pods); i += 2 {
		pod, shape := load.pods[i], strings.Join(trace.rows[i][1:5], ",")
		if sets[shape] == nil {
			labels := map[string]string{"app": fmt.Sprintf("shape-%d", len(sets))}
			sets[shape] = &appsv1.ReplicaSet{
				ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: labels["app"]},
				Spec: appsv1.ReplicaSetSpec{
					Replicas: new(int32),
					Selector: &metav1.LabelSelector{MatchLabels: labels},
					Template: corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: *pod.Spec.DeepCopy()},
				},
			}
		}
		*sets[shape].Spec.Replicas++
		load.owners[pod] = sets[shape]
	}
	return load, nil
}

// queueLargeFirst moves the multi-card pods to the head of the queue, the largest
// first, by priorities that never preempt. The stock scheduler spreads pods, and
// would leave no node for these if they came late.
func (l *backlog) queueLargeFirst(trace table) {
	for i, pod := range l.pods {
		if trace.number(trace.rows[i], "num_gpu") > 1 {
			l.classes = append(l.classes, &schedulingv1.PriorityClass{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name},
				Value:      int32(trace.number(trace.rows[i], "cpu_milli")), PreemptionPolicy: new(corev1.PreemptNever),
			})
			pod.Spec.PriorityClassName = pod.Name
		}
	}
}

func (l *backlog) useNodeLevelShares(trace table) {
	for _, machine := range l.machines {
		total := *resource.NewQuantity(int64(1000*len(machine.Inventory.Status.GPUs)), resource.DecimalSI)
		machine.Node.Status.Capacity[nodeLevelShare], machine.Node.Status.Allocatable[nodeLevelShare] = total, total
	}
	for i, pod := range l.pods {
		pod.Spec.SchedulerName = corev1.DefaultSchedulerName
		resources := &pod.Spec.Containers[0].Resources
		for name := range resources.Limits {
			delete(resources.Requests, name)
		}
		if milli := trace.milliGPU(trace.rows[i]); milli > 0 {
			resources.Limits = corev1.ResourceList{nodeLevelShare: *resource.NewQuantity(int64(milli), resource.DecimalSI)}
		}
	}
}

// create also stands in for the controller manager, which is not running.
func (l *backlog) create(ctx context.Context, dir sandbox.Dir) error {
	c, err := dir.Client()
	if err != nil {
		return err
	}
	if _, err := simnode.Register(ctx, c, l.machines, sandbox.KubernetesVersion); err != nil {
		return err
	}
	if err := c.Create(ctx, &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "default"}}); err != nil {
		return err
	}
	for _, class := range l.classes {
		if err := c.Create(ctx, class); err != nil {
			return err
		}
	}
	for pod, set := range l.owners {
		if set.UID == "" {
			if err := c.Create(ctx, set); err != nil {
				return err
			}
		}
		pod.Labels = maps.Clone(set.Spec.Selector.MatchLabels)
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))}
	}
	return inParallel(ctx, len(l.pods), func(ctx context.Context, i int) error { return c.Create(ctx, l.pods[i]) })
}
