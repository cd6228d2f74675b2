package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/sandbox"
)

func startController(t *testing.T, dir sandbox.Dir, address string, flags ...string) (stop func(syscall.Signal)) {
	t.Helper()
	return start(t, sandbox.Controller, append([]string{
		"--kubeconfig=" + dir.KubeconfigOf(sandbox.Controller), "--health-address=0", "--webhook-address=" + address, "--webhook-url=https://" + address,
	}, flags...)...)
}

// admit returns the pod as the API server would store it.
func (l *lab) admit(options ...podOption) (*corev1.Pod, error) {
	pod := l.newPod("dry-run", append([]podOption{scheduledBy("")}, options...)...)
	return pod, l.Create(l.Context(), pod, client.DryRunAll)
}

// routes returns an error unless such a pod goes to that scheduler.
func (l *lab) routes(want string, options ...podOption) error {
	pod, err := l.admit(options...)
	return errors.Join(err, unless(pod.Spec.SchedulerName == want, "the pod goes to "+pod.Spec.SchedulerName+", and not to "+want))
}

func TestWhichPodsAreRouted(t *testing.T) {
	t.Parallel()
	const ours, stock, hami = v1alpha1.SchedulerName, corev1.DefaultSchedulerName, "hami-scheduler"
	managed, other := newLab(t, shared, 0, 1).managed(), newLab(t, shared, 0, 1)
	own := &lab{t, other.WithWatch, shared, manifests.DefaultNamespace}
	for name, c := range map[string]struct {
		lab  *lab
		pod  podOption
		want string
	}{
		"our names, anywhere":          {other, percent(10), ours},
		"in an init container":         {other, initContainer(percent(10)), ours},
		"beside a foreign dialect":     {other, all(percent(10), initContainer(vcuda(10, 1))), ours},
		"unless a third is named":      {managed, all(percent(10), scheduledBy("volcano")), "volcano"},
		"but not in our own namespace": {own, percent(10), stock},
		"foreign, where opted in":      {managed, limit(nvidiaGPU, "1"), ours},
		"and nowhere else":             {other, limit(nvidiaGPU, "1"), stock},
		"where it is not checked":      {other, vcuda(150, 1), stock},
		"HAMi keeps its pods":          {managed, all(limit("nvidia.com/gpumem", "6Gi"), scheduledBy(hami)), hami},
		"none in our names":            {other, all(limit(v1alpha1.ResourceGPU, "0"), percent(0), vcuda(10, 1)), stock},
		"no cards":                     {managed, all(limit(nvidiaGPU, "0"), limit("nvidia.com/mig-1g.5gb", "1")), stock},
	} {
		if err := c.lab.routes(c.want, c.pod); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}

// workloads returns one of each kind around the pod.
func workloads(pod *corev1.Pod) []client.Object {
	labels := map[string]string{"app": pod.Name}
	template, selector := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: pod.Spec}, &metav1.LabelSelector{MatchLabels: labels}
	job := batchv1.JobSpec{Template: *template.DeepCopy()}
	job.Template.Spec.RestartPolicy = corev1.RestartPolicyNever
	name := metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name}
	return []client.Object{
		&appsv1.Deployment{ObjectMeta: name, Spec: appsv1.DeploymentSpec{Selector: selector, Template: *template.DeepCopy()}},
		&appsv1.ReplicaSet{ObjectMeta: name, Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: *template.DeepCopy()}},
		&appsv1.StatefulSet{ObjectMeta: name, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: *template.DeepCopy()}},
		&appsv1.DaemonSet{ObjectMeta: name, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: *template.DeepCopy()}},
		&corev1.ReplicationController{ObjectMeta: name, Spec: corev1.ReplicationControllerSpec{Template: template.DeepCopy()}},
		&batchv1.Job{ObjectMeta: name, Spec: *job.DeepCopy()},
		&batchv1.CronJob{ObjectMeta: name, Spec: batchv1.CronJobSpec{Schedule: "@daily", JobTemplate: batchv1.JobTemplateSpec{Spec: job}}},
		pod,
	}
}

func TestABadRequestIsRefusedWhenItIsApplied(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 0, 1).managed()
	for want, ask := range map[string]podOption{
		"vcuda-core is 150; it must be from 1 to 99 for part of a card, or 100, 200": vcuda(150, 4),
		"needs memory too; add tencent.com/vcuda-memory":                             limit("tencent.com/vcuda-core", "30"),
		"are two ways to ask for cards; keep one":                                    all(percent(10), limit(nvidiaGPU, "1")),
		"give a positive amount with its unit, such as 6Gi":                          limit(v1alpha1.ResourceGPUMemory, "6"),
		"container init-0: stowage.dev/gpus is not a resource":                       initContainer(limit("stowage.dev/gpus", "1")),
		"gpu-percent is 0":     percent(0),
		"remove spec.nodeName": all(percent(10), onNode("a")),
	} {
		for _, obj := range workloads(l.newPod("bad", ask, scheduledBy(""))) {
			if err := l.Create(t.Context(), obj, client.DryRunAll); !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%T: got %v, want %q", obj, err, want)
			}
		}
	}
}

func TestAWorkloadThatWasBadBeforeCanStillBeScaled(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 0, 1)
	deployment := workloads(l.newPod("old", vcuda(150, 4), scheduledBy("")))[0].(*appsv1.Deployment)
	l.create(deployment)
	l.managed()
	l.edit(deployment, func() { deployment.Spec.Replicas = new(int32) })
	before := client.MergeFrom(deployment.DeepCopy())
	deployment.Spec.Template.Spec = l.newPod("", vcuda(250, 4)).Spec
	wantText(t, fmt.Sprint(l.Patch(t.Context(), deployment, before)), "vcuda-core is 250")
}

