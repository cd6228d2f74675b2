package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"stowage.dev/stowage/internal/simulate/replay"
)

const (
	traceHeader = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,creation_time,deletion_time\n"
	// A node has 16 CPUs and two cards.
	t4Group = "nodeGroups:\n- {name: t4, min: 0, max: 4, hourlyPrice: 3, gpus: {count: 2, model: T4, memory: 16Gi}}\n"
)

func replayed(t *testing.T, nodes, trace string, flags ...string) string {
	t.Helper()
	report, stderr, code := run(t, traceHeader+trace, append([]string{"simulate", "--autoscale", "--nodes", write(t, nodes), "--pods", "-"}, flags...)...)
	if code != 0 {
		t.Fatalf("exit code %d: %s", code, stderr)
	}
	return report
}

// The first node comes at 300 s and the second at 900 s. When a ends at 3,900 s, each is half used.
// If b can move, the first goes at 4,500 s, and otherwise at 36,900 s. The second goes at 37,500 s.
func TestReplayReportsBothAutoscalers(t *testing.T) {
	report := replayed(t, t4Group, "a,1,1,1,1000,0,3600\nb,1,1,1,1000,0,36000\nc,1,1,1,1000,600,36600\nhuge,1,1,4,1000,0,99\n")
	if diff := cmp.Diff(`Groups  1
Pods    3 replayed
        1 left out; huge fits no node group: t4 (needs 4 whole cards, and a node has 2)
Floor   21.00 GPU-hours, the demand itself

PODS     AUTOSCALER  GPU-HOURS  CPU-HOURS  COST   NODES BOUGHT  WAIT P50  P95   P99   EVICTIONS  EXCESS SAVED
movable  baseline    41.00      328.00     61.50  2             5m0s      5m0s  5m0s  0
movable  stowage     23.00      184.00     34.50  2             5m0s      5m0s  5m0s  1          90.0%
pinned   baseline    41.00      328.00     61.50  2             5m0s      5m0s  5m0s  0
pinned   stowage     41.00      328.00     61.50  2             5m0s      5m0s  5m0s  0          0.0%
`, report); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestReplay(t *testing.T) {
	type figures struct {
		CardSeconds, LongestWait float64
		Bought, Evictions        int
	}
	for name, tc := range map[string]struct {
		nodes, trace string
		flags        []string
		floor        float64 // in card-seconds
		// With movable pods.
		stowage, baseline figures
	}{
		"node totals leave a share waiting until the others end": {
			nodes: t4Group, trace: "a,1,1,1,700,0,7200\nb,1,1,1,700,0,7200\nc,1,1,1,400,600,4200\n", floor: 2*0.7*7200 + 0.4*3600,
			stowage: figures{2 * (8100 + 4500), 300, 2, 0}, baseline: figures{2 * 11700, 7500 - 600, 1, 0},
		},
		"node totals evict a share that then fits no card": {
			nodes: t4Group, trace: "a,1,1,1,700,0,10800\nb,1,1,1,700,0,10800\nc,1,1,1,400,600,7800\nd,1,1,1,1000,600,4200\n",
			floor:   2*0.7*10800 + 0.4*7200 + 3600,
			stowage: figures{2 * (11700 + 8100), 300, 2, 0}, baseline: figures{2 * (14700 + 4500), 300 + 11100 - 5100, 2, 1},
		},
		"a node that is coming is not bought again, and a purchase delays a removal": {
			// The first node is empty from 360 s, but the second is bought at 500 s.
			nodes: t4Group + "- {name: cpu, min: 0, max: 1, memory: 1Ti}\n",
			trace: "a,1,1,1,1000,0,60\nb,1,1,1,1000,100,160\nc,1,500000,0,0,500,510\n", floor: 120,
			stowage: figures{2 * 1100, 300, 2, 0}, baseline: figures{2 * 1100, 300, 2, 0},
		},
		"machines become groups, and the one with fewer idle cards is bought": {
			nodes: nodeHeader + "big,2000,1024,8,T4\nsmall,8000,1024,1,T4\n", trace: "a,2000,1024,1,1000,1000,4600\n",
			flags: []string{"--boot-time=1m", "--scale-down-after=2m"}, floor: 3600,
			stowage: figures{60 + 3600 + 120, 60, 1, 0}, baseline: figures{60 + 3600 + 120, 60, 1, 0},
		},
		"a group has its own boot time, minimum and maximum": {
			// b gets the second node at 20 s, and c waits for b. That node goes at 820 s, and the first stays for a.
			nodes: "nodeGroups:\n- {name: t4, min: 1, max: 2, bootTime: 20s, gpus: {count: 1, model: T4, memory: 16Gi}}\n",
			trace: "late,1,1,0,0,5000,5000\na,1,1,1,1000,0,\nb,1,1,1,1000,0,100\nc,1,1,1,1000,0,100\n", floor: 5200,
			stowage: figures{5000 + 820, 120, 1, 0}, baseline: figures{5000 + 820, 120, 1, 0},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var got replay.Result
			if err := json.Unmarshal([]byte(replayed(t, tc.nodes, tc.trace, append(tc.flags, "-o=json")...)), &got); err != nil {
				t.Fatal(err)
			}
			of := func(o replay.Outcome) figures {
				return figures{o.GPUHours * 3600, o.WaitSeconds.Max, o.NodesBought, o.Evictions}
			}
			want := []any{tc.floor, tc.stowage, tc.baseline, 0}
			have := []any{got.FloorGPUHours * 3600, of(got.Movable.Stowage), of(got.Movable.Baseline), got.Pinned.Stowage.Evictions + got.Pinned.Baseline.Evictions}
			if diff := cmp.Diff(want, have, cmpopts.EquateApprox(1e-9, 0)); diff != "" {
				t.Errorf("floor, Stowage, baseline and pinned pods' evictions (-want +got):\n%s", diff)
			}
		})
	}
}

