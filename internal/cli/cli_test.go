package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stowage.dev/stowage/internal/words"
)

func run(t *testing.T, stdin string, args ...string) (stdout, stderr string, code int) {
	t.Helper()
	var out, errs strings.Builder
	code = Run(t.Context(), args, strings.NewReader(stdin), &out, &errs)
	return out.String(), errs.String(), code
}

func write(t *testing.T, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "input.csv")
	if strings.HasPrefix(text, "nodeGroups:") {
		path += ".yaml"
	}
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// simulated returns the report and the placements.
func simulated(t *testing.T, nodes, pods string, flags ...string) (report, placements string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "out.csv")
	report, stderr, code := run(t, pods, append(flags, "simulate", "--nodes", write(t, nodes), "--pods", "-", "--placements", path)...)
	written, err := os.ReadFile(path)
	if code != 0 || err != nil {
		t.Fatalf("exit code %d, %v: %s", code, err, stderr)
	}
	return report, string(written)
}

const (
	nodeHeader = "sn,cpu_milli,memory_mib,gpu,model\n"
	podHeader  = "name,cpu_milli,memory_mib,num_gpu,gpu_milli,gpu_spec\n"
)

func TestSimulateAccountsForEveryCardAndPod(t *testing.T) {
	nodes := nodeHeader + "t4,8000,1024,4,T4\na10,1000,1024,1,A10\nold,8000,1024,1,K80\n"
	pods := podHeader + `pair,1000,1,2,1000,T4
=cmd(),1000,1,1,700,T4
b,1000,1,1,700,T4
c,1000,1,1,400,T4
hungry,2000,1,1,1000,A10
many,1,1,4,1000,T4
plain,1,1,0,0,
`
	report, placements := simulated(t, nodes, pods, "--policy=best-fit")
	if diff := cmp.Diff(`Policy     best-fit
Cluster    3 nodes, 6 cards
Pods       4 placed, 3 refused
Demanded   8.80 cards
Allocated  3.40 cards (56.67%)
           56.67% when demand reached 100% of the cards

IDLE CARDS  CAUSE
1.00        a model that no waiting pod accepts
1.00        node out of CPU
0.60        remainder too small for any waiting pod

REFUSED PODS  REASON                        FIRST
2             too little card compute free  c: needs 40% of one T4; the best card, t4 #2, has 30% free
1             too little CPU free           hungry: needs 2 CPU; the best node, a10, has 1 free
`, report); diff != "" {
		t.Errorf("report (-want +got):\n%s", diff)
	}
	if diff := cmp.Diff("pod,node,cards\npair,t4,0|1\n'=cmd(),t4,2\nb,t4,3\nc,,\nhungry,,\nmany,,\nplain,a10,\n", placements); diff != "" {
		t.Errorf("placements (-want +got):\n%s", diff)
	}

	report, _ = simulated(t, nodes, podHeader+"a,1,1,1,300,K80\n", "-o=json")
	if diff := cmp.Diff(`{"policy":"stowage","nodes":3,"cards":6,"pods":1,"placed":1,"refused":0,"demandedCards":0.3,"allocatedCards":0.3,`+
		`"allocatedPercent":5,"idle":[{"cause":"nopodwaswaitingforacard","cards":5.7}],"refusals":[]}`, strings.Join(strings.Fields(report), "")); diff != "" {
		t.Errorf("JSON, without its spaces (-want +got):\n%s", diff)
	}
}

