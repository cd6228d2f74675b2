package room

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/rollout/step"
	"stowage.dev/stowage/internal/whatif"
)

// maxRivals bounds the waiting pods that are tried on freed room.
const maxRivals = 200

// unboundClaim is in the VolumeBinding plugin's refusal.
const unboundClaim = "unbound immediate PersistentVolumeClaims"

// world is the cluster's nodes and pods, as a step changes them.
type world struct {
	*whatif.Cluster
	ctx    context.Context
	moment moment
	// own are the Rollout's pods as the snapshot has them, which may be newer than the step's view.
	own map[types.UID]*corev1.Pod
	// holding are those of them that have a nomination, oldest first.
	holding []*corev1.Pod
	// rivals are other pods that wait for room.
	rivals []*corev1.Pod
	// lowestPriority is that of any bound pod, and lowestOwn that of the Rollout's.
	lowestPriority, lowestOwn int32

	// groupOf knows the nodes that do not exist yet.
	groupOf map[string]string
	// trials counts the pods that were tried.
	trials int
	err    error
}

// shared reads the cache's own objects, which a snapshot never changes.
type shared struct{ client.Reader }

func (s shared) List(ctx context.Context, list client.ObjectList, options ...client.ListOption) error {
	return s.Reader.List(ctx, list, append(options, client.UnsafeDisableDeepCopy)...)
}

func newWorld(ctx context.Context, reader client.Reader, asking []*corev1.Pod, own, leaving map[types.UID]*corev1.Pod) (*world, error) {
	snapshot, err := whatif.ReadToFit(ctx, shared{reader}, asking...)
	if err != nil {
		return nil, err
	}
	cluster, err := whatif.New(ctx, snapshot, placement.Stowage)
	if err != nil {
		return nil, err
	}
	w := &world{Cluster: cluster, ctx: ctx, own: map[types.UID]*corev1.Pod{}, groupOf: map[string]string{}, lowestPriority: math.MaxInt32, lowestOwn: math.MaxInt32}

	var pending []*corev1.Pod
	for _, pod := range snapshot.Pods {
		if request.Finished(pod) {
			continue
		}
		if own[pod.UID] != nil {
			w.own[pod.UID] = pod
		}
		if pod.Spec.NodeName == "" {
			pending = append(pending, pod)
			continue
		}
		w.lowestPriority = min(w.lowestPriority, corev1helpers.PodPriority(pod))
		if own[pod.UID] != nil {
			w.lowestOwn = min(w.lowestOwn, corev1helpers.PodPriority(pod))
		}
	}
	slices.SortFunc(pending, func(a, b *corev1.Pod) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), cmp.Compare(a.Name, b.Name))
	})
	for _, pod := range pending {
		switch seen := own[pod.UID]; {
		case seen == nil && pod.Status.NominatedNodeName == "" && pod.DeletionTimestamp == nil && len(pod.Spec.SchedulingGates) == 0:
			w.rivals = append(w.rivals, pod)
		case seen == nil:
		case leaving[pod.UID] != nil:
			w.leave(pod.UID)
		case pod.Status.NominatedNodeName != "":
			w.holding = append(w.holding, pod)
		case !Unschedulable(seen):
			w.seat(pod) // the scheduler is about to
		}
	}
	return w, nil
}

// Unschedulable reports whether the scheduler has tried a pod, and found neither a node nor pods to preempt.
func Unschedulable(pod *corev1.Pod) bool {
	_, condition := podutil.GetPodCondition(&pod.Status, corev1.PodScheduled)
	nominated := pod.Status.NominatedNodeName
	preempting := nominated != "" && nominated != pod.Annotations[v1alpha1.AnnotationRoomOn]
	return pod.Spec.NodeName == "" && !preempting && condition != nil && condition.Reason == corev1.PodReasonUnschedulable
}

// skipAhead moves on to when the leaving pods have gone, and the pods that hold their room have taken it.
func (w *world) skipAhead(leaving map[types.UID]*corev1.Pod) {
	w.moment = later
	for uid := range leaving {
		w.remove(uid)
	}
	for _, pod := range w.holding {
		if leaving[pod.UID] == nil {
			w.seat(pod)
		}
	}
}

// leave removes an own pod, unless it has room and it is still now.
func (w *world) leave(uid types.UID) {
	if pod := w.own[uid]; pod != nil && (!hasRoom(pod) || w.moment == later) {
		w.remove(uid)
	}
}

func (w *world) remove(uid types.UID) {
	if pod := w.own[uid]; pod != nil {
		w.check(w.RemovePod(pod))
	}
}

func (w *world) restore(uid types.UID) {
	if pod := w.own[uid]; pod != nil {
		w.check(w.AddPod(pod))
	}
}

// hasRoom reports whether a pod's going would free any, which others could then take.
func hasRoom(pod *corev1.Pod) bool {
	return (pod.Spec.NodeName != "" || pod.Status.NominatedNodeName != "") && !request.Finished(pod)
}

func anyHasRoom(pods map[types.UID]*corev1.Pod) bool {
	for _, pod := range pods {
		if hasRoom(pod) {
			return true
		}
	}
	return false
}

