package plugin

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/containerd/nri/pkg/api"
	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

type env = map[string]string

func cpusOnly(pools []v1alpha1.ResolvedPool) Node { return Node{Online: cpus("0-7"), Pools: pools} }

func withProcesses(p *api.PodSandbox, processes string) *api.PodSandbox {
	return annotated(p, request.AnnotationProcesses, `[{"container":"app","processes":[`+processes+`]}]`)
}

func mustRun(t testing.TB, s *state, p *api.PodSandbox, name string) {
	t.Helper()
	s.runPod(p)
	c := containerIn(p, name)
	if _, err := s.create(p, c, &Options{}); err != nil {
		t.Fatal(err)
	}
	s.started(c.Id)
}

func TestAdjustment(t *testing.T) {
	standard, cardsOnly := cpusOnly(pools("0-1", "2-3", "4-7")), nodeWith(nil)
	hidden := env{envVisibleDevices: "void"}
	inOperator := func(p *api.PodSandbox) *api.PodSandbox { p.Namespace = "gpu-operator"; return p }
	for name, test := range map[string]struct {
		node  Node
		other *api.PodSandbox
		pod   *api.PodSandbox
		spec  func(*api.Container)
		hami  bool
		want  outcome
	}{
		"a node that has not opted in": {
			node: bareNode(), pod: sandbox("p"), spec: func(c *api.Container) { c.Env = []string{envVisibleDevices + "=all"} },
			want: outcome{Env: env{envVisibleDevices: "all"}},
		},
		"no grant keeps its own quota": {
			node: standard, pod: sandbox("p"), spec: func(c *api.Container) { c.Linux = (&outcome{Quota: 20000}).linux() },
			want: outcome{CPUs: "0-1", Quota: 20000},
		},
		"exclusive cores lose their quota": {
			node: standard, pod: sandbox("p", core4), spec: func(c *api.Container) { c.Linux = (&outcome{Quota: 20000}).linux() },
			want: outcome{CPUs: "4", Quota: -1, Env: env{"EXCLUSIVE_CPUS": "4", "CPU_POOLS": "exclusive"}},
		},
		"aligned cores of two pools": {
			node: standard, pod: sandbox("p", `"exclusive":[{"pool":"radio","cpus":"4","held":"4"},{"pool":"gone","cpus":"5","held":"5"}],"numaNode":0`),
			want: outcome{CPUs: "4-5", Mems: "0", Quota: -1, Env: env{"EXCLUSIVE_CPUS": "4-5", "CPU_POOLS": "exclusive"}},
		},
		"shared time": {
			node: standard, pod: sandbox("p", misc500, `"numaNode":0`),
			want: outcome{CPUs: "2-3", Quota: 50000, Env: env{"SHARED_CPUS": "2-3", "CPU_POOLS": "shared"}},
		},
		"less shared time than Linux can meter": {
			node: standard, pod: sandbox("p", `"shared":{"pool":"misc","milliCPU":1}`),
			want: outcome{CPUs: "2-3", Quota: 1000, Env: env{"SHARED_CPUS": "2-3", "CPU_POOLS": "shared"}},
		},
		"both": {
			node: standard, pod: sandbox("p", core4, misc500),
			want: outcome{CPUs: "2-4", Quota: -1, Env: env{"EXCLUSIVE_CPUS": "4", "SHARED_CPUS": "2-3", "CPU_POOLS": "exclusive&shared"}},
		},
		"the user's CPU_POOLS stays, and no other": {
			node: standard, pod: sandbox("p", core4), spec: func(c *api.Container) { c.Env = []string{"CPU_POOLS=mine", "EXCLUSIVE_CPUS=0"} },
			want: outcome{CPUs: "4", Quota: -1, Env: env{"EXCLUSIVE_CPUS": "4", "CPU_POOLS": "mine"}},
		},
		"a shared pool that is gone": {
			node: cpusOnly(pools("0-3", "", "4-7")), pod: sandbox("p", misc500),
			want: outcome{CPUs: "0-3", Quota: 50000, Env: env{"SHARED_CPUS": "0-3", "CPU_POOLS": "shared"}},
		},
		"a held core and its idle sibling in the default pool": {
			node: cpusOnly(pools("0-6", "", "7")), other: sandbox("o", core4), pod: sandbox("p"), want: outcome{CPUs: "0-3,6"},
		},
		"a default pool that is all held": {
			node: cpusOnly(pools("4-5", "", "6-7")), other: sandbox("o", core4), pod: sandbox("p"), want: outcome{CPUs: "0-3,6-7"},
		},
		"a default pool that is partly offline": {
			node: Node{Online: cpus("0,2-7"), Pools: standard.Pools}, pod: sandbox("p"), want: outcome{CPUs: "0"},
		},
		"no grant, no card": {node: cardsOnly, pod: sandbox("p"), want: outcome{Env: hidden}},
		"an image that asks for all cards": {
			node: cardsOnly, pod: sandbox("p"), spec: func(c *api.Container) { c.Env = []string{envVisibleDevices + "=all"} }, want: outcome{Env: hidden},
		},
		"an image and a pod that both ask for cards": {
			node: cardsOnly, pod: sandbox("p"), spec: func(c *api.Container) { c.Env = []string{envVisibleDevices + "=all", envVisibleDevices + "=0"} },
			want: outcome{Env: env{envVisibleDevices: "void,by=stowage"}},
		},
		"requests by mount and by annotation": {
			node: cardsOnly, pod: sandbox("p"),
			spec: func(c *api.Container) {
				c.Mounts = []*api.Mount{bindMount("/dev/null", "/var/run//nvidia-container-devices/all", "ro"), bindMount("/data", "/data", "rw")}
				c.Annotations = env{"cdi.k8s.io/a": "x.io/nic=0, nvidia.com/gpu=all", "nvidia.cdi.k8s.io/b": "all", "cdi.k8s.io/nic": "x.io/nic=0"}
			},
			want: outcome{Env: hidden, Mounts: []string{"/data:/data:rw"}, Annotations: env{"cdi.k8s.io/nic": "x.io/nic=0"}},
		},
		"an exempt namespace": {
			node: cardsOnly, pod: inOperator(sandbox("p")), spec: func(c *api.Container) { c.Env = []string{envVisibleDevices + "=all"} },
			want: outcome{Env: env{envVisibleDevices: "all"}},
		},
		"a grant in an exempt namespace": {
			node: cardsOnly, pod: inOperator(sandbox("p", allOfA)), want: outcome{Env: hidden, Devices: []string{"stowage.dev/gpu=GPU-a"}},
		},
		"a share beside another": {
			node: cardsOnly, other: sandbox("o", `"gpus":[{"uuid":"GPU-a","percent":70,"memoryMiB":700}]`),
			pod:  annotated(sandbox("p", thirdOfA), v1alpha1.EnvAnnotation("app", v1alpha1.EnvGPUFraction), "0.3"),
			want: outcome{Env: env{envVisibleDevices: "void", "STOWAGE_GPU_FRACTION": "0.3"}, Devices: []string{"stowage.dev/gpu=GPU-a"}},
		},
		"hami-core leaves a whole card alone": {
			node: cardsOnly, hami: true, pod: sandbox("p", allOfA), want: outcome{Env: hidden, Devices: []string{"stowage.dev/gpu=GPU-a"}},
		},
		"hami-core limits cards in the node's order": {
			node: cardsOnly, hami: true, pod: sandbox("p", twoShares),
			want: outcome{
				Devices: []string{"stowage.dev/gpu=GPU-a", "stowage.dev/gpu=GPU-b"},
				Env: env{
					envVisibleDevices: "void", "CUDA_DEVICE_ORDER": "PCI_BUS_ID", "GPU_CORE_UTILIZATION_POLICY": "force",
					"CUDA_DEVICE_MEMORY_LIMIT_0": "250m", "CUDA_DEVICE_SM_LIMIT_0": "25",
					"CUDA_DEVICE_MEMORY_LIMIT_1": "500m", "CUDA_DEVICE_SM_LIMIT_1": "25",
					"CUDA_DEVICE_MEMORY_SHARED_CACHE": "/.stowage/vgpu.cache",
				},
				Mounts: []string{
					"/state/libvgpu.so:/.stowage/libvgpu.so:ro", "/state/records/cache-p%2Fapp:/.stowage/vgpu.cache:rw",
					"/state/ld.so.preload:/etc/ld.so.preload:ro", "/state/vgpulock:/tmp/vgpulock:rw",
				},
			},
		},
		"processes, by name and by alias": {
			node: standard,
			pod: withProcesses(sandbox("p", `"exclusive":[{"pool":"radio","cpus":"4-7","held":"4-7"}]`, misc500),
				`{"process":"/rx","args":["-v"],"pool":"radio","cpus":2},{"process":"/log","pool":"shared_caas","cpus":500},{"process":"/tx","pool":"exclusive_caas","cpus":1}`),
			want: outcome{
				CPUs: "2-7", Quota: -1, Env: env{"EXCLUSIVE_CPUS": "4-7", "SHARED_CPUS": "2-3", "CPU_POOLS": "exclusive&shared"},
				Args:   []string{"/.stowage/launch", `[{"path":"/rx","args":["-v"],"cpus":[4,5]},{"path":"/log","cpus":[2,3]},{"path":"/tx","cpus":[6]}]`},
				Mounts: []string{"/state/stowage-launch:/.stowage/launch:ro"},
			},
		},
		"processes whose alias has left the profile": {
			node: standard, pod: withProcesses(sandbox("p", core4), `{"process":"/rx","pool":"former","cpus":1}`),
			want: outcome{
				CPUs: "4", Quota: -1, Env: env{"EXCLUSIVE_CPUS": "4", "CPU_POOLS": "exclusive"},
				Args: []string{"/.stowage/launch", `[{"path":"/rx","cpus":[4]}]`}, Mounts: []string{"/state/stowage-launch:/.stowage/launch:ro"},
			},
		},
		"processes of a pod that is CPU-Pooler's": {
			node: bareNode(), pod: withProcesses(sandbox("p"), `{"process":"/rx","pool":"exclusive_radio","cpus":1}`),
		},
	} {
		t.Run(name, func(t *testing.T) {
			options := &Options{StateDir: "/state", ExemptNamespaces: []string{"gpu-operator"}}
			if test.hami {
				options.Isolation = isolationHAMiCore
			}
			s, spec := newState(test.node), containerIn(test.pod, "app")
			if test.other != nil {
				mustRun(t, s, test.other, "app")
			}
			if test.spec != nil {
				test.spec(spec)
			}
			created, err := s.create(test.pod, spec, options)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, apply(t, spec, created.adjustment), cmpopts.EquateEmpty()); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}

func TestRefusals(t *testing.T) {
	granted := func(annotation string) *api.PodSandbox {
		return annotated(sandbox("p"), v1alpha1.AnnotationGrant, annotation)
	}
	cores := func(list, held string) string {
		return fmt.Sprintf(`"exclusive":[{"pool":"radio","cpus":%q,"held":%q}]`, list, held)
	}
	siblings := func(part string) *api.PodSandbox {
		return granted(`{"v":1,"containers":{"app":{` + part + `},"first":{` + part + `}}}`)
	}
	for name, test := range map[string]struct {
		node    *Node
		other   *api.PodSandbox
		sibling bool
		pod     *api.PodSandbox
		device  string
		reason  reason
		says    string
	}{
		"not JSON":                 {pod: granted("{"), reason: reasonUnreadable, says: "unexpected end of JSON"},
		"empty":                    {pod: granted(""), reason: reasonUnreadable, says: "stowage.dev/grant"},
		"a later version":          {pod: granted(`{"v":2}`), reason: reasonUnreadable, says: "version 2"},
		"no CPUs":                  {pod: sandbox("p", cores("", "4")), reason: reasonUnreadable, says: `CPUs ""`},
		"a vast range":             {pod: sandbox("p", cores("4", "0-99999999999")), reason: reasonUnreadable, says: "0-99999999999"},
		"CPUs that are not held":   {pod: sandbox("p", cores("4-5", "4")), reason: reasonUnreadable, says: `holds "4"`},
		"no shared time":           {pod: sandbox("p", `"shared":{"pool":"misc"}`), reason: reasonUnreadable, says: "0 thousandths"},
		"a negative NUMA node":     {pod: sandbox("p", core4, `"numaNode":-1`), reason: reasonUnreadable, says: "NUMA node -1"},
		"a negative share":         {pod: sandbox("p", `"gpus":[{"uuid":"GPU-a","percent":-5}]`), reason: reasonUnreadable, says: "-5%"},
		"one card twice":           {pod: sandbox("p", `"gpus":[{"uuid":"GPU-a"},{"uuid":"GPU-a"}]`), reason: reasonUnreadable, says: "twice"},
		"cores without a profile":  {node: new(bareNode()), pod: sandbox("p", core4), reason: reasonNotManaged, says: "CPUProfile"},
		"time without a profile":   {node: new(bareNode()), pod: sandbox("p", misc500), reason: reasonNotManaged, says: "CPUProfile"},
		"a card without the label": {node: new(bareNode()), pod: sandbox("p", thirdOfA), reason: reasonNotManaged, says: "stowage.dev/manage-gpus=true"},
		"cards not known yet":      {node: &Node{ManagesCards: true}, pod: sandbox("p", thirdOfA), reason: reasonUnknownCard, says: "not known yet"},
		"an unknown card":          {pod: sandbox("p", `"gpus":[{"uuid":"GPU-z"}]`), reason: reasonUnknownCard, says: "GPU-z"},
		"a MIG card":               {pod: sandbox("p", `"gpus":[{"uuid":"GPU-mig"}]`), reason: reasonUnknownCard, says: "MIG mode"},
		"too much compute": {
			other: sandbox("o", `"gpus":[{"uuid":"GPU-a","percent":71,"memoryMiB":1}]`), pod: sandbox("p", thirdOfA), reason: reasonOverbooked, says: "hold 71% and 1Mi",
		},
		"too much memory": {
			other: sandbox("o", `"gpus":[{"uuid":"GPU-a","percent":1,"memoryMiB":701}]`), pod: sandbox("p", thirdOfA), reason: reasonOverbooked, says: "hold 1% and 701Mi",
		},
		"a running sibling's card":   {sibling: true, pod: siblings(allOfA), reason: reasonOverbooked, says: "hold 100%"},
		"a device plugin's card":     {pod: sandbox("p"), device: "k8s.device-plugin.nvidia.com/gpu=GPU-a", reason: reasonBypass, says: "device plugin"},
		"an offline CPU":             {pod: sandbox("p", cores("7-8", "7-8")), reason: reasonOfflineCPU, says: "CPUs 8,"},
		"another pod's idle sibling": {other: sandbox("o", core4), pod: sandbox("p", cores("5-6", "5-6")), reason: reasonOverlap, says: "CPUs 5, which pod team/o holds"},
		"a running sibling's core":   {sibling: true, pod: siblings(core4), reason: reasonOverlap, says: "container first"},
		"the last CPUs":              {other: sandbox("o", core4), pod: sandbox("p", cores("0-3,6-7", "0-3,6-7")), reason: reasonNoCPUs, says: "leave no CPU"},
		"more processes than CPUs": {
			pod:    withProcesses(sandbox("p", core4), `{"process":"/a","pool":"radio","cpus":1},{"process":"/b","pool":"radio","cpus":1}`),
			reason: reasonProcesses, says: "0 of the container's 1 are left",
		},
		"more shared time than the limit, by name and by alias": {
			pod:    withProcesses(sandbox("p", misc500), `{"process":"/a","pool":"misc","cpus":400},{"process":"/b","pool":"shared_caas","cpus":400}`),
			reason: reasonProcesses, says: "100 of the container's 500 are left",
		},
		"a pool whose name in the grant has become an alias": {
			pod:    withProcesses(sandbox("p", strings.Replace(core4, "radio", "exclusive_caas", 1)), `{"process":"/a","pool":"radio","cpus":2}`),
			reason: reasonProcesses, says: "1 of the container's 1 are left",
		},
		"a process in another pool": {pod: withProcesses(sandbox("p", core4), `{"process":"/a","pool":"misc","cpus":1}`), reason: reasonProcesses, says: `pool "misc"`},
		"unreadable processes":      {pod: withProcesses(sandbox("p", core4), `{`), reason: reasonProcesses, says: "cannot be read"},
	} {
		t.Run(name, func(t *testing.T) {
			s, spec := newState(managedNode()), containerIn(test.pod, "app")
			if test.node != nil {
				s.setNode(*test.node)
			}
			if test.other != nil {
				mustRun(t, s, test.other, "app")
			}
			if test.sibling {
				mustRun(t, s, test.pod, "first")
			}
			spec.CDIDevices = []*api.CDIDevice{{Name: "example.com/nic=0"}, {Name: test.device}}
			s.runPod(test.pod)
			_, err := s.create(test.pod, spec, &Options{})
			if refused, ok := errors.AsType[*refusal](err); !ok || refused.reason != test.reason || !strings.Contains(err.Error(), test.says) {
				t.Errorf("got %v, want a refusal for %s that says %q", err, test.reason, test.says)
			}
		})
	}
}

func TestAContainerTakesOverFromAnInitContainer(t *testing.T) {
	both := "{" + core4 + "," + allOfA + "}"
	p, s := annotated(sandbox("p"), v1alpha1.AnnotationGrant, `{"v":1,"containers":{"app":`+both+`,"init":`+both+`}}`), newState(managedNode())
	mustRun(t, s, p, "init")
	s.removeContainer("p/init")
	mustRun(t, s, p, "app")
}

func TestAContainerThatNeverStartedIsNotCountedTwice(t *testing.T) {
	s, p := newState(managedNode()), sandbox("p", thirdOfA)
	abandoned := containerIn(p, "app")
	abandoned.Id = "abandoned"
	if _, err := s.create(p, abandoned, &Options{}); err != nil {
		t.Fatal(err)
	}
	mustRun(t, s, p, "app")
	mustRun(t, s, sandbox("q", `"gpus":[{"uuid":"GPU-a","percent":70,"memoryMiB":700}]`), "app")
}

func TestTwoAcceptedPodsDoNotWaitForEachOther(t *testing.T) {
	s, first, second := newState(managedNode()), sandbox("first", core4), sandbox("second", core4)
	mustRun(t, s, first, "app")
	s.stopPod(first.Id)
	mustRun(t, s, second, "app")
	first.Id = "first-again"
	s.runPod(first)

	s.removeContainer("second/app")
	if _, err := s.create(first, containerIn(first, "app"), &Options{}); err == nil {
		t.Fatal("a pod took back its cores between the containers of their new holder")
	}
	s.removeContainer("first-again/app")
	mustRun(t, s, second, "app")
}

func TestMemoryNodes(t *testing.T) {
	node := managedNode()
	node.Memoryless, node.CPUless = cpus("1"), cpus("2-3")
	for parts, want := range map[string]string{
		`"numaNode":0`:             "0",
		`"numaNode":1`:             "",
		`"numaNode":0,` + thirdOfA: "0,2-3",
		`"numaNode":1,` + thirdOfA: "",
		thirdOfA:                   "",
	} {
		s := newState(node)
		mustRun(t, s, sandbox("p", core4, parts), "app")
		if got := s.containers["p/app"].has.mems; got != want {
			t.Errorf("%s: got %q, want %q", parts, got, want)
		}
	}
}