func TestSimulateCoversPools(t *testing.T) {
	const nodes = "nodeGroups: [{name: g, count: 1, memory: 8Gi, cpu: {sockets: 2, coresPerSocket: 3, threadsPerCore: 2}, gpus: {count: 2, model: T4, memory: 16Gi}}]\n"
	const profile = `---
{apiVersion: stowage.dev/v1alpha1, kind: CPUProfile, metadata: {name: edge}, spec: {nodeSelector: {}, pools: [
  {name: default, type: Default}, {name: misc, type: Shared, cores: 1}, {name: radio, type: Exclusive, cores: 4}]}}
`
	pod := func(name, limits string) string {
		return fmt.Sprintf("---\n{apiVersion: v1, kind: Pod, metadata: {name: %s, annotations: {stowage.dev/numa: required}}, "+
			"spec: {containers: [{name: app, resources: {limits: {%s}}}]}}\n", name, limits)
	}
	pods := pod("a", "cores.stowage.dev/radio: 2, stowage.dev/gpu-percent: 50, cpu: 8") + pod("b", "stowage.dev/gpu: 1, nokia.k8s.io/misc: 500") +
		pod("split", "cores.stowage.dev/radio: 1, stowage.dev/gpu-percent: 50") + pod("ordinary", "cpu: 3")
	for _, files := range [][2]string{{nodes, profile + pods}, {nodes + profile, pods}} {
		report, _ := simulated(t, files[0], files[1])
		_, tables, _ := strings.Cut(report, "\n\n")
		if diff := cmp.Diff(`CPU POOL  NODES  USED     OF
misc      1      0.5 CPU  2 CPU
radio     1      2 cores  4 cores

IDLE CARDS  CAUSE
0.50        no room on the card's NUMA node

REFUSED PODS  REASON                  FIRST
1             no NUMA node with room  split: requires each container's cores and cards on one NUMA node; g-1 has room, but only across its NUMA nodes
1             too little CPU free     ordinary: needs 3 CPU; the best node, g-1, has 2 free
`, tables); diff != "" {
			t.Errorf("report (-want +got):\n%s", diff)
		}
	}

	for edit, want := range map[[2]string]string{
		{"cores: 4", "cores: 6"}:           "CPUProfile edge does not suit node g-1: pool radio needs 6 whole cores",
		{"type: Default", "type: default"}: "type must be Default, Shared or Exclusive",
		{"name: misc", "name: radio"}:      `"radio" cannot name a pool`,
		{"nodeSelector: {}, ", ""}:         "nodeSelector is missing",
	} {
		_, stderr, code := run(t, strings.Replace(profile, edit[0], edit[1], 1)+pods, "simulate", "--nodes", write(t, nodes), "--pods", "-")
		if code != 2 || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit code %d and %q, want 2 and %q", edit[1], code, stderr, want)
		}
	}
}

type room struct {
	cpu   int
	cards []int
}

type ask struct{ cpu, cards, milli int }

func (r room) fits(a ask) bool {
	roomy := slices.DeleteFunc(slices.Clone(r.cards), func(left int) bool { return left < a.milli })
	return r.cpu >= a.cpu && len(roomy) >= a.cards
}

func TestSimulateNeitherLooksAheadNorRefusesAPodThatFits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	nodes, rooms := nodeHeader, map[string]*room{}
	for i := range 40 {
		r := &room{8000 << random.IntN(4), slices.Repeat([]int{1000}, 1<<random.IntN(4))}
		rooms[fmt.Sprint("n", i)] = r
		nodes += fmt.Sprintf("n%d,%d,1024,%d,T4\n", i, r.cpu, len(r.cards))
	}
	var asks []ask
	var rows []string
	for i := range 400 {
		a := []ask{{4000, 0, 0}, {2000, 1, 230}, {3000, 1, 470}, {1000, 1, 650}, {6000, 1, 1000}, {9000, 4, 1000}}[random.IntN(min(6, 3+i/50))]
		asks, rows = append(asks, a), append(rows, fmt.Sprintf("p%d,%d,1,%d,%d,\n", i, a.cpu, a.cards, a.milli))
	}

	_, all := simulated(t, nodes, podHeader+strings.Join(rows, ""))
	if _, first := simulated(t, nodes, podHeader+strings.Join(rows[:120], "")); !strings.HasPrefix(all, first) {
		t.Error("where the first pods went depends on those that follow")
	}
	refused := 0
	for i, line := range strings.Split(strings.TrimSpace(all), "\n")[1:] {
		cells := strings.Split(line, ",")
		if chosen := rooms[cells[1]]; chosen != nil {
			chosen.cpu -= asks[i].cpu
			for card := range strings.SplitSeq(cells[2], "|") {
				index, _ := strconv.Atoi(card) // a pod without cards takes nothing of card 0
				chosen.cards[index] -= asks[i].milli
			}
			if chosen.cpu < 0 || slices.Min(chosen.cards) < 0 {
				t.Fatalf("%s overbooks %+v", line, chosen)
			}
			continue
		}
		refused++
		for name, r := range rooms {
			if r.fits(asks[i]) {
				t.Fatalf("%s was refused, and fits %s", cells[0], name)
			}
		}
	}
	if refused == 0 {
		t.Error("the workload is too light to show a refusal")
	}
}

