package dashboard

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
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

// queue is waiting pods that are alike, and the explanation of the oldest.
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

func waitingOf(v *visit) (*waiting, error) {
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

	oldest, said := make([]*corev1.Pod, len(w.Queues)), autoscalersLatest(v)
	for i, q := range w.Queues {
		oldest[i] = q.Pods[0]
		for _, pod := range q.Pods {
			q.Autoscaler = cmp.Or(q.Autoscaler, said[pod.UID])
		}
	}
	explanations, err := why.Explain(v.Context(), v.mirror, oldest...)
	for i, explanation := range explanations {
		w.Queues[i].Explanation = explanation
	}
	return w, err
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

// autoscalersLatest is by pod. The mirror has no other events.
func autoscalersLatest(v *visit) map[types.UID]string {
	var events corev1.EventList
	_ = v.mirror.List(v.Context(), &events) // the explanations stand without them
	slices.SortFunc(events.Items, func(a, b corev1.Event) int { return timeOf(&a).Compare(timeOf(&b)) })
	said := map[types.UID]string{}
	for i := range events.Items {
		said[events.Items[i].InvolvedObject.UID] = events.Items[i].Message
	}
	return said
}

// timeOf is when an event was last seen, in either API's terms.
func timeOf(event *corev1.Event) time.Time {
	times := []time.Time{event.CreationTimestamp.Time, event.EventTime.Time, event.LastTimestamp.Time}
	if event.Series != nil {
		times = append(times, event.Series.LastObservedTime.Time)
	}
	return slices.MaxFunc(times, time.Time.Compare)
}

// since allows for a cluster whose clock is ahead.
func (v *visit) since(then time.Time) string { return duration.HumanDuration(max(0, v.now.Sub(then))) }
