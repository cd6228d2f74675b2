package bcs

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// maxTemplateMiB is near all that Kubernetes stores. A small document gets there by variables that copy a long one.
const maxTemplateMiB = 1

// podBuilder fills in a pod template. It goes on after a refusal, and keeps the first.
type podBuilder struct {
	doc         *Deployment
	application string
	pod         corev1.PodTemplateSpec
	volumeNames takenNames
	// volumeOf has the name of the volume for each source.
	volumeOf map[string]string
	notes    []Note
	err      error
}

func (b *podBuilder) refuse(at place, format string, args ...any) {
	b.err = cmp.Or(b.err, at.refuse(format, args...))
}

func (b *podBuilder) note(at place, format string, args ...any) {
	b.notes = append(b.notes, Note{string(at), fmt.Sprintf(format, args...)})
}

func templateOf(doc *Deployment, application string) (*corev1.PodTemplateSpec, error) {
	const processes = inPod + ".processes"
	switch spec := &doc.Spec.Template.Spec; {
	case len(spec.Containers)+len(spec.Processes) == 0:
		return nil, inContainers.refuseAs(CodeBadTemplate, "the template needs one; to bind an application, leave the template out")
	case len(spec.Containers) > 0 && len(spec.Processes) > 0:
		return nil, processes.refuseAs(CodeBadTemplate, "cannot stand beside containers; put the program into an image")
	case len(spec.Processes) > 0:
		return nil, processes.refuse("Kubernetes runs no programs on the host; put the program into an image, and list it under containers")
	}
	b := buildPod(doc, application)
	if b.err != nil {
		return nil, b.err
	}
	if b.pod.Size() > maxTemplateMiB<<20 {
		return nil, place("spec.template").refuse("is over %d MiB with its variables filled in; move long values into a config map", maxTemplateMiB)
	}
	return &b.pod, checkTemplate(&b.pod)
}

func buildPod(doc *Deployment, application string) *podBuilder {
	b := &podBuilder{doc: doc, application: application, volumeNames: takenNames{}, volumeOf: map[string]string{}}
	b.pod.Labels = ownLabels(doc, application)
	b.pod.Annotations = map[string]string{AnnotationApplication: application}
	b.pod.Spec.TerminationGracePeriodSeconds = new(max(1, doc.KillPolicy.GracePeriod))
	b.addMetadata(&doc.Metadata, "metadata")
	b.addMetadata(&doc.Spec.Template.Metadata, "spec.template.metadata")
	b.addNetwork()
	names := takenNames{}
	for i, c := range doc.containers() {
		b.addContainer(names.take(KubernetesName(cmp.Or(c.Name, "container-"+strconv.Itoa(i)))), &c, inContainers.index(i))
	}
	b.addConstraints()
	return b
}

// reserved are the labels and annotations that the translation or the controller sets.
var reserved = []string{
	LabelDeployment, labelApplication, labelTemplate, v1alpha1.LabelRevision, v1alpha1.AnnotationInstance, v1alpha1.AnnotationConstraints,
}

// requestIP begins the labels and annotations that give each instance a fixed address.
const requestIP = "io.tencent.bcs.netsvc.requestip."

func (b *podBuilder) addMetadata(meta *Metadata, at place) {
	pass := func(from, to map[string]string, at place, valueOf func(string) string) {
		for _, key := range slices.Sorted(maps.Keys(from)) {
			mapped, value := labelKey(key), valueOf(from[key])
			switch {
			case slices.Contains(reserved, key):
				b.refuse(at.child(key), "is set by Stowage; remove it")
			case strings.HasPrefix(key, requestIP):
				b.refuse(at.child(key), "a pod cannot be given a fixed address; remove it, and reach the pods through a Service")
			case mapped != key || value != from[key]:
				b.note(at.child(key), "Kubernetes forbids it as it is written, so the pods have %s=%.63s", mapped, value)
			}
			to[mapped] = value
		}
	}
	pass(meta.Labels, b.pod.Labels, at.child("labels"), labelValue)
	pass(meta.Annotations, b.pod.Annotations, at.child("annotations"), func(value string) string { return value })
}
