package plan_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/plan"
)

const (
	t4s = "gpus: {count: 2, model: T4, memory: 16Gi}, memory: 64Gi, cpu: {coresPerSocket: 16}"
	// oneT4Node can grow to three.
	oneT4Node = "nodeGroups: [{name: t4, count: 1, max: 3, hourlyPrice: 1.2, " + t4s + "}]"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func percent(p int) string { return fmt.Sprint("stowage.dev/gpu-percent: ", p) }

// podSpec has one container with the limits, and any more fields.
func podSpec(limits string, more ...string) string {
	return "{" + strings.Join(append(more, "containers: [{name: app, image: app, resources: {limits: {"+limits+"}}}]"), ", ") + "}"
}

// controller has the fields in its spec, beside a selector and a template.
func controller(kind, name, spec string, fields ...string) string {
	version := map[string]string{"Job": "batch/v1", "Rollout": "stowage.dev/v1alpha1"}[kind]
	if version == "" {
		version = "apps/v1"
	}
	fields = append(fields, fmt.Sprintf("selector: {matchLabels: {app: %s}}, template: {metadata: {labels: {app: %[1]s}}, spec: %s}", name, spec))
	return object(version, kind, name, "spec: {"+strings.Join(fields, ", ")+"}")
}

func deployment(name string, replicas int, limits string, more ...string) string {
	return controller("Deployment", name, podSpec(limits, more...), fmt.Sprint("replicas: ", replicas))
}

// object's name may be followed by more of its metadata.
func object(version, kind, name, fields string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s}, %s}\n", version, kind, name, fields)
}

func gpuQuota(cards int) string {
	return object("stowage.dev/v1alpha1", "GPUQuota", "cards", fmt.Sprintf("spec: {limits: [{model: T4, cards: %d}]}", cards))
}

func manifestsOf(t *testing.T, text string) *input.Manifests {
	t.Helper()
	manifests, err := input.ReadManifests([]string{input.Stdin}, strings.NewReader(text), "default")
	must(t, err)
	return manifests
}

func fleetOf(t *testing.T, text string) *input.Fleet {
	t.Helper()
	fleet, _, err := input.ReadFleet(input.Stdin, strings.NewReader(text))
	must(t, err)
	return fleet
}

// outcome is what a test expects of a plan.
type outcome struct {
	// summary is as in "web: 2 running, 1 now, 3 new; buy 1 t4; cost 1.2".
	summary string
	// says is part of a refusal, a delay or a note.
	says string
}

func (want outcome) check(t *testing.T, got *plan.Plan) {
	t.Helper()
	var parts []string
	said := strings.Join(got.Notes, "\n")
	for _, w := range got.Workloads {
		var counts []string
		add := func(pods int, what any) {
			if pods > 0 {
				counts = append(counts, fmt.Sprintf("%d %s", pods, what))
			}
		}
		add(w.Running, "running")
		add(w.FitNow, "now")
		add(w.OnNewNodes, "new")
		seated, refused := 0, 0
		for _, r := range w.Refusals {
			add(r.Pods, r.Cause)
			said, refused = said+"\n"+r.Message, refused+r.Pods
		}
		for _, seat := range w.Seats {
			seated += seat.Pods
		}
		if refused != w.NeverFit || seated != w.FitNow+w.OnNewNodes || w.Running+seated+refused != w.Pods {
			t.Errorf("the numbers do not add up: %+v", w)
		}
		parts = append(parts, w.Name+": "+strings.Join(counts, ", "))
	}
	for _, p := range got.Purchases {
		parts, said = append(parts, fmt.Sprintf("buy %d %s", p.Nodes, p.Group)), said+"\n"+p.Delay
	}
	if got.HourlyCost > 0 {
		parts = append(parts, fmt.Sprint("cost ", got.HourlyCost))
	}
	if got.UnpricedNodes > 0 {
		parts = append(parts, fmt.Sprint(got.UnpricedNodes, " unpriced"))
	}
	if diff := cmp.Diff(want.summary, strings.Join(parts, "; ")); diff != "" || !strings.Contains(said, want.says) {
		t.Errorf("(-want +got):\n%s\nwant %q in:\n%s", diff, want.says, said)
	}
}
