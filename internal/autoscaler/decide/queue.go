package decide

import (
	"cmp"
	"context"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/internal/whatif"
)

// asker is a pod that needs a node.
type asker struct {
	// pod is the original as it is put to the scheduler.
	original, pod *corev1.Pod
	// kind is nil if no node could help the pod, and unfit then says why.
	kind  *kind
	unfit Refusal
	// node is where it is seated, if anywhere.
	node string
}

func (a *asker) seeks() bool { return a.kind != nil && a.node == "" }

// queueOf returns the pods in the order of the scheduler's queue.
func queueOf(snapshot *whatif.Snapshot, pods []*corev1.Pod) []*asker {
	kinds := newKinds(snapshot.Context, slices.Concat(snapshot.Pods, pods))
	queue := make([]*asker, len(pods))
	for i, original := range pods {
		a := &asker{original: original, pod: original}
		if len(original.Spec.Volumes) > 0 {
			// The claim of an ephemeral volume is made only once the pod exists.
			a.pod = new(*original)
			a.pod.Spec.Volumes = slices.DeleteFunc(slices.Clone(original.Spec.Volumes), func(v corev1.Volume) bool {
				return v.Ephemeral != nil && kinds.storage.claims[claimOf(original, &v)] == nil
			})
		}
		var err error
		if gates := original.Spec.SchedulingGates; len(gates) > 0 {
			a.unfit = Refusal{original, Gated, bounded("has the scheduling gate " + gates[0].Name)}
		} else if a.kind, err = kinds.of(a.pod); err != nil {
			a.unfit = Refusal{original, FitsNoGroup, bounded("fits no node: " + err.Error())}
		}
		queue[i] = a
	}
	slices.SortStableFunc(queue, func(x, y *asker) int {
		a, b := x.pod, y.pod
		return cmp.Or(cmp.Compare(corev1helpers.PodPriority(b), corev1helpers.PodPriority(a)), a.CreationTimestamp.Compare(b.CreationTimestamp.Time),
			strings.Compare(a.Namespace, b.Namespace), strings.Compare(a.Name, b.Name))
	})
	return queue
}

// sweep offers each pod that seeks a node to seat, but none of a kind that has
// been refused: room only shrinks. Only a kind that depends on other pods is
// tried again, once some have been seated.
func sweep(ctx context.Context, queue []*asker, seat func(*asker) bool) {
	refusedAt, seated := map[*kind]int{}, 0
	for again := true; again; {
		before := seated
		for _, a := range queue {
			if at, refused := refusedAt[a.kind]; !a.seeks() || refused && (!a.kind.social || at == seated) || ctx.Err() != nil {
				continue
			}
			if seat(a) {
				seated++
			} else {
				refusedAt[a.kind] = seated
			}
		}
		again = seated > before
	}
}

// awaitingDrivers returns a snapshot in which no storage driver refuses a node
// for not having registered there yet, as none has on a node that is to be bought.
func awaitingDrivers(snapshot *whatif.Snapshot) *whatif.Snapshot {
	lenient := *snapshot
	lenient.Context = slices.Clone(snapshot.Context)
	for i, obj := range lenient.Context {
		if driver, ok := obj.(*storagev1.CSIDriver); ok && ptr.Deref(driver.Spec.PreventPodSchedulingIfMissing, false) {
			driver = driver.DeepCopy()
			driver.Spec.PreventPodSchedulingIfMissing, lenient.Context[i] = nil, driver
		}
	}
	return &lenient
}