// seat places one of the Rollout's pending pods, if it fits.
func (w *world) seat(pod *corev1.Pod) {
	placed, _, err := w.Place(w.ctx, placeable(pod))
	if w.check(err); placed != nil {
		w.own[pod.UID] = placed
	}
}

// place puts a copy of the pod on a node and leaves it there.
func (w *world) place(like *corev1.Pod) (*corev1.Pod, *step.Shortfall) {
	pod := placeable(like)
	pod.UID = uuid.NewUUID()
	if pod.Spec.NodeName != "" {
		askAsItsKubeletWould(&pod.Spec)
	}
	w.trials++
	placed, refusal, err := w.Place(w.ctx, pod)
	if placed != nil {
		return placed, nil
	}
	w.check(w.RemovePod(pod))
	if w.check(err); refusal == nil {
		return nil, failed
	}
	why := describe(refusal)
	if strings.Contains(why, unboundClaim) {
		return nil, &step.Shortfall{Kind: step.Passing, Message: "waits for a PersistentVolumeClaim to be bound"}
	}
	hopeless := refusal.Nearest != nil && refusal.Nearest.Reason.Permanent()
	return nil, &step.Shortfall{
		Kind: step.NoRoom, Message: "does not fit: " + why, Remedy: quotaRemedy(refusal.Nearest),
		WorthQueueing: !hopeless && w.worthQueueing(pod), MustNotQueue: like.Spec.NodeName != "" || outranks(pod, w.lowestOwn),
	}
}

// askAsItsKubeletWould turns a pod that skips the scheduler into one that the scheduler judges by what the kubelet checks.
func askAsItsKubeletWould(spec *corev1.PodSpec) {
	spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
		NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.NodeName}},
		}}},
	}}}
	spec.Tolerations = append(slices.Clip(spec.Tolerations), corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	spec.NodeName, spec.TopologySpreadConstraints = "", nil
}

// shortfall is nil if the pod would fit. It changes nothing.
func (w *world) shortfall(pod *corev1.Pod) *step.Shortfall {
	placed, shortfall := w.place(pod)
	if placed != nil {
		w.check(w.RemovePod(placed))
	}
	return shortfall
}

// contested reports whether the pod would find its room gone if the waiting pods came first.
func (w *world) contested(pod *corev1.Pod) bool {
	var seated []*corev1.Pod
	refused := sets.New[types.UID]() // controllers, whose other pods will be no luckier
	for _, rival := range w.rivals[:min(len(w.rivals), maxRivals)] {
		kind := rival.UID
		if controller := metav1.GetControllerOfNoCopy(rival); controller != nil {
			kind = controller.UID
		}
		if refused.Has(kind) {
			continue
		}
		w.trials++
		// Someone else's pod must not be able to fail this Rollout's step.
		if placed, _, _ := w.Place(w.ctx, placeable(rival)); placed != nil {
			seated = append(seated, placed)
		} else {
			refused.Insert(kind)
		}
	}
	lost := len(seated) > 0 && w.shortfall(pod) != nil
	for _, placed := range seated {
		w.check(w.RemovePod(placed))
	}
	return lost
}

func (w *world) worthQueueing(pod *corev1.Pod) bool {
	alike := func(rival *corev1.Pod) bool { return request.MayWantGrant(rival) == request.MayWantGrant(pod) }
	return outranks(pod, w.lowestPriority) || slices.ContainsFunc(w.rivals, alike)
}

// outranks reports whether the pod could preempt one of that priority.
func outranks(pod *corev1.Pod, priority int32) bool {
	return ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever && corev1helpers.PodPriority(pod) > priority
}

func (w *world) check(err error) { w.err = cmp.Or(w.err, err) }

// placeable returns a copy without the claims that are only made once the pod exists.
func placeable(pod *corev1.Pod) *corev1.Pod {
	copied := *pod
	copied.Spec.Volumes = slices.DeleteFunc(slices.Clone(pod.Spec.Volumes), func(v corev1.Volume) bool { return v.Ephemeral != nil })
	copied.Spec.ResourceClaims = slices.DeleteFunc(slices.Clone(pod.Spec.ResourceClaims), func(c corev1.PodResourceClaim) bool { return c.ResourceClaimName == nil })
	return &copied
}

func describe(refusal *whatif.Refusal) string {
	if refusal.Nearest != nil || len(refusal.Nodes) == 0 {
		return refusal.String()
	}
	var reasons []string
	for _, nodes := range refusal.Nodes {
		reasons = append(reasons, fmt.Sprintf("%d %s", nodes.Nodes, nodes.Reason))
	}
	return strings.Join(reasons, ", ")
}

// quotaRemedy is "" unless a GPUQuota is in the way, which more room would not cure. The refusal may be nil.
func quotaRemedy(refusal *placement.Refusal) string {
	switch {
	case refusal == nil:
	case refusal.Reason == placement.OverQuota:
		return "raise GPUQuota " + refusal.Quota.Name + " or ask for less"
	case refusal.Reason.ByQuota():
		return "allow more in GPUQuota " + refusal.Quota.Name + " or add a node that it allows"
	case refusal.Reason == placement.RoomBeyondQuota:
		return "raise the GPUQuota, free a card that it allows or ask for less"
	}
	return ""
}