func TestReplayRefusesWithTheCause(t *testing.T) {
	const row = traceHeader + "a,1,1,1,1000,5,10\n"
	nodes := write(t, t4Group)
	for _, tc := range []struct{ flags, pods, want string }{
		{"--autoscale", podHeader + "a,1,1,1,1000,\n", ":1: missing column creation_time"},
		{"--autoscale", "apiVersion: v1\nkind: Pod\n", ":1: found no timestamps"},
		{"--autoscale", traceHeader, ":1: found no pods"},
		{"--autoscale", row + "b,1,1,0,0,9,8\n", ":3: deletion_time 8 is before creation_time 9"},
		{"--autoscale", row + "b,1,1,0,0,,8\n", ":3: creation_time has no value"},
		{"--autoscale", row + "b,1,1,0,0,1700000000000,\n", ":3: creation_time is 1700000000000; it can be"},
		{"--autoscale", row + "b,1,1,0,0,1700000000,\n", ":3: the times run from 5 to 1700000000, over more than 10 years"},
		{"--autoscale --scale-down-after=2000000h", row, "over 24 hours"},
		{"--autoscale --policy=fgd", row, "leave out --policy"},
		{"--autoscale --placements=out.csv", row, "leave out --placements"},
		{"--autoscale --boot-time=-1s", row, "cannot be negative"},
		{"--boot-time=1s", row, "need --autoscale"},
	} {
		_, stderr, code := run(t, tc.pods, append([]string{"simulate", "--nodes", nodes, "--pods", "-"}, strings.Fields(tc.flags)...)...)
		if code != 2 || !strings.Contains(stderr, tc.want) {
			t.Errorf("%s on %q: exit code %d and %q; want %q", tc.flags, tc.pods, code, stderr, tc.want)
		}
	}
}

func TestAReplayThatWouldOutlastItsClockEnds(t *testing.T) {
	nodes := write(t, "nodeGroups: [{name: t4, gpus: {count: 1, model: T4, memory: 16Gi}}]")
	queue := traceHeader + strings.Repeat("a,1,1,1,1000,0,300000000\n", 40)
	if _, stderr, code := run(t, queue, "simulate", "--autoscale", "--nodes", nodes, "--pods", "-"); code != 1 || !strings.Contains(stderr, "after 100 years") {
		t.Errorf("exit code %d and %q", code, stderr)
	}
}
