package admission

import (
	"context"
	"errors"
	"net/http"

	"gomodules.xyz/jsonpatch/v2"
	admissionv1 "k8s.io/api/admission/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/json"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// Handle implements [ctrladmission.Handler].
func (r reviewer) Handle(_ context.Context, review ctrladmission.Request) ctrladmission.Response {
	if review.Kind.Kind == "Lease" {
		return ctrladmission.Patched("", jsonpatch.NewOperation("add", "/metadata/annotations", map[string]string{probeLabel: probeAnswer}))
	}
	pod, specPath, err := decode(review.Kind.Kind, review.Object.Raw)
	var old *corev1.Pod
	if err == nil && review.Operation == admissionv1.Update {
		old, _, err = decode(review.Kind.Kind, review.OldObject.Raw)
	}
	if err != nil {
		return ctrladmission.Errored(http.StatusBadRequest, err)
	}

	var changes edits
	switch {
	case review.Kind.Kind != "Pod":
		changes, err = r.template(old, pod)
	case old == nil:
		changes, err = r.newPod(pod)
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

// decode returns a pod, or a workload's template as a pod, and the JSON pointer to its spec.
func decode(kind string, raw []byte) (_ *corev1.Pod, specPath string, _ error) {
	if len(raw) == 0 {
		return nil, "", errors.New("the review has no object")
	}
	if kind == "Pod" {
		pod := &corev1.Pod{}
		return pod, "/spec", json.Unmarshal(raw, pod)
	}
	var workload struct {
		Spec struct {
			Template    corev1.PodTemplateSpec   `json:"template"`
			JobTemplate *batchv1.JobTemplateSpec `json:"jobTemplate"`
		} `json:"spec"`
	}
	err := json.Unmarshal(raw, &workload)
	template, specPath := workload.Spec.Template, "/spec/template/spec"
	if job := workload.Spec.JobTemplate; job != nil {
		template, specPath = job.Spec.Template, "/spec/jobTemplate"+specPath
	}
	return &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}, specPath, err
}
