package autoscaler

import (
	"io"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/spf13/pflag"

	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/cloud"
)

func parse(line string) (*options, error) {
	o, flags := &options{}, pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	o.addFlags(flags)
	if err := flags.Parse(strings.Fields(line)); err != nil {
		return nil, err
	}
	return o, o.complete()
}

func TestTheCommandLineOfClusterAutoscalerIsTaken(t *testing.T) {
	o, err := parse(`--alsologtostderr --v=0 --cloud-provider=magnum --cluster-name=prod --cloud-config=/config/cloud-config
		--nodes=1:10:default-worker --nodes=0:4:gpu:a --expander=least-waste --balance-similar-node-groups
		--cores-total=0:512 --memory-total=8:4096 --gpu-total=nvidia-tesla-t4:0:16 --gpu-total=A100:2:8 --max-nodes-total=40
		--scale-down-unneeded-time=5m --scale-down-delay-after-add=1h --max-graceful-termination-sec=30 --expendable-pods-priority-cutoff=-1`)
	if err != nil {
		t.Fatal(err)
	}
	defaults, _ := parse("--cluster-name=prod --nodes=0:1:a")
	want := defaults.Config
	want.Selection.Named = []step.NamedGroup{{Name: "default-worker", Min: 1, Max: 10}, {Name: "gpu:a", Max: 4}}
	want.Limits = cloud.Limits{
		Cores: &cloud.Range{Max: 512}, MemoryGiB: &cloud.Range{Min: 8, Max: 4096}, MaxNodes: 40,
		GPUs: []cloud.GPULimit{{Model: "t4", Range: cloud.Range{Max: 16}}, {Model: "A100", Range: cloud.Range{Min: 2, Max: 8}}},
	}
	want.Timers.Unneeded, want.Timers.AfterAdd, want.Termination, want.Rules.ExpendableBelow = 5*time.Minute, time.Hour, 30*time.Second, -1
	if diff := cmp.Diff(want, o.Config); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestABadValueIsRefusedWithItsCause(t *testing.T) {
	const good = "--cluster-name=prod --nodes=0:1:a "
	for line, want := range map[string]string{
		"--nodes=0:1:a":       "--cluster-name is missing",
		"--cluster-name=prod": "give either --nodes",

		good + "--node-group-auto-discovery=magnum:role=worker": "and not both",
		good + "--node-group-auto-discovery=asg:tag=x":          "give magnum:role=",
		good + "--node-group-auto-discovery=magnum:role=a,":     "give magnum:role=",
		good + "--node-group-auto-discovery=magnum:role=master": "the control plane is never scaled",
		good + "--cloud-provider=aws":                           "there is only magnum",
		good + "--nodes=1:b":                                    "give min:max:name",
		good + "--nodes=0:2:a":                                  "given twice",
		good + "--nodes=3:2:b":                                  "the minimum, 3, is above the maximum, 2",
		good + "--nodes=-1:2:b":                                 `"-1" is not a whole number`,
		good + "--cores-total=512":                              "give min:max",
		good + "--memory-total=0:64Gi":                          `"64Gi" is not a whole number`,
		good + "--gpu-total=0:8":                                "give model:min:max",
		good + "--max-nodes-total=-1":                           "--max-nodes-total is -1",
		good + "--scale-down-unneeded-time=-1m":                 "it must be 0 or more",
		good + "--scale-down-unneeded-time=10":                  "missing unit",
		good + "--scale-down-utilization-threshold=NaN":         "it must be 0 or more",
		good + "--scan-interval=0":                              "it must be above 0",
		good + "--max-drain-parallelism=0":                      "it must be above 0",
		good + "--max-node-group-backoff-duration=1m":           "below --initial-node-group-backoff-duration",
		good + "--max-pod-eviction-time=1s":                     "leaves no time",
		good + "--expander=priority,random":                     "give the NodeGroups an hourlyPrice",
	} {
		if _, err := parse(line); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}
