package topology

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
)

// machine has a NUMA node for each socket.
type machine struct {
	sockets, cores, threads int
	// adjacent numbers a core's threads one after another, not all first threads first.
	adjacent bool
	offline  cpuset.CPUSet
	noNUMA   bool
	// files replace or add to what is generated.
	files map[string]string
}

func (m machine) sysfs(t *testing.T) string {
	tree := fstest.MapFS{}
	write := func(content any, format string, args ...any) {
		tree["devices/system/"+fmt.Sprintf(format, args...)] = &fstest.MapFile{Data: fmt.Appendln(nil, content)}
	}
	all := cpuset.New()
	for socket := range m.sockets {
		node := cpuset.New()
		for core := socket * m.cores; core < (socket+1)*m.cores; core++ {
			siblings := cpuset.New()
			for thread := range m.threads {
				id := thread*m.sockets*m.cores + core
				if m.adjacent {
					id = core*m.threads + thread
				}
				siblings = siblings.Union(cpuset.New(id))
			}
			for _, id := range siblings.Difference(m.offline).List() { // an offline CPU has no topology
				write(siblings.Difference(m.offline), "cpu/cpu%d/topology/thread_siblings_list", id)
			}
			node = node.Union(siblings)
		}
		if all = all.Union(node); !m.noNUMA {
			write(node, "node/node%d/cpulist", socket)
			write(socket, "node/online")
		}
	}
	write(all.Difference(m.offline), "cpu/online")
	for path, content := range m.files {
		write(content, "%s", path)
	}
	root := t.TempDir()
	if err := os.CopyFS(root, tree); err != nil {
		t.Fatal(err)
	}
	return root
}

func node(id int32, cores ...string) v1alpha1.NUMACores {
	return v1alpha1.NUMACores{NUMANode: id, Cores: cores}
}

func TestRead(t *testing.T) {
	type nodes = []v1alpha1.NUMACores
	for name, c := range map[string]struct {
		machine machine
		online  string
		want    nodes
	}{
		"split siblings":    {machine{sockets: 2, cores: 2, threads: 2}, "0-7", nodes{node(0, "0,4", "1,5"), node(1, "2,6", "3,7")}},
		"adjacent siblings": {machine{sockets: 2, cores: 2, threads: 2, adjacent: true}, "0-7", nodes{node(0, "0-1", "2-3"), node(1, "4-5", "6-7")}},
		"four threads":      {machine{sockets: 1, cores: 2, threads: 4, adjacent: true}, "0-7", nodes{node(0, "0-3", "4-7")}},
		"no SMT":            {machine{sockets: 2, cores: 2, threads: 1}, "0-3", nodes{node(0, "0", "1"), node(1, "2", "3")}},
		"no NUMA directory": {machine{sockets: 2, cores: 1, threads: 2, noNUMA: true}, "0-3", nodes{node(0, "0,2", "1,3")}},
		"a thread and a core offline": {
			machine{sockets: 2, cores: 2, threads: 2, offline: cpuset.New(1, 2, 6)}, "0,3-5,7", nodes{node(0, "0,4", "5"), node(1, "3,7")}},
		"a socket offline": {machine{sockets: 2, cores: 1, threads: 2, offline: cpuset.New(0, 2)}, "1,3", nodes{node(1, "1,3")}},
		"a node with only memory": {
			machine{sockets: 1, cores: 1, threads: 1, files: map[string]string{"node/node1/cpulist": ""}}, "0", nodes{node(0, "0")}},
		"node 10 comes after node 2": {
			machine{sockets: 1, cores: 2, threads: 1, noNUMA: true, files: map[string]string{"node/node10/cpulist": "0", "node/node2/cpulist": "1"}},
			"0-1", nodes{node(2, "1"), node(10, "0")}},
		"siblings that disagree": {
			machine{sockets: 1, cores: 3, threads: 1, files: map[string]string{"cpu/cpu1/topology/thread_siblings_list": "0-2,9"}},
			"0-2", nodes{node(0, "0", "1-2")}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Read(c.machine.sysfs(t))
			if diff := cmp.Diff(c.want, got.Nodes); err != nil || diff != "" || got.Online.String() != c.online {
				t.Errorf("online %s, error %v, nodes (-want +got):\n%s", got.Online, err, diff)
			}
		})
	}
}

func TestNodesThatLackMemoryOrCPUs(t *testing.T) {
	got, err := Read(machine{sockets: 2, cores: 1, threads: 1, files: map[string]string{"node/has_cpu": "0-1", "node/has_memory": "0,2-3"}}.sysfs(t))
	if err != nil || got.Memoryless.String() != "1" || got.CPUless.String() != "2-3" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAFaultNamesItsFile(t *testing.T) {
	for content, file := range map[string]string{"": "cpu/online", "all": "cpu/online", "0-99999999999": "cpu/online", "0-1": "cpu/cpu1/topology/thread_siblings_list"} {
		root := machine{sockets: 1, cores: 1, threads: 1, files: map[string]string{"cpu/online": content}}.sysfs(t)
		if _, err := Read(root); !strings.Contains(fmt.Sprint(err), filepath.Join(root, "devices/system", file)) {
			t.Errorf("with %q online: %v", content, err)
		}
	}
}

func TestThisMachine(t *testing.T) {
	if got, err := Read("/sys"); err != nil || got.Online.Size() < runtime.NumCPU() || len(got.Nodes) == 0 {
		t.Errorf("got %v, %v", got, err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("0-3", "0,2", "1,3", "0-1")
	f.Add("0,2-3", "", "0-9", "1-2,7")
	f.Add("0-3", "0-3", "0-3", "0-99999999999")
	f.Add("3-0", "0", "1", "0")
	f.Fuzz(func(t *testing.T, online, first, second, siblings string) {
		got, err := Read(machine{sockets: 2, cores: 1, threads: 2, files: map[string]string{
			"cpu/online": online, "node/node0/cpulist": first, "node/node1/cpulist": second, "cpu/cpu0/topology/thread_siblings_list": siblings,
		}}.sysfs(t))
		if err != nil {
			return
		}
		// This is how the scheduler reads the result. It refuses a CPU that is in two cores.
		cores, err := request.Cores(got.Nodes)
		var inCores []int
		for _, core := range cores {
			inCores = append(inCores, core.Threads...)
		}
		if err != nil || !cpuset.New(inCores...).Equals(got.Online) {
			t.Errorf("the cores %v do not divide the CPUs %s: %v", got.Nodes, got.Online, err)
		}
	})
}
