package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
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
	admissionWarmUp  = 200
	admissionSamples = 3000
	admissionTarget  = 10 * time.Millisecond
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

	fmt.Printf("Milliseconds to create a pod, %d times each\n%-9s %15s %15s %15s\n%-9s%s\n", admissionSamples,
		"", "without", "with admission", "added", "", "     p50     p99     p50     p99     p50     p99")
	for _, c := range admissionCases {
		var before, after, added []time.Duration
		for range admissionWarmUp + admissionSamples {
			base, baseErr := timeCreate(ctx, bare, admissionPod(c.limits), false)
			full, fullErr := timeCreate(ctx, guarded, admissionPod(c.limits), c.routed)
			if err := errors.Join(baseErr, fullErr); err != nil {
				return err
			}
			before, after, added = append(before, base), append(after, full), append(added, full-base)
		}
		fmt.Printf("%-9s", c.name)
		for _, times := range [][]time.Duration{before, after, added} {
			fmt.Printf(" %7.2f %7.2f", percentile(times, 50).Seconds()*1000, percentile(times, 99).Seconds()*1000)
		}
		fmt.Println()
		b.expect(percentile(added, 99) < admissionTarget, "%s pods with under %s added", c.name, admissionTarget)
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

func timeCreate(ctx context.Context, c client.Client, pod *corev1.Pod, wantRouted bool) (time.Duration, error) {
	began := time.Now()
	err := c.Create(ctx, pod, client.DryRunAll)
	took := time.Since(began)
	if routed := pod.Spec.SchedulerName == v1alpha1.SchedulerName; err == nil && routed != wantRouted {
		err = fmt.Errorf("the pod went to %s", pod.Spec.SchedulerName)
	}
	return took, err
}

// percentile leaves out the warm-up.
func percentile(times []time.Duration, p int) time.Duration {
	sorted := slices.Sorted(slices.Values(times[admissionWarmUp:]))
	return sorted[len(sorted)*p/100]
}
