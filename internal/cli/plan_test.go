package cli

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/internal/plan"
)

const plannedNodes = `nodeGroups:
- {name: t4, count: 1, max: 4, hourlyPrice: 1.125, memory: 64Gi, cpu: {coresPerSocket: 8}, gpus: {count: 1, model: T4, memory: 16Gi}}
- {name: big, count: 0, max: 1, memory: 64Gi, cpu: {coresPerSocket: 32}}
`

func plannedDeployment(name string, replicas int, limits string) string {
	return fmt.Sprintf("---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: %d, template: {spec: {containers: [{name: app, resources: {limits: {%s}}}]}}}}\n",
		name, replicas, limits)
}

func TestPlanReportsFitsPurchasesAndRefusals(t *testing.T) {
	manifests := plannedDeployment("web", 5, "stowage.dev/gpu-percent: 50") + plannedDeployment("batch", 1, "cpu: 20") +
		plannedDeployment(`"huge\e[2J"`, 2, "cpu: 40") + "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}}"
	stdout, stderr, code := run(t, manifests, "plan", "-f", "-", "--nodes", write(t, plannedNodes), "-n", "team", "-o", "wide")
	if diff := cmp.Diff(`WORKLOAD                  PODS  RUNNING  FIT NOW  ON NEW NODES  NEVER FIT
Deployment team/web       5     0        2        3             0
Deployment team/batch     1     0        0        1             0
Deployment team/huge�[2J  2     0        0        0             2

WORKLOAD               PODS  NODE
Deployment team/web    2     t4-1
Deployment team/web    2     t4/new-1
Deployment team/web    1     t4/new-2
Deployment team/batch  1     big/new-1

GROUP  NODES  EACH                 PRICE    PER HOUR
big    +1     32 CPU, 64Gi         unknown  unknown
t4     +2     1 x T4, 8 CPU, 64Gi  1.125    2.25

3 nodes would be bought, for 2.25 an hour, not counting 1 node without a price.

Can never fit:
  Deployment team/huge�[2J, 2 pods: fits no node group: big (needs 40 CPU, and a node has 32); t4 (needs 40 CPU, and a node has 8)
`, stdout); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
	if want := "Note: standard input:8: skipped an object of kind ConfigMap\nError: 2 pods can never fit\n"; code != 1 || stderr != want {
		t.Errorf("exit code %d, and on standard error:\n%s", code, stderr)
	}
}

func TestPlanReadsSeveralFilesAndPrintsData(t *testing.T) {
	for _, format := range []string{"json", "yaml"} {
		stdout, stderr, code := run(t, plannedDeployment("a", 1, "stowage.dev/gpu: 1"),
			"plan", "-f", "-", "-f", "../../examples/vllm.yaml", "--nodes", write(t, strings.Replace(plannedNodes, "coresPerSocket: 8", "coresPerSocket: 24", 1)), "-o", format)
		var got plan.Plan
		if err := yaml.UnmarshalStrict([]byte(stdout), &got); err != nil || code != 0 {
			t.Fatalf("%s: exit code %d, %v:\n%s%s", format, code, err, stdout, stderr)
		}
		if len(got.Workloads) < 2 || got.Workloads[0].Name != "a" || got.FitNow != 1 || got.OnNewNodes != got.Pods-1 || got.HourlyCost != 1.125*float64(got.Purchases[0].Nodes) {
			t.Errorf("%s:\n%s", format, stdout)
		}
	}
}

func TestPlanExitCodes(t *testing.T) {
	t.Setenv("KUBECONFIG", filepath.Join(t.TempDir(), "none"))
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	nodes, fits := write(t, plannedNodes), plannedDeployment("web", 1, "cpu: 1")
	for _, c := range []struct {
		stdin string
		args  []string
		code  int
		says  string
	}{
		{fits, []string{"-f", "-", "--nodes", nodes}, 0, "No node would be bought."},
		{plannedDeployment("web", 1, "cpu: 20"), []string{"-f", "-", "--nodes", nodes}, 0, "at an unknown cost"},
		{"", []string{"-f", "../../examples/launch.yaml", "--nodes", "../../examples/autoscaling-nodes.yaml"}, 1, "Job default/train, 1 pod: fits no node group"},
		{fits, []string{"-f", "-"}, 1, "to plan without a cluster, give --nodes"},
		{"kind: [", []string{"-f", "-"}, 2, "not valid YAML"},
		{"", []string{"--nodes", nodes}, 2, `"filename" not set`},
		{fits, []string{"-f", "-", "--nodes", "-"}, 2, "only one of"},
		{fits, []string{"-f", "-", "-f", "-"}, 2, "only one of"},
		{fits, []string{"-f", "-", "--nodes", ""}, 2, "name is empty"},
		{fits, []string{"-f", "-", "--nodes", nodes, "--context", "prod"}, 2, "takes the place of a cluster"},
		{fits, []string{"-f", "-", "--nodes", nodes, "-n", "My_Team"}, 2, `"My_Team" cannot be a namespace`},
		{"{apiVersion: argoproj.io/v1alpha1, kind: Rollout, metadata: {name: web}}", []string{"-f", "-", "--nodes", nodes}, 2, "skipped a Rollout of Argo's"},
		{fits + fits, []string{"-f", "-", "--nodes", nodes}, 2, "Deployment web is also at standard input:2"},
		{plannedDeployment("web", 1, "stowage.dev/gpu-percent: 150"), []string{"-f", "-", "--nodes", nodes}, 2, "from 1 to 100"},
	} {
		if stdout, stderr, code := run(t, c.stdin, append([]string{"plan"}, c.args...)...); code != c.code || !strings.Contains(stdout+stderr, c.says) {
			t.Errorf("%q: want exit code %d and %q, got %d:\n%s%s", c.args, c.code, c.says, code, stdout, stderr)
		}
	}
}
