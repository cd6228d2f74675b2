package placement

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestShareOn(t *testing.T) {
	for name, c := range map[string]struct {
		share Share
		want  Load
	}{
		"whole":                          {Share{Cards: 2}, Load{100, 16384}},
		"memory follows, rounded down":   {percent(30), Load{30, 4915}},
		"compute follows, rounded down":  {memory(6144), Load{37, 6144}},
		"compute follows, at least 1":    {memory(1), Load{1, 1}},
		"both given, neither is derived": {Share{Cards: 1, Percent: 10, MemoryMiB: 8192}, Load{10, 8192}},
		"uncapped books no compute":      {uncapped(8192), Load{0, 8192}},
		"a part of the memory":           {Share{Cards: 1, Percent: 10, MemoryPercent: 50}, Load{10, 8192}},
	} {
		if got := c.share.On(16384); got != c.want {
			t.Errorf("%s: got %+v, want %+v", name, got, c.want)
		}
	}
}

func TestModelsAllow(t *testing.T) {
	for name, want := range map[string]bool{
		"A100": true, "a100": true, "A100-SXM4": true, "a100-sxm4-40gb": true,
		"A10": false, "A100-SXM": false, "SXM4": false, "A100-SXM4-40GB-2": false,
	} {
		if got := (Models{"T4", name}).Allow("A100-SXM4-40GB"); got != want {
			t.Errorf("%s: got %t, want %t", name, got, want)
		}
	}
}

func TestCheck(t *testing.T) {
	with := func(n Node, change func(*Node)) Node { change(&n); return n }
	for name, c := range map[string]struct {
		node   Node
		demand *Demand
		reason Reason
		want   string
	}{
		"an exact fit": {node: t4s("t4-1", 60), demand: asks(percent(40))},
		"room on two cards is not room on one": {
			t4s("t4-1", 70, 80), asks(percent(40)).of("T4"),
			CardCompute, "needs 40% of one T4; the best card, t4-1 #0, has 30% free",
		},
		"compute is free but memory is not": {
			with(t4s("t4-1", 10), func(n *Node) { n.Cards[0].Booked.MemoryMiB = 14336 }), asks(percent(25)),
			CardMemory, "needs 25% of one card; the best card, t4-1 #0, has 2Gi of the 4Gi free",
		},
		"several cards must be distinct": {
			t4s("t4-1", 0, 90), asks(Share{Cards: 2, Percent: 20}),
			CardCompute, "needs 20% of each of 2 cards; the best node, t4-1, has too few: its next best card, #1, has 10% free",
		},
		"no cards": {
			t4s("cpu-1"), asks(Share{Cards: 1}),
			NoCards, "needs one whole card; no eligible node has cards that Stowage manages",
		},
		"another model": {
			t4s("t4-1", 0), asks(percent(10)).of("A100", "H100"),
			WrongModel, "needs 10% of one A100 or H100; no eligible node has such a card",
		},
		"more memory than the card has": {
			t4s("t4-1", 0), asks(memory(16385)),
			CardTooSmall, "needs 16385Mi of one card; the largest card, on t4-1, has 16Gi",
		},
		"more cards than the node has": {
			t4s("t4-1", 0, 0), asks(Share{Cards: 4}),
			TooFewCards, "needs 4 whole cards; the best node, t4-1, has 2",
		},
		"an unhealthy card": {
			with(t4s("t4-1", 0, 0), func(n *Node) { n.Cards[1].Healthy = false }), asks(Share{Cards: 2}),
			UnhealthyCards, "needs 2 whole cards; the best node, t4-1, has 1 healthy",
		},
		"one container of several": {
			t4s("t4-1", 50), asks(percent(10), percent(60)),
			CardCompute, "container c1 needs 60% of one card; the best card, t4-1 #0, has 50% free",
		},
		"init containers run one at a time": {
			node: t4s("t4-1", 0), demand: asks(memory(10240), memory(10240), memory(10240), memory(10240)).as(Init, Init, Init),
		},
		"a sidecar runs beside the app": {
			t4s("t4-1", 0), asks(memory(10240), memory(10240)).as(Sidecar),
			ContainersTogether, "each container's share fits the cards of t4-1, but not all together",
		},
		"a sidecar runs beside later init containers only": {node: t4s("t4-1", 0), demand: asks(percent(90), percent(50)).as(Init, Sidecar)},
		"a fit that best fit, largest first, misses": {
			node: t4s("t4-1", 0, 0), demand: asks(percent(50), percent(40), percent(30), percent(30), percent(30), percent(20)),
		},
		"many like containers, one too many": {
			t4s("t4-1", 0, 1, 2, 3, 4, 5, 6, 7), asks(slices.Repeat([]Share{percent(40)}, 17)...),
			ContainersTogether, "each container's share fits the cards of t4-1, but not all together",
		},
		"an uncapped share needs some compute left": {
			with(t4s("t4-1", 100), func(n *Node) { n.Cards[0].Booked.MemoryMiB = 1 }), asks(uncapped(1024)),
			CardCompute, "needs 1Gi of one card; the best card, t4-1 #0, has 0% free",
		},
		"all the compute needs a card without uncapped shares": {
			with(t4s("t4-1", 0), func(n *Node) { n.Cards[0].Booked.MemoryMiB = 1 }), asks(Share{Cards: 1, Percent: 100, MemoryMiB: 1024}),
			CardCompute, "needs 100% and 1Gi of one card; the best card, t4-1 #0, has 99% free",
		},
		"a part of the model's name": {node: t4s("t4-1", 0), demand: asks(percent(1)).choosing(Selector{Like: []string{"A1", "4"}})},
		"an unwanted model": {
			t4s("t4-1", 0), asks(percent(1)).choosing(Selector{Unlike: []string{"4"}}),
			WrongModel, "needs 1% of one card; no eligible node has such a card",
		},
		"the one card that is named": {
			t4s("t4-1", 0, 90), asks(percent(20)).choosing(Selector{UUIDs: []string{"t4-1-1"}}),
			CardCompute, "needs 20% of one card; the best card, t4-1 #1, has 10% free",
		},
		"an unwanted card": {
			t4s("t4-1", 0), asks(percent(1)).choosing(Selector{NotUUIDs: []string{"t4-1-0"}}),
			WrongUUID, "needs 1% of one card; no eligible node has such a card",
		},
		"a device plugin's last cards": {node: withPlugin(4, 2), demand: asks(Share{Cards: 2}).byCount().of("T4")},
		"a device plugin with too few free": {
			withPlugin(4, 3), asks(Share{Cards: 1}, Share{Cards: 1}).byCount(),
			PluginsCardsTaken, "needs 2 whole cards; the device plugin of plugin-1 has 1 free",
		},
		"a device plugin takes no share": {
			withPlugin(4, 0), asks(percent(10)),
			PluginsCards, "needs 10% of one card; the cards of plugin-1 belong to a device plugin, which cannot serve this pod",
		},
		"CPU": {
			with(t4s("t4-1", 0), func(n *Node) { n.Free.MilliCPU = 1500 }), asks(percent(10)),
			CPU, "needs 2 CPU; the best node, t4-1, has 1.5 free",
		},
		"memory": {
			with(t4s("t4-1", 0), func(n *Node) { n.Free.MemoryBytes = gi }), asks(),
			Memory, "needs 8Gi of memory; the best node, t4-1, has 1Gi free",
		},
		"asking for nothing fits an overcommitted node": {
			node: with(t4s("t4-1"), func(n *Node) { n.Free = Resources{-1, -1} }), demand: &Demand{},
		},
	} {
		t.Run(name, func(t *testing.T) {
			var reason Reason
			var got string
			if refusal := Check(&c.node, c.demand); refusal != nil {
				reason, got = refusal.Reason, refusal.String()
			}
			if reason != c.reason || got != c.want {
				t.Errorf("got  %q: %q\nwant %q: %q", reason, got, c.reason, c.want)
			}
		})
	}
}

