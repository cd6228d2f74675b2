package dashboard

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
)

// autoscalersLatest is by pod. The mirror has no other events.
func autoscalersLatest(ctx context.Context, m *mirror) map[types.UID]string {
	var events corev1.EventList
	_ = m.List(ctx, &events) // the explanations stand without them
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
