package cpupool

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"stowage.dev/stowage/api/v1alpha1"
)

// Two sockets of three cores, with each way to number the threads.
var (
	split    = []v1alpha1.NUMACores{{NUMANode: 0, Cores: []string{"0,6", "1,7", "2,8"}}, {NUMANode: 1, Cores: []string{"3,9", "4,10", "5,11"}}}
	adjacent = []v1alpha1.NUMACores{{NUMANode: 0, Cores: []string{"0-1", "2-3", "4-5"}}, {NUMANode: 1, Cores: []string{"6-7", "8-9", "10-11"}}}
)

func TestResolve(t *testing.T) {
	type pools = []v1alpha1.CPUPool
	rest := v1alpha1.CPUPool{Name: "default", Type: v1alpha1.PoolDefault}
	listed := func(kind v1alpha1.CPUPoolType, cpus string) v1alpha1.CPUPool {
		return v1alpha1.CPUPool{Name: strings.ToLower(string(kind)), Type: kind, CPUs: cpus}
	}
	counted := func(kind v1alpha1.CPUPoolType, cores int32) v1alpha1.CPUPool {
		return v1alpha1.CPUPool{Name: strings.ToLower(string(kind)), Type: kind, Cores: cores}
	}
	allThreads := func(pool v1alpha1.CPUPool) v1alpha1.CPUPool { pool.SMT = v1alpha1.SMTAllThreads; return pool }
	const def, shared, exclusive = v1alpha1.PoolDefault, v1alpha1.PoolShared, v1alpha1.PoolExclusive

	for name, c := range map[string]struct {
		topology []v1alpha1.NUMACores
		pools    pools
		want     string
	}{
		"siblings are idled":         {split, pools{rest, listed(exclusive, "2,11")}, "default=0-1,3-4,6-7,9-10 exclusive=2,11"},
		"or used":                    {adjacent, pools{rest, allThreads(listed(exclusive, "2,11"))}, "default=0-1,4-9 exclusive=2-3,10-11"},
		"both siblings are one core": {adjacent, pools{listed(def, "0"), listed(exclusive, "2-5")}, "default=0 exclusive=2,4"},
		"counts are spread":          {split, pools{counted(exclusive, 3), counted(shared, 1), counted(def, 2)}, "exclusive=2,4-5 shared=1,7 default=0,3,6,9"},
		"on other hardware too":      {adjacent, pools{counted(exclusive, 2), rest}, "exclusive=4,10 default=0-3,6-9"},
		"a count avoids half cores":  {split, pools{listed(def, "5"), counted(exclusive, 5)}, "default=5 exclusive=0-4"},
		"others may share a core":    {adjacent, pools{listed(def, "0"), listed(shared, "1")}, "default=0 shared=1"},

		"an overlap":         {split, pools{listed(def, "0-2"), listed(shared, "2-3")}, "Overlap: pools default and shared both take CPU 2;"},
		"a sibling overlaps": {split, pools{listed(def, "0,8"), listed(exclusive, "2")}, "Overlap: pools default and exclusive both take CPU 8; remove it from one (its core has the threads 2,8"},
		"a missing CPU":      {split, pools{rest, listed(shared, "10-13")}, "MissingCPUs: pool shared lists the CPUs 12-13, and the node has only 0-11 online"},
		"too few cores":      {split, pools{listed(def, "0"), counted(exclusive, 6)}, "MissingCPUs: pool exclusive needs 6 whole cores, and the other pools leave 5 of the node's 6"},
		"nothing left":       {split, pools{rest, listed(exclusive, "0-5")}, "EmptyDefaultPool:"},
		"a backward range":   {split, pools{listed(def, "3-1")}, "Invalid: pool default:"},
		"no agent":           {nil, pools{rest}, "NoTopology: the node has not reported its CPUs"},
	} {
		t.Run(name, func(t *testing.T) {
			resolved, fault := resolve(c.pools, c.topology)
			var words []string
			for _, pool := range resolved {
				words = append(words, pool.Name+"="+pool.CPUs)
			}
			if fault != nil {
				if got := fault.Reason + ": " + fault.Message; !strings.HasPrefix(got, c.want) {
					t.Errorf("got  %s\nwant %s", got, c.want)
				}
			} else if got := strings.Join(words, " "); got != c.want {
				t.Errorf("got  %s\nwant %s", got, c.want)
			}
		})
	}
}

func TestAllocatableAdvice(t *testing.T) {
	for offered, want := range map[string]string{
		"32": "counted twice; set systemReserved.cpu (--system-reserved=cpu=24) to 24 plus", "8100m": "counted twice",
		"8": "", "6": "", "5": "stays unused",
	} {
		node := &corev1.Node{Status: corev1.NodeStatus{
			Capacity:    corev1.ResourceList{corev1.ResourceCPU: resource.MustParse("32")},
			Allocatable: corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(offered)},
		}}
		if got := allocatableAdvice(node, 8000); !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("with %s of a default pool of 8: got %q, want %q", offered, got, want)
		}
	}
}

func TestAMachineThatCannotExistHasNoTopology(t *testing.T) {
	for _, size := range [][3]int{{0, 4, 2}, {1, 4, 0}, {-1, -4, 2}, {2, 4096, 2}, {1 << 32, 1 << 30, 4}} {
		if got := RegularTopology(size[0], size[1], size[2]); got != nil {
			t.Errorf("%v has the topology %v", size, got)
		}
	}
}
