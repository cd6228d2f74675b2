package autoscaler

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/step"
)

// The reasons of pods' events are cluster-autoscaler's, which alerts may look for.
const (
	reasonBought    = "TriggeredScaleUp"
	reasonNotBought = "NotTriggerScaleUp"
	reasonEvicted   = "ScaleDown"
	action          = "Scaling"
)

const (
	// repeatAfter renews a pod's event before it expires.
	repeatAfter = 30 * time.Minute
	// noticesPerPass is well within the recorder's queue, which drops what it cannot hold.
	noticesPerPass = 200
)

// herald turns decisions into events, log lines and counts.
type herald struct {
	events events.EventRecorder
	told   map[types.UID]told
}

type told struct {
	about string
	at    time.Time
}

func newHerald(recorder events.EventRecorder) *herald { return &herald{events: recorder} }

func (h *herald) announce(ctx context.Context, update step.Update) {
	for _, decision := range update.News {
		kind := corev1.EventTypeNormal
		if strings.HasSuffix(string(decision.Action), "Failed") {
			kind = corev1.EventTypeWarning
		}
		h.events.Eventf(update.NodeGroup, nil, kind, string(decision.Action), action, "%s", decision.Message)
		log.FromContext(ctx).Info(decision.Message, "group", update.Name, "action", decision.Action)
		decisions.WithLabelValues(update.Name, string(decision.Action)).Inc()
	}
}

// tell gives a pod an event when its cause changes, and not at each pass.
func (h *herald) tell(notices []step.Notice) {
	now, last, left := time.Now(), h.told, noticesPerPass
	h.told = map[types.UID]told{}
	byCause := map[decide.Cause]float64{}
	for _, notice := range notices {
		// The recorder folds events of one reason and action into a series, which keeps the first one's text.
		reason, about := reasonBought, action+string(notice.Cause)+notice.Group
		if notice.Cause != "" {
			reason = reasonNotBought
			byCause[notice.Cause]++
		}
		if before, ok := last[notice.Pod.UID]; ok && before.about == about && now.Sub(before.at) < repeatAfter {
			h.told[notice.Pod.UID] = before
		} else if left--; left >= 0 {
			h.events.Eventf(notice.Pod, nil, corev1.EventTypeNormal, reason, about, "%s", notice.Message)
			h.told[notice.Pod.UID] = told{about, now}
		}
	}
	for _, cause := range []decide.Cause{decide.Gated, decide.OverQuota, decide.FitsNoGroup, decide.AtLimit, decide.Delayed, step.CauseExpendable, step.CauseHeld} {
		unserved.WithLabelValues(string(cause)).Set(byCause[cause])
	}
}

func (h *herald) evicted(pod *corev1.Pod) {
	h.events.Eventf(pod, nil, corev1.EventTypeNormal, reasonEvicted, action, "Evicted, since the cluster can do without the node %s", pod.Spec.NodeName)
	evictions.Inc()
}