func TestMemoryIsRoundedAndTheManifestCanBeAppliedAgain(t *testing.T) {
	t.Parallel()
	l := newLab(t, shared, 1, 1)
	manifest := func() *corev1.Pod {
		return l.newPod("a", limit(v1alpha1.ResourceGPUMemory, "1.2Gi"), scheduledBy(corev1.DefaultSchedulerName))
	}
	for _, obj := range workloads(manifest()) {
		if err := l.Create(t.Context(), obj, client.DryRunAll); err != nil {
			t.Errorf("%T: %v", obj, err)
		}
	}
	must(t, kube.Apply(t.Context(), l, manifest(), "kubectl"))
	pod := l.running("a")
	if got := pod.Spec.Containers[0].Resources.Limits[v1alpha1.ResourceGPUMemory]; got.String() != "1229Mi" || l.audit() != 1 {
		t.Errorf("the limit is %s", &got)
	}
	must(t, kube.Apply(t.Context(), l, manifest(), "kubectl"))
}

func TestTheLifeOfTheWebhook(t *testing.T) {
	t.Parallel()
	dir := apiServer(t, "1.34")
	l, other := newLab(t, dir, 0, 1).managed(), newLab(t, dir, 0, 1)
	own := &lab{t, l.WithWatch, dir, manifests.DefaultNamespace}
	own.create(&corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Namespace: own.name, Name: "default"}})
	service, first, second, health := newDoor(t), freeAddress(t), freeAddress(t), freeAddress(t)
	flags := []string{"--webhook-url=https://" + service.address, "--take-over-hami", "--certificate-lifetime=16s"}
	stopFirst := startController(t, dir, first, flags...)
	routed := func() error { return l.routes(v1alpha1.SchedulerName, percent(10)) }

	t.Log("It stays off while the API server cannot reach it, although it serves.")
	configuration := &admissionv1.MutatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: manifests.WebhookConfiguration}}
	served := func(address string) (serial string, _ error) {
		// The API server keeps its connections, so it would be slow to notice an untrusted certificate.
		trusted := x509.NewCertPool()
		if err := l.Get(t.Context(), client.ObjectKeyFromObject(configuration), configuration); err != nil {
			return "", err
		}
		trusted.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle)
		dialer := tls.Dialer{Config: &tls.Config{RootCAs: trusted}}
		conn, err := dialer.DialContext(t.Context(), "tcp", address)
		if err != nil {
			return "", err
		}
		defer conn.Close()
		return conn.(*tls.Conn).ConnectionState().PeerCertificates[0].SerialNumber.String(), nil
	}
	eventually(t, func() error { _, err := served(first); return err })
	eventually(t, func() error { return unless(service.knocks.Load() > 2, "the API server has not tried the webhook") })
	must(t, l.routes(corev1.DefaultSchedulerName, percent(10)))
	faulty := func(name string) *v1alpha1.Rollout { return l.newRollout(name, 0, 1, percent(101)) }
	l.create(faulty("early"))
	service.switchTo(first)
	eventually(t, routed)
	must(t, l.routes(v1alpha1.SchedulerName, limit("nvidia.com/gpumem", "100"), scheduledBy("hami-scheduler")))

	t.Log("A faulty Rollout is refused now, but the one that got in can be paused.")
	wantVerdict(t, "a new Rollout", l.Create(t.Context(), faulty("late")), "stowage.dev/gpu-percent")
	l.editRollout("early", func(spec *v1alpha1.RolloutSpec) { spec.Paused = true })

	t.Log("Both replicas change certificates twice, and lose the Secret, without a failed request.")
	stopSecond := startController(t, dir, second, append(flags, "--health-address="+health)...)
	eventually(t, func() error { _, err := served(second); return err })
	eventually(t, func() error {
		status, body := get(t, &rest.Config{}, "http://"+health+"/readyz")
		return unless(status == http.StatusOK, body)
	})
	must(t, l.Delete(t.Context(), &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: own.name, Name: manifests.WebhookSecret}}))
	serials, turn := map[string]sets.Set[string]{first: {}, second: {}}, 0
	repeat(t, func() error {
		replica := []string{first, second}[turn%2]
		turn++
		service.switchTo(replica)
		serial, err := served(replica)
		must(t, errors.Join(err, routed()))
		serials[replica].Insert(serial)
		return unless(len(serials[first]) > 2 && len(serials[second]) > 2, fmt.Sprint("served so far: ", serials))
	})

	t.Log("The standby takes over, and repairs the configuration.")
	service.switchTo(second)
	stopFirst(syscall.SIGTERM)
	must(t, l.Delete(t.Context(), configuration))
	eventually(t, func() error {
		err := l.Get(t.Context(), client.ObjectKeyFromObject(configuration), configuration)
		return errors.Join(err, unless(len(configuration.Webhooks) > 1, "it is not switched on"), routed())
	})

	t.Log("Once it is dead, only the pods that it would route are refused.")
	stopSecond(syscall.SIGKILL)
	for _, ask := range []podOption{percent(10), vcuda(10, 1), limit(nvidiaGPU, "1")} {
		_, err := l.admit(ask)
		wantText(t, fmt.Sprint(err), "failed calling webhook")
	}
	must(t, errors.Join(
		l.routes(corev1.DefaultSchedulerName),
		l.routes("volcano", limit(nvidiaGPU, "1"), scheduledBy("volcano")),
		other.routes(corev1.DefaultSchedulerName, limit(nvidiaGPU, "1")),
		own.routes(corev1.DefaultSchedulerName, percent(10)),
		l.Create(t.Context(), workloads(l.newPod("a", percent(10)))[0]),
		l.Create(t.Context(), faulty("late")),
	))
}
