package e2e

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

const schedulerConfigHeader = "apiVersion: kubescheduler.config.k8s.io/v1\nkind: KubeSchedulerConfiguration\n"

type hostedSpec = v1alpha1.HostedSchedulerSpec

// hosting is a HostedScheduler in a lab. Its kubeconfig's Secret and its ConfigMap have its name.
type hosting struct {
	*lab
	id string
}

func (l *lab) host(name, kubeconfig string, spec hostedSpec) hosting {
	l.Helper()
	h := hosting{l, name}
	h.setKubeconfig(kubeconfig)
	spec.KubeconfigSecret.Name = v1alpha1.ObjectName(name)
	object := &v1alpha1.HostedScheduler{ObjectMeta: h.meta(""), Spec: spec}
	must(l.T, l.Create(l.Context(), object))
	l.Cleanup(func() { _ = l.Delete(context.Background(), object) }) // or the shared operator would keep calling its tenant
	return h
}

func (h hosting) in(t *testing.T) hosting { return hosting{h.during(t), h.id} }

// during returns the lab for a subtest.
func (l *lab) during(t *testing.T) *lab { return &lab{t, l.WithWatch, l.dir, l.name} }

func (h hosting) meta(suffix string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: h.name, Name: h.id + suffix}
}

func (h hosting) setKubeconfig(text string) {
	h.Helper()
	secret := &corev1.Secret{ObjectMeta: h.meta("")}
	h.create(secret)
	h.edit(secret, func() { secret.Data = map[string][]byte{"kubeconfig": []byte(text)} })
}

// document stores a file, and returns how to refer to it.
func (h hosting) document(key, text string) *v1alpha1.ConfigMapKey {
	h.Helper()
	configMap := &corev1.ConfigMap{ObjectMeta: h.meta("")}
	h.create(configMap)
	h.edit(configMap, func() { configMap.Data = map[string]string{key: text} })
	return &v1alpha1.ConfigMapKey{Name: v1alpha1.ObjectName(h.id)}
}

func (h hosting) object() *v1alpha1.HostedScheduler {
	h.Helper()
	return reread(h.lab, &v1alpha1.HostedScheduler{ObjectMeta: h.meta("")})
}

func (h hosting) workload() *appsv1.Deployment {
	h.Helper()
	return reread(h.lab, &appsv1.Deployment{ObjectMeta: h.meta("")})
}

// files returns the Secret that new pods mount.
func (h hosting) files() *corev1.Secret {
	h.Helper()
	return reread(h.lab, &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: h.name, Name: h.workload().Spec.Template.Spec.Volumes[0].Secret.SecretName}})
}

func reread[T client.Object](l *lab, obj T) T {
	l.Helper()
	must(l.T, l.Get(l.Context(), client.ObjectKeyFromObject(obj), obj))
	return obj
}

func (h hosting) change(change func(*hostedSpec)) {
	h.Helper()
	object := h.object()
	h.edit(object, func() { change(&object.Spec) })
}

// reports waits for a condition of the present spec, whose message has the words.
func (h hosting) reports(kind, reason string, words ...string) (status v1alpha1.HostedSchedulerStatus) {
	h.Helper()
	eventually(h.T, func() error {
		object := h.object()
		status = object.Status
		c := meta.FindStatusCondition(status.Conditions, kind)
		return unless(c != nil && c.ObservedGeneration == object.Generation && c.Reason == reason &&
			!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(c.Message, word) }),
			fmt.Sprintf("want %s for %s with %q, got %v", kind, reason, words, c))
	})
	return status
}

func (h hosting) isAccepted() v1alpha1.HostedSchedulerStatus {
	h.Helper()
	return h.reports(v1alpha1.ConditionAccepted, v1alpha1.ReasonAccepted)
}

func (h hosting) isRunning() v1alpha1.HostedSchedulerStatus {
	h.Helper()
	return h.reports(v1alpha1.ConditionReady, v1alpha1.ReasonRunning)
}

// runPod runs the Deployment's pod as real processes, and returns where its port is.
func (h hosting) runPod() (_ *containerRun, address string) {
	h.Helper()
	pod := mountPod(h.T, h, h.name, &h.workload().Spec.Template.Spec)
	pod.initialize()
	address = freeAddress(h.T)
	host, port, _ := strings.Cut(address, ":")
	scheduler := pod.start("scheduler", "--bind-address="+host, "--secure-port="+port)
	scheduler.awaitProbes(address)
	return scheduler, address
}
