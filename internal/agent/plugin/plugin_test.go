package plugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/containerd/nri/pkg/adaptation"
	"github.com/containerd/nri/pkg/api"
	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/spf13/pflag"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
)

func wantError(t *testing.T, err error, says string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), says) {
		t.Fatalf("got %v, want an error that says %q", err, says)
	}
}

func (r *testRuntime) write(path, content string) {
	r.must(os.MkdirAll(filepath.Dir(path), 0o700))
	r.must(os.WriteFile(path, []byte(content), 0o600))
}

func (r *testRuntime) wantFile(path, content string) fs.FileMode {
	r.t.Helper()
	got, err := os.ReadFile(path)
	if err != nil || string(got) != content {
		r.t.Fatalf("%s has %q (%v), want %q", path, got, err, content)
	}
	info, err := os.Stat(path)
	r.must(err)
	return info.Mode().Perm()
}

func TestContainersFollowTheLayoutAndKeepOffHeldCores(t *testing.T) {
	for _, release := range []release{latest, withoutPushes} {
		t.Run(release.containerd, func(t *testing.T) {
			t.Parallel()
			r := newRuntime(t, release)
			plain := r.run(sandbox("plain"))
			agent := r.startAgent(managedNode())
			r.awaitCPUs(plain, "0-1")
			shared, pinned := r.run(sandbox("shared", misc500)), r.run(sandbox("pinned", core4))

			agent.SetNode(nodeWith(pools("0-4", "5-7", "")))
			r.awaitCPUs(plain, "0-3")
			r.awaitCPUs(shared, "6-7")
			if got := r.outcome(pinned).CPUs; got != "4" {
				t.Errorf("the exclusive container moved to %s", got)
			}

			r.removePod(pinned)
			r.awaitCPUs(plain, "0-4")
			r.awaitCPUs(shared, "5-7")

			// A stale move may be in flight, which refuses one attempt.
			next := sandbox("next", core4)
			r.runPod(next)
			r.await("the next pod to start", func() bool { return r.try(next) == nil })
			if plain, shared := r.outcome(plain).CPUs, r.outcome(shared).CPUs; plain != "0-3" || shared != "6-7" {
				t.Errorf("an exclusive container started while others were on %s and %s", plain, shared)
			}
			agent.stop()
			if release != latest && r.unasked > 0 {
				t.Errorf("%d updates were pushed to a runtime that they can deadlock", r.unasked)
			}
		})
	}
}

func TestAContainerThatStartsLateCatchesUp(t *testing.T) {
	r := newRuntime(t, latest)
	agent, early, late := r.startAgent(managedNode()), r.run(sandbox("early")), sandbox("late")
	spec := containerIn(late, "app")
	r.must(r.create(late, spec))
	agent.SetNode(nodeWith(pools("0-3", "", "4-7")))
	r.awaitCPUs(early, "0-3")
	r.must(r.startContainer(late, spec))
	r.awaitCPUs(late, "0-3")
}

func TestPoolsGoAwayWhileTheAgentIsDown(t *testing.T) {
	r := newRuntime(t, latest)
	before := r.run(sandbox("before"))
	agent := r.startAgent(managedNode())
	after, pinned := r.run(sandbox("after")), r.run(sandbox("pinned", core4))
	r.awaitCPUs(before, "0-1")
	agent.stop()

	r.startAgent(bareNode())
	r.awaitCPUs(before, "0-3,6-7")
	r.awaitCPUs(after, "0-3,6-7")

	r.stop(pinned)
	r.await("the exclusive container to restart on the core that is still its own", func() bool { return r.try(pinned) == nil })

	r.removePod(pinned)
	r.awaitCPUs(before, "0-7")
	r.awaitCPUs(after, "0-7")
	r.await("the records to go", func() bool {
		left, err := os.ReadDir(filepath.Join(r.options.StateDir, recordsDir))
		return err == nil && len(left) == 0
	})
}

func TestANodeThatNeverOptedInIsNotTouched(t *testing.T) {
	r := newRuntime(t, latest)
	r.run(annotated(sandbox("stray", core4), v1alpha1.AnnotationRequiredPlugins, "[]"))
	static := r.run(sandbox("static"))
	r.resize(static, (&outcome{CPUs: "6"}).linux().Resources)

	agent := r.startAgent(bareNode())
	plain := r.run(sandbox("plain"))
	if got := r.resize(static, (&outcome{CPUs: "7"}).linux().Resources).Cpu.Cpus; got != "7" {
		t.Errorf("the kubelet's cpuset became %q", got)
	}
	if pending, _ := agent.current.misplaced(); len(pending) > 0 {
		t.Errorf("it means to move %v", pending)
	}
	agent.stop()
	if got := r.outcome(plain); r.updates > 0 || got.CPUs != "" || len(got.Env) > 0 {
		t.Errorf("%d updates, and a container runs as %+v", r.updates, got)
	}
	if _, err := os.Stat(r.options.StateDir); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the state directory was made (%v)", err)
	}
}

