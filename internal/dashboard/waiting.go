package dashboard

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/why"
)

// waitingPerPage bounds the work, since each pod is tried on every node.
const waitingPerPage = 50

type waiting struct {
	Filter filter
	Queues []*queue
	Pager  pager
}

// queue is a workload's pods that wait for the same reason.
type queue struct {
	why.Explanation
	Workload string
	Pods     []occupancy.PodName
	// Age is that of the oldest.
	Age string
	// Autoscaler is what that has last said of them.
	Autoscaler string
}

func waitingOf(v *visit) (*waiting, error) {
	w, namespaces := &waiting{Filter: filterOf(v.URL.Query())}, sets.New[string]()
	pods := slices.DeleteFunc(slices.Clone(v.waiting), func(pod *corev1.Pod) bool {
		namespaces.Insert(pod.Namespace)
		return !w.Filter.admits(pod.Namespace, pod.Name)
	})
	w.Filter.offer("Namespace", w.Filter.Namespace, namespaces)
	pods, w.Pager = paged(v, pods, waitingPerPage)
	explanations, err := why.Explain(v.Context(), v.mirror, pods...)
	if err != nil {
		return nil, err
	}
	said := autoscalersLatest(v)
	for i, pod := range pods {
		next := &queue{Explanation: explanations[i], Workload: workloadOf(pod), Age: v.since(pod.CreationTimestamp.Time), Autoscaler: said[pod.UID]}
		at := slices.IndexFunc(w.Queues, func(q *queue) bool {
			return q.Namespace == next.Namespace && q.Workload == next.Workload && q.Message == next.Message && q.Autoscaler == next.Autoscaler
		})
		if at < 0 {
			at, w.Queues = len(w.Queues), append(w.Queues, next)
		}
		w.Queues[at].Pods = append(w.Queues[at].Pods, next.PodName)
	}
	return w, nil
}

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
