// Package monitoring holds the alerts, the Grafana dashboard and docs/metrics.md to the code.
package monitoring

import (
	"encoding/json"
	"os"
	"testing"

	"sigs.k8s.io/yaml"
)

const (
	alertsFile    = "../../charts/stowage/files/alerts.yaml"
	dashboardFile = "../../charts/stowage/files/dashboard.json"
	docsFile      = "../../docs/metrics.md"
)

// ruleFile is what the tests need of Prometheus's format.
type ruleFile struct {
	Groups []ruleGroup `json:"groups"`
}

type ruleGroup struct {
	Name  string `json:"name"`
	Rules []rule `json:"rules"`
}

type rule struct {
	Alert string `json:"alert,omitempty"`
	Expr  string `json:"expr"`
}

func alerts(t *testing.T) (all []rule) {
	t.Helper()
	var file ruleFile
	must(t, yaml.Unmarshal(read(t, alertsFile), &file))
	for _, group := range file.Groups {
		all = append(all, group.Rules...)
	}
	if len(all) == 0 {
		t.Fatal(alertsFile, "has no rules")
	}
	return all
}

// panelQueries returns the dashboard's queries, as rules that are named for their panels.
func panelQueries(t *testing.T) (all []rule) {
	t.Helper()
	var dashboard struct {
		Panels []struct {
			Type, Title string
			Targets     []struct{ RefID, Expr string }
		}
	}
	must(t, json.Unmarshal(read(t, dashboardFile), &dashboard))
	for _, panel := range dashboard.Panels {
		if panel.Type != "row" && len(panel.Targets) == 0 {
			t.Errorf("the panel %q has no query", panel.Title)
		}
		for _, target := range panel.Targets {
			all = append(all, rule{Alert: panel.Title + " " + target.RefID, Expr: target.Expr})
		}
	}
	if len(all) == 0 {
		t.Fatal(dashboardFile, "has no queries")
	}
	return all
}

func read(t *testing.T, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	return content
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