func TestRefusalsReachTheRuntimeAndPass(t *testing.T) {
	r := newRuntime(t, latest)
	agent := r.startAgent(managedNode())
	first, second := r.run(sandbox("first", core4, thirdOfA)), sandbox("second", core4)
	r.runPod(second)
	r.stop(first) // its core stays its own between containers
	wantError(t, r.try(second), "stowage refuses the container (Overlap): its pod is granted CPUs 4-5, which pod team/first holds")
	r.must(r.try(first))
	if got := testutil.ToFloat64(agent.metrics.refusals.WithLabelValues("Overlap")); got != 1 {
		t.Errorf("%v refusals were counted", got)
	}
	want := []Container{{ID: "first/app", Namespace: "team", Pod: "first", PodUID: "uid-first", Name: "app", Grant: v1alpha1.ContainerGrant{
		GPUs:      []v1alpha1.GPUGrant{{UUID: "GPU-a", Percent: 30, MemoryMiB: 300}},
		Exclusive: []v1alpha1.ExclusiveGrant{{Pool: "radio", CPUs: "4", Held: "4-5"}},
	}}}
	if diff := cmp.Diff(want, agent.Containers()); diff != "" {
		t.Errorf("containers (-want +got):\n%s", diff)
	}
	r.removePod(first)
	r.must(r.try(second))
}

func TestACreationThatFailsLaterHoldsNoCard(t *testing.T) {
	r := newRuntime(t, latest)
	r.startAgent(managedNode())
	first, second := sandbox("first", allOfA), sandbox("second", allOfA)
	r.must(r.create(first, containerIn(first, "app")))
	wantError(t, r.try(second), "Overbooked")
	r.stop(first)
	r.must(r.try(second))
}

func TestCoresThatAnotherCannotLeaveAreRefused(t *testing.T) {
	r := newRuntime(t, latest)
	agent, plain := r.startAgent(nodeWith(pools("0-7", "", ""))), r.run(sandbox("plain"))
	setImmovable := func(id string) { r.must(r.call(func(context.Context) error { r.immovable = id; return nil })) }
	setImmovable("plain/app")
	pinned := sandbox("pinned", core4)
	spec := containerIn(pinned, "app")
	r.must(r.create(pinned, spec))
	r.await("the move to fail", func() bool { return testutil.ToFloat64(agent.metrics.failedMoves) > 0 })
	wantError(t, r.startContainer(pinned, spec), "container app of pod team/plain cannot be moved off its CPUs")
	wantError(t, r.try(pinned), "device or resource busy")

	r.runPod(pinned)
	setImmovable("")
	r.awaitCPUs(plain, "0-3,6-7")
	r.await("the container to start", func() bool { return r.try(pinned) == nil })
}

// NRI fails the one creation that finds the agent gone, whoever's it is; the kubelet's next attempt is the test.
func TestFailsClosedForGrantsOnly(t *testing.T) {
	for name, fault := range map[string]func(*testRuntime, testAgent, *api.PodSandbox) error{
		"down": func(r *testRuntime, agent testAgent, p *api.PodSandbox) error {
			agent.stop()
			return r.try(p)
		},
		"slow": func(r *testRuntime, agent testAgent, p *api.PodSandbox) error {
			adaptation.SetPluginRequestTimeout(20 * time.Millisecond)
			defer adaptation.SetPluginRequestTimeout(adaptation.DefaultPluginRequestTimeout)
			agent.mu.Lock()
			defer agent.mu.Unlock()
			defer agent.kill()
			return r.try(p)
		},
		"crashed in the call": func(r *testRuntime, agent testAgent, p *api.PodSandbox) error {
			agent.mu.Lock()
			defer agent.mu.Unlock()
			go func() { <-r.creating; agent.kill() }()
			return r.try(p)
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRuntime(t, latest)
			agent, granted, plain := r.startAgent(managedNode()), sandbox("granted", core4), sandbox("plain")
			r.runPod(granted)
			r.runPod(plain)
			wantError(t, fault(r, agent, granted), "stowage")
			agent.stop()
			wantError(t, r.try(granted), `required plugin "stowage" not present`)
			r.must(r.try(plain))

			r.startAgent(managedNode())
			r.awaitCPUs(plain, "0-1")
			r.must(r.try(granted))
		})
	}
}

