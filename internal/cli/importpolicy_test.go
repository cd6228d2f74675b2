package cli

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

const packingPolicy = `{"kind": "Policy", "apiVersion": "v1",
	"priorities": [{"name": "MostRequestedPriority", "weight": 5}, {"name": "EqualPriority", "weight": 1}]}`

func configMapWith(key, text string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: old, namespace: kube-system}\ndata:\n  " + key + ": |\n    " + strings.ReplaceAll(text, "\n", "\n    ") + "\n"
}

func TestImportTranslatesASchedulerPolicy(t *testing.T) {
	const want = `apiVersion: v1
data:
  config.yaml: |
    apiVersion: kubescheduler.config.k8s.io/v1
    kind: KubeSchedulerConfiguration
    profiles:
    - pluginConfig:
      - args:
          apiVersion: kubescheduler.config.k8s.io/v1
          kind: NodeResourcesFitArgs
          scoringStrategy:
            type: MostAllocated
        name: NodeResourcesFit
      plugins:
        preScore:
          disabled:
          - name: '*'
          enabled:
          - name: NodeResourcesFit
        score:
          disabled:
          - name: '*'
          enabled:
          - name: NodeResourcesFit
            weight: 5
kind: ConfigMap
metadata:
  name: scheduler-config
`
	const asYAML = "priorities:\n- {name: MostRequestedPriority, weight: 5}\n- {name: EqualPriority, weight: 1}\n"
	for name, file := range map[string]string{
		"JSON":                 packingPolicy,
		"YAML without a kind":  asYAML,
		"in a ConfigMap":       configMapWith("policy.cfg", packingPolicy),
		"under another key":    configMapWith("scheduler.yaml", "kind: Policy\n"+asYAML),
		"after another Policy": "{apiVersion: audit.k8s.io/v1, kind: Policy}\n---\nkind: Policy\n" + asYAML,
	} {
		stdout, stderr, code := run(t, file, "import", "-")
		if diff := cmp.Diff(want, stdout); code != 0 || diff != "" || !strings.Contains(stderr, "EqualPriority has no counterpart") {
			t.Errorf("%s: exit code %d, %s (-want +got):\n%s", name, code, stderr, diff)
		}
	}
	if stdout, stderr, _ := run(t, asYAML+"---\n"+asYAML, "import", "-"); !strings.Contains(stdout, "name: scheduler-config-2\n") || !strings.Contains(stderr, ":5: this further Policy") {
		t.Errorf("two Policies give:\n%s%s", stdout, stderr)
	}
}

func TestImportPointsAtAFaultyPolicy(t *testing.T) {
	for file, want := range map[string]string{
		strings.Replace(packingPolicy, "Equal", "Fair", 1): `:1: priorities[1]: unknown priority "FairPriority"`,
		configMapWith("policy.cfg", packingPolicy[:40]):    ":5: the Policy is not valid JSON or YAML",
	} {
		if stdout, stderr, code := run(t, file, "import", "-"); code != 2 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s\nexit code %d, output %q, and %s; want 2 and %q", file, code, stdout, stderr, want)
		}
	}
}
