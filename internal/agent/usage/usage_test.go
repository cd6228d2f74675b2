package usage

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/agent/cards"
	"stowage.dev/stowage/internal/agent/plugin"
)

func id(digit string) string { return strings.Repeat(digit, 64) }

func TestProcessesAreChargedToTheirContainers(t *testing.T) {
	proc, tree := t.TempDir(), fstest.MapFS{}
	for pid, cgroup := range map[int]string{
		1: "0::/kubepods.slice/kubepods-pod1_2.slice/cri-containerd-" + id("a") + ".scope",
		2: "12:rdma:/\n11:cpuset:/kubepods/besteffort/pod1-2/" + id("a"),
		3: "0::/../../kubepods-pod1_2.slice/crio-" + id("a") + ".scope/" + id("b"), // named after another container
		4: "0::/system.slice/nvidia-persistenced.service",
		5: "0::/kubepods/pod3/" + id("c"),
	} {
		tree[fmt.Sprint(pid, "/cgroup")] = &fstest.MapFile{Data: []byte(cgroup + "\n")}
	}
	if err := os.CopyFS(proc, tree); err != nil {
		t.Fatal(err)
	}
	share := v1alpha1.ContainerGrant{GPUs: []v1alpha1.GPUGrant{{UUID: "GPU-0", Percent: 30, MemoryMiB: 4}}}
	containers := []plugin.Container{
		{ID: id("a"), Namespace: "ns", Pod: "busy", Name: "app", Grant: share},
		{ID: id("b"), Namespace: "ns", Pod: "idle", Name: "app", Grant: share},
		{ID: id("c"), Namespace: "ns", Pod: "exempt", Name: "app"},
		{ID: id("d"), Namespace: "ns", Pod: "plain", Name: "app"},
	}
	process := func(pid uint32, mib uint64, percent float64) cards.Process {
		return cards.Process{PID: pid, MemoryBytes: mib << 20, Percent: percent}
	}
	monitor := &Monitor{}
	overruns := monitor.Observe(Measure(proc, []cards.Card{
		{GPU: v1alpha1.GPU{UUID: "GPU-0"}, MeasuresCompute: true, Processes: []cards.Process{process(1, 1, 20), process(2, 3, 20), process(4, 9, 9), process(99, 9, 9)}},
		{GPU: v1alpha1.GPU{UUID: "GPU-1"}, Processes: []cards.Process{process(3, 2, 0), process(5, 8, 0)}},
	}, containers), time.Now())

	var got []string
	for _, o := range overruns {
		got = append(got, fmt.Sprintf("%s %s %s %d>%d", o.Pod, o.UUID, o.Resource, o.Used, o.Granted))
	}
	if diff := cmp.Diff([]string{"busy GPU-0 compute 40>30", "busy GPU-1 memory 2>0"}, got); diff != "" {
		t.Error(diff)
	}

	var want strings.Builder
	var names []string
	expect := func(name, help string, series ...string) {
		name = "stowage_container_gpu_" + name
		names = append(names, name)
		fmt.Fprintf(&want, "# HELP %s %s\n# TYPE %[1]s gauge\n", name, help)
		for _, one := range series {
			fields := strings.Fields(one)
			fmt.Fprintf(&want, "%s{container=\"app\",namespace=\"ns\",pod=%q%s,uuid=%q} %s\n", name, fields[0], strings.Join(fields[3:], ""), fields[1], fields[2])
		}
	}
	expect("memory_used_bytes", "Memory of a card that a container's processes hold.",
		"busy GPU-0 4194304", "busy GPU-1 2097152", "exempt GPU-1 8388608", "idle GPU-0 0")
	expect("memory_granted_bytes", "Memory of a card that a container was granted.", "busy GPU-0 4194304", "busy GPU-1 0", "idle GPU-0 4194304")
	expect("compute_used_ratio", "The part of a card's compute that a container's processes used lately.", "busy GPU-0 0.4", "idle GPU-0 0")
	expect("compute_granted_ratio", "The part of a card's compute that a container was granted.", "busy GPU-0 0.3", "busy GPU-1 0", "idle GPU-0 0.3")
	expect("overrun", "1 if a container has been over its grant for longer than --overrun-after.",
		`busy GPU-0 1 ,resource="compute"`, `busy GPU-0 0 ,resource="memory"`, `busy GPU-1 0 ,resource="compute"`, `busy GPU-1 1 ,resource="memory"`,
		`idle GPU-0 0 ,resource="compute"`, `idle GPU-0 0 ,resource="memory"`)
	if err := testutil.CollectAndCompare(monitor, strings.NewReader(want.String()), names...); err != nil {
		t.Error(err)
	}
}

func TestOnlyAnUnbrokenExcessIsReported(t *testing.T) {
	monitor, start := &Monitor{Patience: 2 * time.Minute}, time.Unix(0, 0)
	for minute, step := range []struct {
		container string
		usedMiB   uint64
		want      string
	}{
		{"first", 11, ""}, {"first", 11, ""}, {"first", 10, ""},
		{"first", 12, ""}, {"first", 13, ""}, {"first", 14, "14Mi since 3"}, {"first", 15, "14Mi since 3"},
		{"restarted", 15, ""}, {"restarted", 15, ""}, {"restarted", 16, "16Mi since 7"}, {"restarted", 1, ""},
	} {
		sample := Sample{ContainerID: step.container, HasGrant: true, Granted: Amount{MemoryBytes: 10 << 20}, Used: Amount{MemoryBytes: step.usedMiB << 20}}
		got := ""
		for _, o := range monitor.Observe([]Sample{sample}, start.Add(time.Duration(minute)*time.Minute)) {
			got += fmt.Sprintf("%dMi since %.0f", o.Used, o.Since.Sub(start).Minutes())
		}
		if got != step.want {
			t.Errorf("at minute %d: got %q, want %q", minute, got, step.want)
		}
	}
}

func TestAnUncappedShareCanOverrunOnlyItsMemory(t *testing.T) {
	for granted, want := range map[Amount]string{
		{MemoryBytes: 2 << 20}:              "[]",
		{MemoryBytes: 1 << 20}:              "[memory]",
		{MemoryBytes: 2 << 20, Percent: 10}: "[compute]",
		{}:                                  "[memory compute]", // another's card
	} {
		var got []v1alpha1.OverrunResource
		for _, o := range new(Monitor).Observe([]Sample{{HasGrant: true, Granted: granted, Used: Amount{2 << 20, 90}}}, time.Now()) {
			got = append(got, o.Resource)
		}
		if fmt.Sprint(got) != want {
			t.Errorf("granted %+v: got %v, want %s", granted, got, want)
		}
	}
}

// A container names the cgroups below its own, and must not get its processes charged to another that way.
func FuzzCgroup(f *testing.F) {
	f.Add("")
	f.Add(id("b"))
	f.Add("x\n0::/" + id("b"))
	f.Fuzz(func(t *testing.T, below string) {
		proc, own := t.TempDir(), &plugin.Container{Name: "own"}
		if err := os.CopyFS(proc, fstest.MapFS{"1/cgroup": {Data: []byte("0::/kubepods/pod1/" + id("a") + "/" + below)}}); err != nil {
			t.Fatal(err)
		}
		if got := containerOf(proc, 1, map[string]*plugin.Container{id("a"): own, id("b"): {Name: "other"}}); got != own {
			t.Errorf("the process is charged to %+v", got)
		}
	})
}
