package dashboard

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/why"
)

const eventsShown = 20

type podPage struct {
	why.Explanation
	Pod *corev1.Pod
	Age string
	// Grant is empty also if it cannot be read, which the explanation then says.
	Grant placement.Grant
	// Tile is its node, if it has one.
	Tile        *tile
	Annotations map[string]string
	Events      []eventRow
	EventsErr   error
}

type eventRow struct {
	*corev1.Event
	Age string
}

func podOf(v *visit) (*podPage, error) {
	name := occupancy.PodName{Namespace: v.PathValue("namespace"), Name: v.PathValue("name")}
	at := slices.IndexFunc(v.pods, func(pod *corev1.Pod) bool { return occupancy.NameOf(pod) == name })
	if at < 0 {
		return nil, notFound{fmt.Errorf("there is no pod %s in the namespace %s; it may have been deleted", name.Name, name.Namespace)}
	}
	pod := v.pods[at]
	explained, err := why.Explain(v.Context(), v.mirror, pod)
	if err != nil {
		return nil, err
	}
	p := &podPage{Explanation: explained, Pod: pod, Age: v.since(pod.CreationTimestamp.Time), Annotations: map[string]string{}}
	p.Grant, _ = request.Grant(pod)
	for key, value := range pod.Annotations {
		// That one repeats the manifest, with whatever its variables hold, on a page that people show to others.
		if key != corev1.LastAppliedConfigAnnotation {
			p.Annotations[key] = value
		}
	}
	if at := slices.IndexFunc(v.occupancy.Nodes, func(n occupancy.Node) bool { return n.Name == pod.Spec.NodeName }); at >= 0 {
		node := &v.occupancy.Nodes[at]
		p.Tile = new(painter{v.links, func(other *corev1.Pod) bool { return other == pod }}.tile(node, v.prices()[groupOf(node)]))
	}

	var events corev1.EventList
	p.EventsErr = v.mirror.direct.List(v.Context(), &events, client.InNamespace(pod.Namespace), client.MatchingFields{"involvedObject.uid": string(pod.UID)})
	slices.SortStableFunc(events.Items, func(a, b corev1.Event) int { return timeOf(&b).Compare(timeOf(&a)) })
	for i := range min(len(events.Items), eventsShown) {
		p.Events = append(p.Events, eventRow{&events.Items[i], v.since(timeOf(&events.Items[i]))})
	}
	return p, nil
}

// Shared writes an amount of a shared pool.
func (*podPage) Shared(milliCPU int64) string { return placement.SharedPool.Format(milliCPU) }
