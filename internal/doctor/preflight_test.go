package doctor

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// bare has four nodes, and nothing of Stowage.
func bare() *Snapshot {
	from := healthy()
	s := &Snapshot{Options: from.Options, Taken: from.Taken, Kubernetes: from.Kubernetes, Nodes: from.Nodes, NoPolicies: true, Missing: []string{"all"}}
	s.Preflight = &Preflight{CPUManagers: map[string]string{}}
	everyNode(s, func(n *corev1.Node) { clear(n.Labels); s.Preflight.CPUManagers[n.Name] = "none" })
	return s
}

func TestBeforeInstalling(t *testing.T) {
	const calm, all = "Note Installed []; Note Unchecked []", " [n0 n1 n2 n3]"
	examineEach(t, bare, map[string]example{
		"a fit cluster":         {func(*Snapshot) {}, calm + " ~ Run 'stowage install'."},
		"a node labelled ahead": {func(s *Snapshot) { s.Nodes[0].Labels[v1alpha1.LabelManageGPUs] = "true" }, calm},
		"no right to install":   {func(s *Snapshot) { s.Preflight.Forbidden = []string{"bind roles"} }, "Warning RBAC []; " + calm + " ~ may not bind roles"},
		"an old containerd":     {func(s *Snapshot) { runtimes(s, "containerd://2.1.4") }, "Warning RuntimeVersion" + all + "; " + calm + " ~ upgrade to 2.2"},
		"an old CRI-O":          {func(s *Snapshot) { runtimes(s, "cri-o://1.33.1") }, "Warning RuntimeVersion" + all + "; " + calm + " ~ upgrade to 1.34"},
		"Docker":                {func(s *Snapshot) { runtimes(s, "docker://28.0.0") }, "Warning RuntimeVersion" + all + "; " + calm},
		"Windows": {func(s *Snapshot) {
			s.Nodes[0].Status.NodeInfo = corev1.NodeSystemInfo{OperatingSystem: "windows", ContainerRuntimeVersion: "containerd://1.7.0"}
		}, calm},
		"a static CPU manager": {func(s *Snapshot) { s.Preflight.CPUManagers["n1"] = "static" }, calm + "; Note CPUManager [n1]"},
		"a silent kubelet": {func(s *Snapshot) {
			delete(s.Preflight.CPUManagers, "n1")
			s.Preflight.KubeletErr = errors.New("no route")
		},
			calm + " ~ 1 of the kubelets did not tell their CPU manager's policy: no route"},
		"device plugins": {func(s *Snapshot) {
			advertise(s, "nvidia.com/gpu", "2")
			s.Nodes[3].Annotations = map[string]string{request.AnnotationHAMiNode: "[]"}
		}, calm + "; Note DevicePlugin [n0 n1 n2]; Note DevicePlugin [n3] ~ stowage node adopt NODE"},
		"a DRA driver":         {func(s *Snapshot) { offerByDRA(s, "n0") }, calm + "; Note DevicePlugin [n0]"},
		"CPU-Pooler":           {func(s *Snapshot) { advertise(s, "nokia.k8s.io/shared", "2000") }, calm + "; Note CPUPooler" + all},
		"an autoscaler":        {func(s *Snapshot) { s.Autoscalers = []Autoscaler{{"Karpenter", "a sign"}} }, calm + "; Note Autoscaler []"},
		"the GPU Operator":     {func(s *Snapshot) { gpuOperator(s, "true", "") }, calm + "; Note GPUOperator" + all},
		"a stuck Installation": {func(s *Snapshot) { installation(s, v1alpha1.InstallationBlocked) }, "Error Installation []; Error Installed []; Note Unchecked []"},
		"pods left behind":     {func(s *Snapshot) { s.Nodes[0].Labels[v1alpha1.LabelManageGPUs] = "true"; bind(s, "n0", aGrant) }, "Error Installed []; Note Unchecked []"},
	})
}

func TestAnyRunningPartCountsAsInstalledButTheOperator(t *testing.T) {
	full := deployed()
	for name, c := range map[string]struct {
		change func(*Snapshot)
		want   bool
	}{
		"nothing":      {func(*Snapshot) {}, false},
		"the operator": {func(s *Snapshot) { s.Deployments = full.Deployments[2:] }, false},
		"an old lease": {func(s *Snapshot) { s.SchedulerLease, s.Taken = full.SchedulerLease, s.Taken.AddDate(0, 0, 1) }, false},
		"a scheduler":  {func(s *Snapshot) { s.SchedulerLease = full.SchedulerLease }, true},
		"a policy":     {func(s *Snapshot) { s.NoPolicies = false }, true},
		"the webhook":  {func(s *Snapshot) { s.Webhooks = full.Webhooks }, true},
		"the agents":   {func(s *Snapshot) { s.DaemonSets = full.DaemonSets }, true},
	} {
		s := bare()
		if c.change(s); s.installed() != c.want {
			t.Errorf("%s: installed is not %t", name, c.want)
		}
	}
}

// A real API server does not proxy to a kubelet on loopback.
func TestAskingKubelets(t *testing.T) {
	mux := http.NewServeMux()
	for node, policy := range map[string]string{"n0": "static", "n1": "none", "n3": "none"} {
		mux.HandleFunc("GET /api/v1/nodes/"+node+"/proxy/configz", func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprintf(w, `{"kubeletconfig":{"cpuManagerPolicy":%q,"ofALaterRelease":1}}`, policy)
		})
	}
	server := httptest.NewServer(mux)
	defer server.Close()
	nodes := bare().Nodes
	nodes[3].Status.Conditions = nil // not worth waiting for
	got, err := askKubelets(t.Context(), corev1client.NewForConfigOrDie(&rest.Config{Host: server.URL}).RESTClient(), nodes)
	if diff := cmp.Diff(map[string]string{"n0": "static", "n1": "none"}, got); diff != "" || !strings.Contains(fmt.Sprint(err), "n2") {
		t.Error(err, diff)
	}
}
