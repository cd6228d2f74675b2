package cli

import (
	"encoding/csv"
	"fmt"
	"strings"
	"testing"
)

func TestNoPlacementRunsAsAFormula(t *testing.T) {
	for name, want := range map[string]string{
		"web-1": "web-1", "=1+1": "'=1+1", "+1": "'+1", "-1": "'-1", "@sum": "'@sum", " =1": "' =1", //nolint:gocritic // The space is the case.
		"a;=1": "a;'=1", "a\t=1": "a\t'=1", "\n=1": "\n'=1", `a;"=1`: `a;'"=1`,
	} {
		pod := fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: %q}, spec: {containers: [{name: a}]}}", name)
		_, placements := simulated(t, nodeHeader+"=node,1000,1024,0,\n", pod)
		rows, err := csv.NewReader(strings.NewReader(placements)).ReadAll()
		if err != nil || len(rows) != 2 || rows[1][0] != want || rows[1][1] != "'=node" {
			t.Errorf("%q is written as %q, %v; want %q", name, rows, err, want)
		}
	}
}
