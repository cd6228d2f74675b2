package admission

import (
	"context"
	"net/http"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/request"
)

// reviews answers the API server, and gives a [reviewer] what it needs to know.
type reviews struct {
	takesOver []string
	profiles  client.Reader
	templates templateValidator
}

// Handle implements [ctrladmission.Handler].
func (h reviews) Handle(ctx context.Context, review ctrladmission.Request) ctrladmission.Response {
	switch review.Kind.Kind {
	case "Lease":
		return ctrladmission.Patched("", jsonpatch.NewOperation("add", "/metadata/annotations", map[string]string{manifests.ProbeLabel: manifests.ProbeAnswer}))
	case "Rollout":
		return h.rollout(ctx, review)
	}
	pod, specPath, err := decode(review.Object.Raw)
	var old *corev1.Pod
	if err == nil && review.Operation == admissionv1.Update {
		old, _, err = decode(review.OldObject.Raw)
	}
	if err != nil {
		return ctrladmission.Errored(http.StatusBadRequest, err)
	}

	r, err := h.reviewerFor(ctx, pod)
	if err != nil {
		return ctrladmission.Errored(http.StatusInternalServerError, err)
	}

	var changes edits
	switch {
	case r.asksOnlyOfOthers(pod):
	case review.Kind.Kind != "Pod":
		changes, err = r.template(old, pod)
	case old == nil:
		changes, err = r.newPod(pod)
	case review.SubResource == "resize":
		changes = r.resizedPod(old, pod)
	default:
		changes = r.updatedPod(old, pod)
	}
	if err != nil {
		return ctrladmission.Denied(err.Error())
	}
	for i := range changes {
		changes[i].Path = specPath + changes[i].Path
	}
	return ctrladmission.Patched("", changes...)
}

func (h reviews) reviewerFor(ctx context.Context, pod *corev1.Pod) (reviewer, error) {
	r := reviewer{takesOver: h.takesOver}
	if request.MayAskForPools(pod) || metav1.HasAnnotation(pod.ObjectMeta, request.AnnotationProcesses) {
		var profiles v1alpha1.CPUProfileList
		if err := h.profiles.List(ctx, &profiles, client.UnsafeDisableDeepCopy); err != nil {
			return r, err
		}
		r.profiles, r.pools = profiles.Items, request.PoolNamesOf(profiles.Items)
	}
	return r, nil
}
