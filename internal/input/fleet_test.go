package input

import (
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
)

func readFleet(t *testing.T, text string) (*Fleet, Notes) {
	t.Helper()
	fleet, notes, err := ReadFleet(Stdin, strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return fleet, notes
}

func TestAFleetSaysHowItsGroupsGrow(t *testing.T) {
	fleet, notes := readFleet(t, `
nodeGroups:
- {name: t4, count: 2, min: 1, max: 8, hourlyPrice: 1.2, bootTime: 2s, memory: 8Gi, cpu: {coresPerSocket: 4}, gpus: {count: 2, model: T4, memory: 16Gi}}
- {name: edge, count: 0, max: 3, memory: 8Gi, cpu: {coresPerSocket: 4}, labels: {role: edge}}
---
apiVersion: stowage.dev/v1alpha1
kind: CPUProfile
metadata: {name: radio}
spec:
  nodeSelector: {matchLabels: {role: edge}}
  pools: [{name: default, type: Default}, {name: radio, type: Exclusive, cores: 2}]`)

	want := []Group{
		{Name: "t4", Count: 2, Min: 1, Max: 8, HourlyPrice: "1.2", BootTime: 2 * time.Second},
		{Name: "edge", Max: 3, Labels: map[string]string{"role": "edge"}},
	}
	if diff := cmp.Diff(want, fleet.Groups, cmpopts.IgnoreFields(Group{}, "Template")); diff != "" {
		t.Errorf("groups (-want +got):\n%s", diff)
	}
	t4 := fleet.Groups[0]
	if diff := cmp.Diff(fleet.Machines, []Machine{t4.Machine(1), t4.Machine(2)}); diff != "" {
		t.Errorf("machines made from the template (-read +made):\n%s", diff)
	}
	if edge := fleet.Groups[1].Machine(1); edge.Profile == nil || len(edge.Inventory.Status.CPUPools) != 2 || len(notes.Lines()) > 0 {
		t.Errorf("an empty group has the pools %v, with the notes %q", edge.Inventory.Status.CPUPools, notes.Lines())
	}
}

func TestPricesBecomePlainDecimals(t *testing.T) {
	for written, want := range map[string]string{
		`"1.20"`: "1.20", "0": "0", "1e-7": "0.0000001", `"2E2"`: "200", "0.1234567891": "0.123456789", "1e-30": "0",
	} {
		if fleet, _ := readFleet(t, "nodeGroups: [{name: a, hourlyPrice: "+written+"}]"); fleet.Groups[0].HourlyPrice != want {
			t.Errorf("%s is read as %q, want %q", written, fleet.Groups[0].HourlyPrice, want)
		}
	}
}

func TestBadFleets(t *testing.T) {
	const group = "nodeGroups:\n- name: a\n  count: 0\n"
	for text, want := range map[string]string{
		group + "- name: a\n":              "4: group a is also at ",
		group + "  hourlyPrice: 1e9\n":     "2: the hourlyPrice of group a has more than 9 digits",
		group + "  hourlyPrice: '1e999'\n": "2: the hourlyPrice of group a has more than 9 digits",
	} {
		path := write(t, "nodes", text)
		_, _, err := ReadFleet(path, nil)
		wantFault(t, err, path, want)
	}
}

func TestTheNamesOfNodesYetToComeAreChecked(t *testing.T) {
	for group, want := range map[string]string{
		"name: T4, max: 3":                           `"T4-3" cannot name a node`,
		"name: t4, max: 3, labels: {role: a b}":      "role=a b cannot be a label",
		"max: 100, name: " + strings.Repeat("a", 60): "kubernetes.io/hostname=",
	} {
		fleet, _ := readFleet(t, "nodeGroups: [{count: 0, "+group+"}]")
		if err := fleet.CheckNames(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", group, err, want)
		}
	}
}
