package plugin

import (
	"errors"
	"testing"

	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/internal/launch"
)

// Whatever a pod's annotations say, its container is refused, or gets nothing that another holds or the node lacks.
func FuzzCreate(f *testing.F) {
	const receiver = `{"process":"/rx","pool":"exclusive_caas","cpus":1}`
	f.Add(core4, receiver)
	f.Add(core4+","+misc500, receiver+`,{"process":"log","pool":"misc","cpus":500}`)
	f.Add(core4, receiver+","+receiver)
	f.Add(twoShares+`,"numaNode":0`, "")
	f.Add(allOfA, "")
	f.Add(`"exclusive":[{"pool":"radio","cpus":"6","held":"6"}]`, "")
	f.Add(`"exclusive":[{"pool":"radio","cpus":"0-99999999999","held":"0-99999999999"}]`, "")
	f.Fuzz(func(t *testing.T, parts, processes string) {
		node := managedNode()
		s, free := newState(node), node.Online.Difference(cpus("6-7"))
		mustRun(t, s, sandbox("other", thirdOfA, `"exclusive":[{"pool":"radio","cpus":"6","held":"6-7"}]`), "app")
		p := sandbox("p", parts)
		if processes != "" {
			withProcesses(p, processes)
		}
		s.runPod(p)
		spec := containerIn(p, "app")
		created, err := s.create(p, spec, &Options{})
		if _, refused := errors.AsType[*refusal](err); refused {
			return
		} else if err != nil {
			t.Fatal(err)
		}

		got := apply(t, spec, created.adjustment)
		runsOn := cpus(got.CPUs)
		if runsOn.IsEmpty() || !runsOn.IsSubsetOf(free) {
			t.Errorf("it runs on CPUs %q", got.CPUs)
		}
		for _, gpu := range created.container.grant.GPUs {
			if gpu.UUID != "GPU-b" && (gpu.UUID != "GPU-a" || gpu.Percent > 70 || gpu.MemoryMiB > 700) {
				t.Errorf("it is given %+v", gpu)
			}
		}
		if !created.wrapped {
			return
		}
		plan, err := launch.Parse(got.Args[1])
		if err != nil {
			t.Fatal(err)
		}
		for _, process := range plan {
			if !cpuset.New(process.CPUs...).IsSubsetOf(runsOn) {
				t.Errorf("%+v is outside the container's CPUs %s", process, runsOn)
			}
		}
	})
}