func TestAnIntractablePodIsRefusedAsSuch(t *testing.T) {
	// Seventeen different shares of which no card takes three.
	var shares []Share
	for i := range int64(17) {
		shares = append(shares, Share{Cards: 1, Percent: 34 + i/2, MemoryMiB: 1 + i})
	}
	node := t4s("n", 0, 1, 2, 3, 4, 5, 6, 7)
	if refusal := Check(&node, asks(shares...)); refusal == nil || refusal.Reason != SearchLimit {
		t.Errorf("got %v, want the search limit", refusal)
	}
}

func TestFootprintIsThePeak(t *testing.T) {
	for name, c := range map[string]struct {
		demand *Demand
		want   Load
	}{
		"apps add up":                    {asks(Share{Cards: 1, Percent: 10, MemoryMiB: 100}, Share{Cards: 1, Percent: 20, MemoryMiB: 200}), Load{30, 300}},
		"each dimension has its peak":    {asks(Share{Cards: 1, Percent: 50, MemoryMiB: 100}, Share{Cards: 1, Percent: 20, MemoryMiB: 900}).as(Init), Load{50, 900}},
		"a sidecar, then an init":        {asks(Share{Cards: 1, Percent: 10, MemoryMiB: 100}, Share{Cards: 1, Percent: 50, MemoryMiB: 500}, Share{Cards: 1, Percent: 20, MemoryMiB: 200}).as(Sidecar, Init), Load{60, 600}},
		"an init, then a sidecar":        {asks(Share{Cards: 1, Percent: 50, MemoryMiB: 500}, Share{Cards: 1, Percent: 10, MemoryMiB: 100}, Share{Cards: 1, Percent: 20, MemoryMiB: 200}).as(Init, Sidecar), Load{50, 500}},
		"an init reuses the app's share": {asks(Share{Cards: 1, Percent: 70, MemoryMiB: 100}, Share{Cards: 1, Percent: 80, MemoryMiB: 200}).as(Init), Load{80, 200}},
	} {
		node := t4s("n", 0, 0)
		grant, _ := chooseCards(&node, c.demand, nil)
		if diff := cmp.Diff(Footprint{{"n-0", "T4", c.want}}, grant.Footprint()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestChooseInTurnNeverGoesBack(t *testing.T) {
	node := t4s("t4-1", 40, 50)
	grant, refusal := ChooseInTurn(&node, asks(percent(10), percent(50), percent(10)).Containers, Selector{})
	var got []int
	for _, container := range grant {
		got = append(got, container.Cards[0].Index)
	}
	if diff := cmp.Diff([]int{1, 0, 0}, got); refusal != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", refusal, diff)
	}
	tight := asks(percent(20), percent(40), percent(50))
	if _, refusal := ChooseInTurn(&node, tight.Containers, Selector{}); refusal == nil || CheckCards(&node, tight) != nil {
		t.Errorf("only going back finds this fit, and ChooseInTurn says %v", refusal)
	}
}
