package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/sandbox"
)

const (
	admissionRounds       = 6
	admissionBatch        = 500
	admissionTargetMillis = 10
)

// admissionCases are pods by their limits, and whether admission routes them.
var admissionCases = []struct {
	name   string
	limits map[corev1.ResourceName]string
	routed bool
}{
	{"no cards", nil, false},
	{"stowage", map[corev1.ResourceName]string{v1alpha1.ResourceGPUPercent: "30", v1alpha1.ResourceGPUMemory: "5G"}, true},
	{"HAMi", map[corev1.ResourceName]string{"nvidia.com/gpu": "1", "nvidia.com/gpumem": "3000", "nvidia.com/gpucores": "30"}, true},
	{"vcuda", map[corev1.ResourceName]string{"tencent.com/vcuda-core": "30", "tencent.com/vcuda-memory": "16"}, true},
}

// admission creates the same pods in a sandbox and, turn about, on an API server
// without webhook or policies. They are dry runs, which leaves etcd's noise out.
func (b *bench) admission(ctx context.Context) error {
	with, err := b.serverFor(ctx, sandbox.Start)
	if err != nil {
		return err
	}
	defer with.Stop()
	without, err := b.serverFor(ctx, sandbox.StartAPIServer)
	if err != nil {
		return err
	}
	defer without.Stop()
	guarded, guardedErr := with.Dir.Client()
	bare, bareErr := without.Dir.Client()
	if err := errors.Join(guardedErr, bareErr); err != nil {
		return err
	}
	if err := removeAdmission(ctx, bare); err != nil {
		return err
	}

	fmt.Printf("Milliseconds to create a pod, %d times each\n%-9s %15s %15s %15s\n%-9s%s\n", admissionRounds*admissionBatch,
		"", "without", "with admission", "added", "", "     p50     p99     p50     p99     p50     p99")
	for _, c := range admissionCases {
		// In batches, so that one server's garbage collection is not timed as the other's latency.
		var before, after []float64
		for round := range 1 + admissionRounds {
			base, baseErr := timeCreates(ctx, bare, c.limits, false)
			full, fullErr := timeCreates(ctx, guarded, c.limits, c.routed)
			if err := errors.Join(baseErr, fullErr); err != nil {
				return err
			}
			if round > 0 { // the first warms up
				before, after = append(before, base...), append(after, full...)
			}
		}
		added := percentile(after, 99) - percentile(before, 99)
		fmt.Printf("%-9s %7.2f %7.2f %7.2f %7.2f %7.2f %7.2f\n", c.name,
			median(before), percentile(before, 99), median(after), percentile(after, 99), median(after)-median(before), added)
		b.expect(added < admissionTargetMillis, "%s pods with under %d ms added", c.name, admissionTargetMillis)
	}
	return nil
}

func (b *bench) serverFor(ctx context.Context, start func(context.Context, sandbox.Config) (*sandbox.Sandbox, error)) (*sandbox.Sandbox, error) {
	dir, err := os.MkdirTemp(b.scratch, "server-")
	if err != nil {
		return nil, err
	}
	return start(ctx, sandbox.Config{Dir: sandbox.Dir(dir), Executable: b.stowage})
}

// removeAdmission returns once the policies are no longer in force.
func removeAdmission(ctx context.Context, c client.Client) error {
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "default"}}
	if err := errors.Join(c.Create(ctx, account), c.DeleteAllOf(ctx, &admissionv1.ValidatingAdmissionPolicyBinding{})); err != nil {
		return err
	}
	return wait.PollUntilContextTimeout(ctx, 100*time.Millisecond, patience, true, func(ctx context.Context) (bool, error) {
		forged := admissionPod(nil)
		forged.Annotations = map[string]string{v1alpha1.AnnotationGrant: "{}"}
		return c.Create(ctx, forged, client.DryRunAll) == nil, nil
	})
}

func admissionPod(limits map[corev1.ResourceName]string) *corev1.Pod {
	app := corev1.Container{Name: "app", Image: "app", Resources: corev1.ResourceRequirements{
		Limits: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("2"), corev1.ResourceMemory: resource.MustParse("8Gi")},
	}}
	for i := range 20 {
		app.Env = append(app.Env, corev1.EnvVar{Name: fmt.Sprint("SETTING_", i), Value: "a value of ordinary length"})
	}
	proxy := *app.DeepCopy()
	proxy.Name = "proxy"
	for name, amount := range limits {
		app.Resources.Limits[name] = resource.MustParse(amount)
	}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: metav1.NamespaceDefault, Name: "timed"},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{proxy, app}},
	}
}

// timeCreates returns the milliseconds of each pod in a batch.
func timeCreates(ctx context.Context, c client.Client, limits map[corev1.ResourceName]string, wantRouted bool) (times []float64, _ error) {
	for range admissionBatch {
		pod, began := admissionPod(limits), time.Now()
		if err := c.Create(ctx, pod, client.DryRunAll); err != nil {
			return nil, err
		}
		times = append(times, time.Since(began).Seconds()*1000)
		if routed := pod.Spec.SchedulerName == v1alpha1.SchedulerName; routed != wantRouted {
			return nil, fmt.Errorf("the pod went to %s", pod.Spec.SchedulerName)
		}
	}
	return times, nil
}
