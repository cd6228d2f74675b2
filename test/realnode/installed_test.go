//go:build realnode

package realnode

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	podutil "k8s.io/kubernetes/pkg/api/v1/pod"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/agent/cards"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/test/realnode/probe/report"
)

// The Makefile builds the release's images there, under that version.
const imageDir, imageVersion = "../../bin/realnode/images", "v0.0.0-realnode"

func TestTheAgentsImageStartsFromItsDaemonSetAndPinsAPod(t *testing.T) {
	l := usual().lab(t)
	node.agent.kill()
	l.must(os.RemoveAll("/var/lib/stowage")) // what the other agent left must not do this one's work
	l.must(os.RemoveAll("/var/run/cdi"))
	agent := l.install(manifests.AgentProgram, manifests.Agent, v1alpha1.Release{
		Agent: v1alpha1.PodSettings{Args: []string{"--cards-file=/host/etc/stowage/cards.yaml"}},
	})
	l.limitRange()
	l.submit("ordinary")

	pinned := l.run("pinned", oneCore(), percent("25"), spin())
	want(l, "the CPUs", pinned.CPUs, node.second)
	want(l, "the cards", pinned.Cards, l.grantedCards("pinned"))
	_, ofPod := l.afterSpinning("pinned")
	want(l, "the pod's cpu.stat", ofPod, report.Usage{})
	want(l, "the CPUs of a pod without a grant", l.first("ordinary", app).CPUs, node.first)

	t.Log("The image has stowage-launch where the agent looks for it.")
	l.remove("pinned")
	launched := l.run("radio", limit("nokia.k8s.io/"+exclusivePool, "1"), annotated("nokia.k8s.io/cpus",
		`[{"container": "app", "processes": [{"process": "/probe", "args": ["-name=rx"], "pool": "exclusive_radio", "cpus": 1}]}]`))
	want(l, "the process that was launched", launched.Name, "rx")

	t.Log("The agent sees the runtime's configuration, and writes with its pod's token.")
	l.must(node.Delete(l.ctx, &v1alpha1.NodeInventory{ObjectMeta: metav1.ObjectMeta{Name: nodeName}}))
	l.eventually(func() error { return node.Get(l.ctx, nodeKey, &v1alpha1.NodeInventory{}) })
	l.condition(v1alpha1.ConditionFailsClosed, metav1.ConditionTrue)

	t.Log("The image has the libraries that the host's NVML needs.")
	read := l.readStandInDriver(agent)
	if len(read.Cards) != 1 || read.Cards[0].Model != "T4" {
		t.Errorf("the driver has one T4, and the agent reads %+v", read)
	}
}

func TestTheControlImageStartsFromADeploymentWithoutPrivileges(t *testing.T) {
	l := usual().lab(t)
	// The sandbox's scheduler holds the lease, so this one stands by.
	scheduler := l.install(manifests.ControlProgram, manifests.Scheduler, v1alpha1.Release{
		Scheduler: v1alpha1.SchedulerSettings{ReplicatedSettings: v1alpha1.ReplicatedSettings{Replicas: 1}},
	})

	tasks, err := ctr("tasks", "list")
	_, row, _ := strings.Cut(tasks, containerID(scheduler))
	l.must(errors.Join(err, unless(row != "", "containerd does not list the scheduler: %s", tasks)))
	process := filepath.Join("/proc", strings.Fields(row)[0])
	status, err := os.ReadFile(process + "/status")
	l.must(errors.Join(err, mentions(string(status), "Uid:\t65532\t", "CapEff:\t0000000000000000", "NoNewPrivs:\t1", "Seccomp:\t2")))
	l.must(mentions(fmt.Sprint(os.WriteFile(process+"/root/tmp/written", nil, 0o600)), "read-only file system"))
}

