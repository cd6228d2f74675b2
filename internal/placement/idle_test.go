package placement

import (
	"encoding/json"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestStrandedIsWhatOnlyTheNodesLoadKeepsFromTheWorkload(t *testing.T) {
	asking := func(cards int, percent, milliCPU int64, models ...string) *Demand {
		return &Demand{Resources: Resources{MilliCPU: milliCPU}, Selector: Selector{Models: models}, Containers: []Container{{Share: Share{Cards: cards, Percent: percent}}}}
	}
	node := &Node{Allocatable: Resources{MilliCPU: 8000}, Free: Resources{MilliCPU: 2000}, Cards: []Card{
		{UUID: "a", Model: "T4", MemoryMiB: 100, Healthy: true, Booked: Load{70, 70}},
		{UUID: "b", Model: "T4", MemoryMiB: 100, Healthy: true, Index: 1},
		{UUID: "c", Model: "T4", MemoryMiB: 100, Index: 2},
	}}
	for name, test := range map[string]struct {
		workload []*Demand
		want     [3]Stranding
	}{
		"nothing asks":                 {},
		"a small share fits anywhere":  {workload: []*Demand{asking(1, 70, 0), asking(1, 30, 0)}},
		"no share fits the remainder":  {[]*Demand{asking(1, 70, 0)}, [3]Stranding{{30, SmallRemainder}}},
		"the CPU has run out":          {[]*Demand{asking(1, 70, 0, "A100"), asking(1, 30, 4000)}, [3]Stranding{{30, OutOfCPU}, {100, OutOfCPU}}},
		"a pair is broken":             {[]*Demand{asking(2, 0, 0)}, [3]Stranding{{30, SmallRemainder}, {100, FewFreeCards}}},
		"the empty node is too small":  {workload: []*Demand{asking(4, 0, 0), asking(1, 30, 9000)}},
		"only another model is wanted": {workload: []*Demand{asking(1, 70, 0, "A100")}},
	} {
		if diff := cmp.Diff(test.want[:], node.Stranded(test.workload)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestAnObstacleIsReadAsItIsWritten(t *testing.T) {
	var got Obstacle
	for want := range NoObstacle + 1 {
		text, _ := json.Marshal(want)
		if err := json.Unmarshal(text, &got); err != nil || got != want {
			t.Errorf("%s is read as %s, %v", text, got, err)
		}
	}
	if json.Unmarshal([]byte(`"Weather"`), &got) == nil {
		t.Error("an unknown obstacle was read")
	}
}