func TestRepairsAGrantThatStartedWithoutTheAgent(t *testing.T) {
	r := newRuntime(t, latest)
	open := r.run(annotated(sandbox("open", core4, `"numaNode":1`), v1alpha1.AnnotationRequiredPlugins, "[]"))
	r.resize(open, (&outcome{Quota: 5000}).linux().Resources)
	r.startAgent(managedNode())
	if got := r.outcome(open); got.CPUs != "4" || got.Mems != "1" || got.Quota != -1 {
		t.Errorf("it runs as %+v", got)
	}
}

func TestReconnectsToARestartedRuntime(t *testing.T) {
	r := newRuntime(t, latest)
	agent := r.startAgent(managedNode())
	plain, old := r.run(sandbox("plain")), r.run(sandbox("old", core4))
	r.nri.Stop()
	r.must(r.hangUp())
	r.awaitConnected(agent, false)
	if agent.Status().Err == nil {
		t.Error("the status gives no cause")
	}

	agent.SetNode(nodeWith(pools("0-7", "", "")))
	r.start()
	r.awaitConnected(agent, true)
	if got, want := agent.Status(), (Status{Connected: true, Runtime: "containerd", RuntimeVersion: "v2.4.2", CanValidate: true}); got != want {
		t.Errorf("the status is %+v", got)
	}
	r.awaitCPUs(plain, "0-3,6-7")

	r.stop(old) // and containerd says nothing of its sandbox
	r.awaitCPUs(plain, "0-7")
	next := sandbox("next", core4)
	r.runPod(next)
	r.await("the next pod to start", func() bool { return r.try(next) == nil })
}

func TestResizeKeepsTheGrant(t *testing.T) {
	for name, cgroup := range map[string]struct{ file, limited, lifted string }{
		"cgroup v2": {"kubepods/pod1/cpu.max", "20000 100000\n", "max"},
		"cgroup v1": {"cpu/kubepods/pod1/cpu.cfs_quota_us", "20000\n", "-1"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRuntime(t, latest)
			r.startAgent(managedNode())
			pinned := sandbox("pinned", core4)
			pinned.Linux = &api.LinuxPodSandbox{CgroupParent: "/kubepods/pod1"}
			limited := containerIn(pinned, "app")
			limited.Linux = (&outcome{Quota: 20000}).linux()
			wantError(t, r.create(pinned, limited), "the pod's quota cannot be lifted")

			r.run(pinned)
			file := filepath.Join(r.options.CgroupRoot, cgroup.file)
			r.write(file, cgroup.limited)
			for p, want := range map[*api.PodSandbox]int64{pinned: -1, r.run(sandbox("shared", misc500)): 50000, r.run(sandbox("plain")): 20000} {
				applied := r.resize(p, &api.LinuxResources{Cpu: &api.LinuxCPU{Quota: api.Int64(int64(20000))}, Memory: &api.LinuxMemory{Limit: api.Int64(int64(1 << 30))}})
				if applied.Cpu.Quota.Value != want || applied.Memory.Limit.Value != 1<<30 {
					t.Errorf("pod %s is resized to %v, want a quota of %d and the memory that was asked for", p.Name, applied, want)
				}
			}
			r.wantFile(file, cgroup.lifted)

			r.write(file, cgroup.limited)
			r.must(r.nri.PostUpdatePodSandbox(t.Context(), &api.PostUpdatePodSandboxRequest{Pod: pinned}))
			r.wantFile(file, cgroup.lifted)

			if got := r.resize(pinned, (&outcome{CPUs: "0-7"}).linux().Resources).Cpu.Cpus; got != "4" {
				t.Errorf("the kubelet moved an exclusive container to %s", got)
			}
		})
	}
}