// install loads a program's image, creates one component's workload as an
// Installation would, and returns its pod once that has passed its probes.
func (l *lab) install(program manifests.Program, account manifests.Account, release v1alpha1.Release) *corev1.Pod {
	l.Helper()
	_, err := ctr("images", "import", filepath.Join(imageDir, fmt.Sprintf("%s_%s.oci.tar", program, imageVersion)))
	l.must(err)
	release.Version = imageVersion
	selector := []client.ListOption{client.InNamespace(manifests.DefaultNamespace), client.MatchingLabels{manifests.LabelName: string(account)}}
	for _, obj := range manifests.Installed(manifests.DefaultNamespace, &release) {
		var template *corev1.PodTemplateSpec
		switch obj := obj.(type) {
		case *schedulingv1.PriorityClass:
			l.create(obj)
		case *appsv1.DaemonSet:
			template = &obj.Spec.Template
		case *appsv1.Deployment:
			template = &obj.Spec.Template
		}
		if template != nil && obj.GetName() == string(account) {
			l.withoutClusterNetwork(&template.Spec)
			l.must(node.Create(l.ctx, obj))
			l.Cleanup(func() { l.uninstall(obj, selector) })
		}
	}

	var pods corev1.PodList
	l.eventually(func() error {
		err := node.List(l.ctx, &pods, selector...)
		statuses, _ := json.Marshal(pods.Items)
		return errors.Join(err, unless(len(pods.Items) == 1 && podutil.IsPodReady(&pods.Items[0]), "%s is not ready: %s", account, statuses))
	})
	want(l, "the restarts of "+string(account), pods.Items[0].Status.ContainerStatuses[0].RestartCount, 0)
	return &pods.Items[0]
}

// withoutClusterNetwork is all that the enclosure forces on a rendered pod. It has no CNI plugin, and nothing serves Services' addresses.
func (l *lab) withoutClusterNetwork(spec *corev1.PodSpec) {
	l.Helper()
	config, err := kube.Config("", adminKubeconfig)
	l.must(err)
	server, err := url.Parse(config.Host)
	l.must(err)
	spec.HostNetwork = true
	spec.Containers[0].Env = slices.Concat(spec.Containers[0].Env, []corev1.EnvVar{
		{Name: "KUBERNETES_SERVICE_HOST", Value: server.Hostname()}, {Name: "KUBERNETES_SERVICE_PORT", Value: server.Port()},
	})
}

func (l *lab) uninstall(workload client.Object, selector []client.ListOption) {
	var pods corev1.PodList
	if l.Failed() && node.List(l.ctx, &pods, selector...) == nil {
		for _, p := range pods.Items {
			log, _ := node.clientset.CoreV1().Pods(p.Namespace).GetLogs(p.Name, &corev1.PodLogOptions{}).DoRaw(l.ctx)
			l.Logf("The log of %s:\n%s", p.Name, log)
		}
	}
	l.must(node.Delete(l.ctx, workload))
	l.eventually(func() error {
		return errors.Join(node.List(l.ctx, &pods, selector...), unless(len(pods.Items) == 0, "the pod of %s has not ended", workload.GetName()))
	})
}

// readStandInDriver puts a library where the GPU Operator puts NVML, and has the agent's container read it as the agent would.
func (l *lab) readStandInDriver(agent *corev1.Pod) (read cards.Report) {
	l.Helper()
	const driver = "/run/nvidia/driver"
	l.must(os.MkdirAll(driver+"/usr/lib64", 0o755))
	l.Cleanup(func() { l.must(os.RemoveAll(driver)) })
	_, err := run("cc", "-shared", "-fPIC", `-DVERSION="580.2"`, "-DINIT=0", "../../internal/agent/cards/nvidia/testdata/nvml.c", "-o", driver+"/usr/lib64/libnvidia-ml.so.1",
		"-Wl,--no-as-needed", "-l:libpthread.so.0", "-l:libdl.so.2", "-l:libm.so.6", "-l:librt.so.1")
	query, queryErr := json.Marshal(cards.Query{HostRoot: "/host", Sysfs: "/sys"})
	l.must(errors.Join(err, queryErr))

	probe := exec.Command("ctr", "--namespace=k8s.io", "tasks", "exec", "--exec-id=probe", containerID(agent), string(manifests.AgentProgram), cards.ProbeCommand)
	var stderr bytes.Buffer
	probe.Stdin, probe.Stderr = bytes.NewReader(query), &stderr
	answer, err := probe.Output()
	if err != nil || json.Unmarshal(answer, &read) != nil {
		l.Fatalf("%s: %v\n%s%s", probe, err, answer, &stderr)
	}
	return read
}

func containerID(p *corev1.Pod) string {
	return strings.TrimPrefix(p.Status.ContainerStatuses[0].ContainerID, "containerd://")
}
