package dashboard

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/why"
)

const (
	// queuesPerPage bounds the work, since a pod of each is tried on every node.
	queuesPerPage = 30
	podsNamed     = 12
)

type waiting struct {
	Filter filter
	Queues []*queue
	Pager  pager
}

// queue is waiting pods that are alike, and the explanation of the oldest. That has no state until it is made.
type queue struct {
	why.Explanation
	Workload, Age string
	Pods          []*corev1.Pod
	// Autoscaler is what that has last said of one of them.
	Autoscaler string
}

// likeness is equal for pods that the scheduler cannot tell apart.
type likeness struct {
	of                  types.UID
	revision, nominated string
	gates               int
}

func likenessOf(pod *corev1.Pod) likeness {
	owner := metav1.GetControllerOfNoCopy(pod)
	hasClaims := len(pod.Spec.ResourceClaims) > 0 ||
		slices.ContainsFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
	if owner == nil || hasClaims || !slices.Contains([]string{"ReplicaSet", "Rollout", "Job"}, owner.Kind) {
		return likeness{of: pod.UID}
	}
	return likeness{owner.UID, pod.Labels[v1alpha1.LabelRevision], pod.Status.NominatedNodeName, len(pod.Spec.SchedulingGates)}
}

func (s *Server) waitingOf(v *visit) (*waiting, error) {
	w, namespaces, queues := &waiting{Filter: filterOf(v.URL.Query())}, sets.New[string](), map[likeness]*queue{}
	for _, pod := range v.waiting {
		if namespaces.Insert(pod.Namespace); !w.Filter.admits(pod.Namespace, pod.Name) {
			continue
		}
		key := likenessOf(pod)
		if queues[key] == nil {
			queues[key] = &queue{Workload: workloadOf(pod), Age: v.since(pod.CreationTimestamp.Time)}
			w.Queues = append(w.Queues, queues[key])
		}
		queues[key].Pods = append(queues[key].Pods, pod)
	}
	w.Filter.offer("Namespace", w.Filter.Namespace, namespaces)
	w.Queues, w.Pager = paged(v, w.Queues, queuesPerPage)

	oldest := make([]*corev1.Pod, len(w.Queues))
	for i, q := range w.Queues {
		oldest[i] = q.Pods[0]
	}
	found := s.explainer.explain(v.state, oldest)
	for _, q := range w.Queues {
		q.Explanation = found.explanations[q.Pods[0].UID].Explanation
		q.PodName = occupancy.NameOf(q.Pods[0])
		for _, pod := range q.Pods {
			q.Autoscaler = cmp.Or(q.Autoscaler, found.autoscaler[pod.UID])
		}
	}
	return w, found.err
}

// Named returns the first few pods.
func (q *queue) Named() (names []occupancy.PodName) {
	for _, pod := range q.Pods[:min(len(q.Pods), podsNamed)] {
		names = append(names, occupancy.NameOf(pod))
	}
	return names
}

// Unnamed counts the others.
func (q *queue) Unnamed() int { return max(0, len(q.Pods)-podsNamed) }