func TestHAMiFiles(t *testing.T) {
	r := newRuntime(t, latest)
	r.options.Isolation, r.options.HAMiLibrary = isolationHAMiCore, filepath.Join(t.TempDir(), "lib.so")
	agent := r.startAgent(managedNode())
	wantError(t, r.try(sandbox("early", thirdOfA)), "--hami-library")

	r.write(r.options.HAMiLibrary, "library")
	kept, ended, missed := r.run(sandbox("kept", thirdOfA)), r.run(sandbox("ended", thirdOfA)), r.run(sandbox("missed", thirdOfA))
	source := func(p *api.PodSandbox, destination string) string {
		for _, mount := range r.outcome(p).Mounts {
			if path, _, found := strings.Cut(mount, ":"+destination+":"); found {
				return path
			}
		}
		t.Fatalf("nothing is mounted at %s", destination)
		return ""
	}
	const cache = "/.stowage/vgpu.cache"
	r.wantFile(source(kept, "/etc/ld.so.preload"), "/.stowage/libvgpu.so\n")
	r.wantFile(source(kept, "/.stowage/libvgpu.so"), "library")
	if info, err := os.Stat(source(kept, "/tmp/vgpulock")); err != nil || info.Mode() != fs.ModeDir|0o777 {
		t.Errorf("the lock directory is %v (%v)", info, err)
	}
	r.write(source(kept, cache), "in use")
	gone := []string{source(ended, cache), source(missed, cache)}

	r.stop(ended)
	agent.stop()
	r.stop(missed)
	r.startAgent(managedNode())
	for _, path := range gone {
		if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("%s is left (%v)", path, err)
		}
	}
	if mode := r.wantFile(source(kept, cache), "in use"); mode != 0o666 {
		t.Errorf("the cache has mode %v, and a container may run as anyone", mode)
	}
}

func TestLauncherIsInstalledForAWrappedContainer(t *testing.T) {
	wrapped := withProcesses(sandbox("p", core4), `{"process":"/rx","pool":"radio","cpus":1}`)
	r := newRuntime(t, latest)
	r.startAgent(managedNode())
	wantError(t, r.try(wrapped), "--launcher")
	r.write(r.options.Launcher, "binary")
	r.must(r.try(wrapped))
	if mode := r.wantFile(filepath.Join(r.options.StateDir, "stowage-launch"), "binary"); mode != 0o755 {
		t.Errorf("the launcher has mode %v", mode)
	}

	old := newRuntime(t, release{containerd: "2.1.3"})
	old.startAgent(managedNode())
	wantError(t, old.try(wrapped), "containerd 2.2 or later")
}

func TestOptions(t *testing.T) {
	for args, says := range map[string]string{
		"": "",
		"--isolation=hami-core --hami-library=options.go --launcher=options.go --exempt-namespaces=": "",
		"--isolation=mps":                           "use none or hami-core",
		"--isolation=hami-core":                     "needs --hami-library",
		"--hami-library=options.go":                 "has no effect",
		"--isolation=hami-core --hami-library=.":    "not a file",
		"--launcher=missing":                        "no such file",
		"--state-dir=state":                         "absolute",
		"--nri-socket=":                             "is empty",
		"--exempt-namespaces=gpu-operator,monitor*": `"monitor*"`,
	} {
		t.Run(args, func(t *testing.T) {
			var options Options
			flags := pflag.NewFlagSet("", pflag.ContinueOnError)
			options.AddFlags(flags)
			if err := flags.Parse(strings.Fields(args)); err != nil {
				t.Fatal(err)
			}
			if err := options.Validate(); says != "" {
				wantError(t, err, says)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}

// BenchmarkCreateContainer times what NRI and the plugin add to the creation of
// a container with a core and a share, on a node of 256 CPUs with 250 pods.
func BenchmarkCreateContainer(b *testing.B) {
	r, node := newRuntime(b, latest), nodeWith(pools("0-127", "128-159", "160-255"))
	node.Online = cpus("0-255")
	r.startAgent(node)
	for i := range 250 {
		var parts []string
		switch {
		case i < 50:
			parts = append(parts, fmt.Sprintf(`"exclusive":[{"pool":"radio","cpus":%[1]q,"held":%[1]q}]`, cpuset.New(160+i)))
		case i < 100:
			parts = append(parts, misc500)
		}
		r.run(sandbox(fmt.Sprint(i), parts...))
	}
	p := sandbox("timed", `"exclusive":[{"pool":"radio","cpus":"255","held":"255"}]`, thirdOfA)
	r.runPod(p)
	var times []time.Duration
	for b.Loop() {
		start := time.Now()
		r.must(r.create(p, containerIn(p, "app")))
		times = append(times, time.Since(start))
		b.StopTimer()
		r.stop(p)
		b.StartTimer()
	}
	slices.Sort(times)
	b.ReportMetric(float64(times[len(times)/2].Microseconds())/1000, "median-ms")
}
