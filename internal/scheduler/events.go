package scheduler

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/klog/v2"
	fwk "k8s.io/kube-scheduler/framework"
	kubescheduler "k8s.io/kubernetes/pkg/scheduler"
	"k8s.io/kubernetes/pkg/scheduler/framework"
)

// withLiteralEvents keeps "40% of" intact in FailedScheduling events, whose
// message the stock handler passes to the recorder as a format string.
func withLiteralEvents(stock kubescheduler.FailureHandlerFn) kubescheduler.FailureHandlerFn {
	return func(ctx context.Context, f framework.Framework, pod *framework.QueuedPodInfo, status *fwk.Status, nominating *fwk.NominatingInfo, start time.Time) {
		stock(ctx, literalEvents{f}, pod, status, nominating, start)
	}
}

type literalEvents struct{ framework.Framework }

func (f literalEvents) EventRecorder() events.EventRecorderLogger {
	return literalRecorder{f.Framework.EventRecorder()}
}

type literalRecorder struct{ events.EventRecorderLogger }

func (r literalRecorder) WithLogger(logger klog.Logger) events.EventRecorderLogger {
	return literalRecorder{r.EventRecorderLogger.WithLogger(logger)}
}

func (r literalRecorder) Eventf(regarding, related runtime.Object, kind, reason, action, note string, args ...any) {
	if len(args) == 0 {
		note, args = "%s", []any{note}
	}
	r.EventRecorderLogger.Eventf(regarding, related, kind, reason, action, note, args...)
}
