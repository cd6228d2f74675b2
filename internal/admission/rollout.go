package admission

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

var (
	selectorPath = field.NewPath("spec", "selector")
	templatePath = field.NewPath("spec", "template")
)

// rolloutParts is what the schema does not check of a Rollout. Either may be left out when adopting.
type rolloutParts struct {
	Spec struct {
		Selector *metav1.LabelSelector `json:"selector"`
		Template runtime.RawExtension  `json:"template"`
		Restart  struct {
			Policy corev1.RestartPolicy `json:"policy"`
		} `json:"restart"`
	} `json:"spec"`
}

// rollout refuses a Rollout whose pods could not be made. It changes nothing: the pods are mended as they come.
func (h reviews) rollout(ctx context.Context, review ctrladmission.Request) ctrladmission.Response {
	if err := reviewLimits.JSON(review.Object.Raw); err != nil {
		return ctrladmission.Errored(http.StatusBadRequest, fmt.Errorf("the object %w", err))
	}
	var parts rolloutParts
	if json.Unmarshal(review.Object.Raw, &parts) != nil {
		return ctrladmission.Allowed("") // the schema's turn comes next, and it names the field
	}
	spec := &parts.Spec
	template, faults := decodeStrictly[corev1.PodTemplateSpec](spec.Template.Raw, templatePath)
	faults = append(faults, selectorFaults(spec.Selector, template)...)

	response := ctrladmission.Allowed("")
	if template != nil {
		pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
		r, err := h.reviewerFor(ctx, pod)
		if err != nil {
			return ctrladmission.Errored(http.StatusInternalServerError, err)
		}
		faults = append(faults, ownFieldFaults(template, spec.Restart.Policy)...)
		// A bad request is often invalid for Kubernetes too, which cannot say how to mend it.
		if fault := r.requestFault(pod); fault != nil {
			faults = append(faults, fault)
		} else if invalid, err := h.templates.faultsOf(ctx, template); err != nil {
			response.Warnings = []string{"spec.template could not be validated; a fault will show in the Rollout's status: " + err.Error()}
		} else {
			faults = append(faults, invalid...)
		}
	}
	if len(faults) > 0 {
		kind := schema.GroupKind{Group: review.Kind.Group, Kind: review.Kind.Kind}
		response.Allowed, response.Result = false, &apierrors.NewInvalid(kind, review.Name, faults[:min(len(faults), mostFaults)]).ErrStatus
	}
	return response
}

// mostFaults keeps a refusal readable.
const mostFaults = 20

func selectorFaults(selector *metav1.LabelSelector, template *corev1.PodTemplateSpec) field.ErrorList {
	if selector == nil {
		return nil
	}
	if faults := metavalidation.ValidateLabelSelector(selector, metavalidation.LabelSelectorValidationOptions{}, selectorPath); len(faults) > 0 {
		return faults
	}
	switch parsed, err := metav1.LabelSelectorAsSelector(selector); {
	case err != nil:
		return field.ErrorList{field.Invalid(selectorPath, field.OmitValueType{}, err.Error())}
	case parsed.Empty():
		return field.ErrorList{field.Required(selectorPath, "an empty selector would match every pod; give matchLabels from the template's labels")}
	case template != nil && !parsed.Matches(labels.Set(template.Labels)):
		return field.ErrorList{field.Invalid(templatePath.Child("metadata", "labels"), labels.Set(template.Labels).String(), "must match spec.selector, which is "+parsed.String())}
	}
	return nil
}

// ownFieldFaults finds what a pod may have, but is the Rollout's or the scheduler's to decide.
func ownFieldFaults(template *corev1.PodTemplateSpec, policy corev1.RestartPolicy) (faults field.ErrorList) {
	spec, path := &template.Spec, templatePath.Child("spec")
	if spec.NodeName != "" {
		faults = append(faults, field.Forbidden(path.Child("nodeName"), "a Rollout's pods must be scheduled; use a nodeSelector on "+corev1.LabelHostname))
	}
	if spec.ActiveDeadlineSeconds != nil {
		faults = append(faults, field.Forbidden(path.Child("activeDeadlineSeconds"), "a Rollout keeps its pods running; remove it, or use a Job"))
	}
	// Always is the default, which a template copied from a Deployment spells out.
	if given := spec.RestartPolicy; given != "" && given != corev1.RestartPolicyAlways && given != policy {
		faults = append(faults, field.Invalid(path.Child("restartPolicy"), given, fmt.Sprintf("spec.restart.policy decides, and is %s; set it there", policy)))
	}
	for _, key := range sets.List(sets.KeySet(template.Annotations)) {
		if key == v1alpha1.AnnotationGrant || strings.HasPrefix(key, v1alpha1.AnnotationPrefixEnv) || strings.HasPrefix(key, v1alpha1.AnnotationRequiredPlugins) {
			faults = append(faults, field.Forbidden(annotationPath(key), "only Stowage's scheduler may set it; remove it"))
		}
	}
	return faults
}

func annotationPath(key string) *field.Path {
	return templatePath.Child("metadata", "annotations").Key(key)
}

// requestFault holds in every dialect and namespace, since all of a Rollout's pods go to Stowage's scheduler.
func (r reviewer) requestFault(pod *corev1.Pod) *field.Error {
	demand, err := request.Demand(pod)
	if err == nil && (demand.WantsCards() || r.pools.AskedBy(pod)) {
		_, err = r.demandOf(pod)
	}
	if err == nil || r.asksOnlyOfOthers(pod) {
		return nil
	}
	path := templatePath.Child("spec")
	if fault, ok := errors.AsType[*request.Error](err); ok {
		path = pathOf(fault, &pod.Spec)
	}
	return field.Invalid(path, field.OmitValueType{}, err.Error())
}

func pathOf(fault *request.Error, spec *corev1.PodSpec) *field.Path {
	if fault.Container == "" {
		return annotationPath(fault.Name)
	}
	for list, containers := range map[string][]corev1.Container{"containers": spec.Containers, "initContainers": spec.InitContainers} {
		for i := range containers {
			if containers[i].Name == fault.Container {
				return templatePath.Child("spec", list).Index(i).Child("resources", "limits").Key(fault.Name)
			}
		}
	}
	return templatePath.Child("spec")
}
