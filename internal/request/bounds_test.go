package request

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/cpuset"

	"stowage.dev/stowage/api/v1alpha1"
)

func TestADemandHasLimits(t *testing.T) {
	containers := func(limits string) func(int) *corev1.Pod {
		return func(n int) *corev1.Pod {
			pod := limiting(t, limits)
			pod.Spec.Containers = slices.Repeat(pod.Spec.Containers, n)
			return pod
		}
	}
	pools := func(n int) *corev1.Pod {
		var limits strings.Builder
		for i := range n {
			fmt.Fprintf(&limits, "cores.stowage.dev/p%02d: 1, ", i)
		}
		return limiting(t, limits.String())
	}
	annotated := func(key string) func(int) *corev1.Pod {
		return func(n int) *corev1.Pod {
			pod := limiting(t, "s/gpu: 1")
			pod.Annotations = map[string]string{key: strings.Repeat("a", n)}
			return pod
		}
	}
	for want, c := range map[string]struct {
		pod  func(int) *corev1.Pod
		most int
	}{
		"stowage.dev/gpu-percent is one too many: at most 256": {containers("cpu: 1, s/gpu-percent: 1"), 256},
		"cores.stowage.dev/a is one too many: at most 256":     {containers("cores.stowage.dev/a: 1"), 256},
		"p64 is one too many":                                  {pools, 64},
		"stowage.dev/gpu-models is over 1 KiB":                 {annotated(v1alpha1.AnnotationGPUModels), 1 << 10},
		"/use-gputype is over 1 KiB":                           {annotated(hamiUseType), 1 << 10},
		"/nouse-gputype is over 1 KiB":                         {annotated(hamiNoUseType), 1 << 10},
		"/use-gpuuuid is over 32 KiB":                          {annotated(hamiUseUUID), 32 << 10},
		"/nouse-gpuuuid is over 32 KiB":                        {annotated(hamiNoUseUUID), 32 << 10},
	} {
		if _, err := Demand(c.pod(c.most)); err != nil {
			t.Errorf("at the limit: %v", err)
		}
		if _, err := Demand(c.pod(c.most + 1)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAGrantHasLimits(t *testing.T) {
	times := func(n int, item string) string { return "[" + strings.Repeat(item+",", n-1) + item + "]" }
	var many []string
	for i := range 5000 {
		many = append(many, fmt.Sprintf(`"c%d":{"exclusive":[{"cpus":"0","held":"0-9999"}]}`, i))
	}
	for given, want := range map[string]string{
		strings.Join(many, ","):                                                   "more than 65536 CPUs",
		`"app":{"gpus":` + times(129, `{"uuid":"a"}`) + `}`:                       "has 129 cards",
		`"app":{"gpus":` + times(2, `{"uuid":"a"}`) + `}`:                         `has card "a" twice`,
		`"app":{"exclusive":` + times(5000, `{"cpus":"0","held":"0-9999"}`) + `}`: `holds "0-9999"`,
		`"app":{"exclusive":[{"cpus":"0","held":"0-2000000000"}]}`:                `holds "0-2000000000"`,
	} {
		if _, err := Grant(granted(t, `{"v":1,"containers":{`+given+`}}`)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

// A list is read if the schemas' pattern and Kubernetes both take it, and as Kubernetes reads it.
func FuzzParseCPUs(f *testing.F) {
	for _, seed := range []string{"4-7,10", "9,0-3,2-5,4", "0-9999,0-9999", "0-2000000000", "7-4", "+1", "1-2-3", "1,", "00001", ""} {
		f.Add(seed)
	}
	pattern := regexp.MustCompile(`^[0-9]{1,4}(-[0-9]{1,4})?(,[0-9]{1,4}(-[0-9]{1,4})?)*$`)
	f.Fuzz(func(t *testing.T, list string) {
		want, valid := cpuset.New(), pattern.MatchString(list)
		if valid {
			var err error
			want, err = cpuset.Parse(list)
			valid = err == nil
		}
		if got, err := ParseCPUs(list); (err == nil) != valid || !got.Equals(want) {
			t.Errorf("got %v and %v, want %v", got, err, want)
		}
	})
}

// Processes that pass have a program, stay within the container's limits, and read the same once written again.
func FuzzProcesses(f *testing.F) {
	f.Add(`[{"container":"app","processes":[{"process":"/bin/rx","args":["-v"],"pool":"radio","cpus":4},{"process":"log","pool":"misc","cpus":500}]}]`)
	f.Add(`[{"container":"app","processes":[{"process":"a","pool":"radio","cpus":9223372036854775807}]},null]`)
	pod := limiting(f, "cores.stowage.dev/radio: 2, millicpu.stowage.dev/misc: 500")
	f.Fuzz(func(t *testing.T, annotation string) {
		pod.Annotations = map[string]string{AnnotationProcesses: annotation}
		if err := CheckProcesses(pod, nil); err != nil {
			if _, typed := errors.AsType[*Error](err); !typed {
				t.Errorf("%v is no *Error", err)
			}
			return
		}
		listed, _ := Processes(pod.Annotations)
		taken := map[string]int64{}
		for _, process := range listed["app"] {
			if taken[process.Pool] += process.CPUs; process.Path == "" || process.CPUs < 1 {
				t.Errorf("%+v passes", process)
			}
		}
		if taken["radio"] > 4 || taken["misc"] != 500 || len(listed) != 1 {
			t.Errorf("%+v passes", listed)
		}
		written, _ := json.Marshal(listed["app"])
		again, err := Processes(map[string]string{AnnotationProcesses: `[{"container":"app","processes":` + string(written) + `}]`})
		if diff := cmp.Diff(listed, again); err != nil || diff != "" {
			t.Errorf("%v (-first +again):\n%s", err, diff)
		}
	})
}
