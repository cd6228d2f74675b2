package admission

import (
	"context"
	"errors"
	"net/http"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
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

// template is as much of a pod as bears on its grant. The rest is most of a pod, and every creation waits for this.
type template struct {
	Metadata struct {
		Annotations map[string]string `json:"annotations"`
	} `json:"metadata"`
	Spec struct {
		SchedulerName  string                       `json:"schedulerName"`
		NodeName       string                       `json:"nodeName"`
		InitContainers []container                  `json:"initContainers"`
		Containers     []container                  `json:"containers"`
		Resources      *corev1.ResourceRequirements `json:"resources"`

		// A workload has one of these instead.
		Template    *template `json:"template"`
		JobTemplate *template `json:"jobTemplate"`
	} `json:"spec"`
}

type container struct {
	Name      string                      `json:"name"`
	Resources corev1.ResourceRequirements `json:"resources"`
	Command   []string                    `json:"command"`
	Args      []string                    `json:"args"`
	Env       []corev1.EnvVar             `json:"env"`
}

// decode returns a pod, or a workload's template as a pod, and the JSON pointer to its spec.
func decode(raw []byte) (_ *corev1.Pod, specPath string, _ error) {
	if len(raw) == 0 {
		return nil, "", errors.New("the review has no object")
	}
	t, specPath := &template{}, "/spec"
	if err := json.Unmarshal(raw, t); err != nil {
		return nil, "", err
	}
	if t.Spec.JobTemplate != nil {
		t, specPath = t.Spec.JobTemplate, specPath+"/jobTemplate/spec"
	}
	if t.Spec.Template != nil {
		t, specPath = t.Spec.Template, specPath+"/template/spec"
	}
	pod := &corev1.Pod{Spec: corev1.PodSpec{
		SchedulerName: t.Spec.SchedulerName, NodeName: t.Spec.NodeName, Resources: t.Spec.Resources,
		InitContainers: expand(t.Spec.InitContainers), Containers: expand(t.Spec.Containers),
	}}
	pod.Annotations = t.Metadata.Annotations
	return pod, specPath, nil
}

func expand(containers []container) []corev1.Container {
	expanded := make([]corev1.Container, len(containers))
	for i, c := range containers {
		expanded[i] = corev1.Container{Name: c.Name, Resources: c.Resources, Command: c.Command, Args: c.Args, Env: c.Env}
	}
	return expanded
}