func TestExitCodes(t *testing.T) {
	nodes, pods := write(t, nodeHeader+"n,1,1,0,\n"), write(t, podHeader+"p,1,1,0,0,\n")
	bad, badName := write(t, podHeader+"p,1,1,0,0,\nq,-5,1,0,0,\n"), write(t, nodeHeader+"Not_A_Name,1,1,0,\n")
	missing := filepath.Join(t.TempDir(), "missing")
	for _, c := range []struct {
		args []string
		code int
		want string
	}{
		{[]string{"simulate", "--nodes", "../../examples/nodes.yaml", "--pods", "../../examples/shares.yaml"}, 0, "5 placed, 0 refused"},
		{[]string{"simulate", "--nodes", "../../examples/nodes.yaml", "--pods", "../../examples/rollout.yaml"}, 0, "4 placed, 0 refused"},
		{[]string{"down", "--dir", missing}, 0, "No sandbox is running"},
		{[]string{"simulate", "--nodes", nodes, "--pods", pods, "--placements", filepath.Join(missing, "out.csv")}, 1, "no such file"},
		{[]string{"top", "--kubeconfig", missing}, 1, "no such file"},
		{[]string{"simulate", "--nodes", nodes, "--pods", bad}, 2, bad + ":3: cpu_milli is -5"},
		{[]string{"simulate", "--nodes", missing, "--pods", pods}, 2, missing + ": no such file"},
		{[]string{"simulate", "--nodes", nodes}, 2, `"pods" not set`},
		{[]string{"simulate", "--nodes", nodes, "--pods", pods, "--policy", "worst-fit"}, 2, "choose stowage, fgd or best-fit"},
		{[]string{"simulate", "--nodes", nodes, "--pods", pods, "--placements", "-"}, 2, "cannot go to standard output"},
		{[]string{"simulate", "--nodes", nodes, "--pods", pods, "--placements", pods}, 2, "would overwrite"},
		{[]string{"simulate", "--nodes", nodes, "--pods", filepath.Dir(pods), "--placements", pods}, 2, "would overwrite"},
		{[]string{"up", "--dir", missing, "--nodes", badName}, 2, badName + `:2: "Not_A_Name" cannot name a node`},
		{[]string{"top", "-o", "xml"}, 2, "choose json, yaml or wide"},
		{[]string{"why"}, 2, "stowage why --help"},
		{[]string{"why", "team/"}, 2, "names no pod"},
		{[]string{"node"}, 2, "choose one of adopt, release"},
		{[]string{"node", "adopt", "n", "--timeout=-1s"}, 2, "0 for no limit"},
		{[]string{"install", "--dry-run", "--timeout=-1s"}, 2, "0 for no limit"},
		{[]string{"rollout"}, 2, "choose one of"},
		{[]string{"rollout", "pause"}, 2, "name one Rollout"},
		{[]string{"rollout", "pause", "deployment/asr"}, 2, "is not a Rollout"},
		{[]string{"rollout", "pause", "Asr"}, 2, "cannot be a Rollout's name"},
		{[]string{"rollout", "scale", "asr"}, 2, "one number of pods"},
		{[]string{"rollout", "scale", "asr", "--replicas=-1"}, 2, "from 0 to 100000"},
		{[]string{"rollout", "status", "asr", "--timeout=1s"}, 2, "--timeout is for --watch"},
		{[]string{"rollout", "status", "asr", "-w", "--timeout=soon"}, 2, "such as 90s"},
		{[]string{"simulat"}, 2, "Did you mean this?\n\tsimulate"},
	} {
		if stdout, stderr, code := run(t, "", c.args...); code != c.code || !strings.Contains(stdout+stderr, c.want) {
			t.Errorf("%v: exit code %d, want %d and %q in:\n%s%s", c.args, code, c.code, c.want, stdout, stderr)
		}
	}
	if _, err := os.Stat(missing); err == nil {
		t.Error("bad input left a sandbox folder behind")
	}
}

func TestBar(t *testing.T) {
	for want, got := range map[string]string{
		"··········": bar(10, 100, 0, nil),
		"█·········": bar(10, 100, 1, []int64{1}),
		"█████████·": bar(10, 100, 99, []int64{99}),
		"███▓▓░░···": bar(10, 100, 70, []int64{30, 20}),
		"██████▓▓▓▓": bar(10, 100, 120, []int64{60, 60}),
	} {
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestTextFromOutsideStaysText(t *testing.T) {
	report, _ := simulated(t, nodeHeader+"n,1,1,0,\n", podHeader+"\x1b[2J,2,1,0,0,\n")
	if strings.Contains(report, "\x1b") {
		t.Errorf("an escape reached the terminal: %q", report)
	}
	if got, want := words.Shell("/tmp/it's $(x)"), `'/tmp/it'\''s $(x)'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
