// Package why explains why a pod waits, or what it holds, for `stowage why` and the dashboard.
package why

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
)

// Explanation is the output of `stowage why -o json`.
type Explanation struct {
	occupancy.PodName
	State   State  `json:"state"`
	Message string `json:"message"`
	// Node is where the pod is, is nominated, or would go.
	Node string `json:"node,omitempty"`
	// Nodes counts the nodes by their reason for refusing the pod.
	Nodes []whatif.NodeCount `json:"nodes,omitempty"`
	// Remedy is what would let an Unschedulable pod run. The other states' messages say that themselves.
	Remedy string `json:"remedy,omitempty"`
}

// State is how far a pod has come.
type State string

// The states.
const (
	Placed         State = "Placed"
	Finished       State = "Finished"
	Invalid        State = "Invalid"
	OtherScheduler State = "OtherScheduler"
	Gated          State = "Gated"
	AwaitingRoom   State = "AwaitingRoom"
	Nominated      State = "Nominated"
	Fits           State = "Fits"
	Unschedulable  State = "Unschedulable"
)

// Explain reads the cluster only if the pod's own state does not explain it.
func Explain(ctx context.Context, reader client.Reader, pod *corev1.Pod) (explanation Explanation, err error) {
	err = ExplainEach(ctx, reader, []*corev1.Pod{pod}, func(_ *corev1.Pod, e Explanation) { explanation = e })
	return explanation, err
}

// ExplainEach tells of one pod after another, and reads the cluster at most once.
func ExplainEach(ctx context.Context, reader client.Reader, pods []*corev1.Pod, tell func(*corev1.Pod, Explanation)) error {
	var cluster *whatif.Cluster
	for _, pod := range pods {
		e := Explanation{PodName: occupancy.NameOf(pod), Node: pod.Spec.NodeName}
		if e.State, e.Message = explainAlone(pod); e.State == AwaitingRoom {
			e.Node = roomOf(pod)
		}
		if e.State == "" && cluster == nil {
			snapshot, err := whatif.Read(ctx, reader)
			if err != nil {
				return err
			}
			if cluster, err = whatif.New(ctx, snapshot, placement.Stowage); err != nil {
				return err
			}
			defer cluster.Close()
		}
		if e.State == "" {
			// A stock plugin fails on some pods that the API server admits, and the others are still to be explained.
			if err := e.try(ctx, cluster, pod); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				e.State, e.Message = Invalid, "makes the scheduler fail: "+err.Error()
			}
		}
		tell(pod, e)
	}
	return nil
}

func (e *Explanation) try(ctx context.Context, cluster *whatif.Cluster, pod *corev1.Pod) error {
	// The pod may have been bound since it was read, and must not be in its own way.
	if err := cluster.Unbind(pod); err != nil {
		return err
	}
	node, refusal, err := cluster.Explain(ctx, pod)
	switch nominated := pod.Status.NominatedNodeName; {
	case err != nil:
		return err
	case refusal == nil:
		e.State, e.Node = Fits, node
		e.Message = "fits on " + node + " now; if it stays pending, check that " + v1alpha1.SchedulerName + " is running"
		return nil
	case nominated != "":
		e.State, e.Node = Nominated, nominated
		e.Message = "is waiting for pods to leave " + nominated + ", where it is nominated: " + refusal.String()
	default:
		e.State, e.Message, e.Remedy = Unschedulable, "is waiting: "+refusal.String(), remedy(refusal)
	}
	e.Nodes = refusal.Nodes
	return nil
}
