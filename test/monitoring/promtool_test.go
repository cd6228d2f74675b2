//go:build realtools

package monitoring

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

const casesFile = "testdata/alerts_test.yaml"

func promtool(t *testing.T, args ...string) {
	t.Helper()
	if output, err := exec.CommandContext(t.Context(), "promtool", args...).CombinedOutput(); err != nil {
		t.Fatalf("promtool %v: %v\n%s", args, err, output)
	}
}

func TestPrometheusTakesTheRules(t *testing.T) { promtool(t, "check", "rules", alertsFile) }

func TestAlertsFireWhenTheyShould(t *testing.T) {
	promtool(t, "test", "rules", casesFile)

	var cases struct {
		Tests []struct {
			Checks []struct {
				Alert    string     `json:"alertname"`
				Expected []struct{} `json:"exp_alerts"`
			} `json:"alert_rule_test"`
		} `json:"tests"`
	}
	must(t, yaml.Unmarshal(read(t, casesFile), &cases))
	fires := map[string][]bool{}
	for _, test := range cases.Tests {
		for _, check := range test.Checks {
			fires[check.Alert] = append(fires[check.Alert], len(check.Expected) > 0)
		}
	}
	for _, rule := range alerts(t) {
		if !slices.Contains(fires[rule.Alert], true) || !slices.Contains(fires[rule.Alert], false) {
			t.Errorf("%s needs a case in which it fires, and one in which it does not", rule.Alert)
		}
	}
}

func TestPrometheusParsesTheDashboardsQueries(t *testing.T) {
	rules, err := yaml.Marshal(ruleFile{[]ruleGroup{{"dashboard", panelQueries(t)}}})
	must(t, err)
	path := filepath.Join(t.TempDir(), "dashboard.yaml")
	must(t, os.WriteFile(path, rules, 0o600))
	promtool(t, "check", "rules", path)
}
