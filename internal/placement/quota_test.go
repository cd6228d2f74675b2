package placement

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

const hundredth = OneCard / 100

func (d *Demand) within(used Usage, limits ...Limit) *Demand {
	d.Allowance = &Allowance{Quotas: []Quota{{Name: "team", Limits: limits}}, Used: used}
	return d
}

func (d *Demand) byCount() *Demand { d.ByCount = true; return d }

func withPlugin(cards, taken int64) Node {
	n := t4s("plugin-1")
	n.Plugin = Plugin{Present: true, Model: "T4", Cards: cards, Taken: taken}
	return n
}

func TestQuotas(t *testing.T) {
	mixed := func(t4, a100 int64) Node {
		n := t4s("mixed-1", t4, a100)
		n.Cards[1].Model = "A100-40GB"
		return n
	}
	inPools := func(d *Demand, pools ...string) *Demand { d.Allowance.Quotas[0].Pools = pools; return d }
	east := t4s("t4-1", 0)
	east.Pool = "east"
	twice := asks(percent(60)).within(nil, Limit{"T4", OneCard})
	twice.Allowance.Quotas = append(twice.Allowance.Quotas, Quota{Name: "strict", Limits: []Limit{{OtherModels, 50 * hundredth}}})
	t4, anyOne := Limit{"T4", 250 * hundredth}, Limit{OtherModels, OneCard}

	for name, c := range map[string]struct {
		node   Node
		demand *Demand
		want   string
	}{
		"up to the limit": {node: t4s("t4-1", 0), demand: asks(percent(30)).within(Usage{{"T4", 220 * hundredth}}, t4)},
		"over it": {
			t4s("t4-1", 0), asks(percent(30)).within(Usage{{"T4", 240 * hundredth}}, t4),
			"needs 0.3 of the 2.5 T4 cards that GPUQuota team allows, with 2.4 in use",
		},
		"the quota is blamed before a lack of room": {
			t4s("t4-1", 100), asks(percent(30)).within(Usage{{"T4", 240 * hundredth}}, t4),
			"needs 0.3 of the 2.5 T4 cards that GPUQuota team allows, with 2.4 in use",
		},
		"but not within the quota": {
			t4s("t4-1", 100), asks(percent(30)).within(nil, t4), "needs 30% of one card; the best card, t4-1 #0, has 0% free",
		},
		"memory counts where it is the larger part": {
			t4s("t4-1", 0, 0), asks(Share{Cards: 2, Percent: 1, MemoryMiB: 12288}).within(nil, anyOne),
			"needs 1.5 of the 1 T4 cards that GPUQuota team allows, with 0 in use",
		},
		"an init container counts at its peak": {
			t4s("t4-1", 0), asks(percent(80), percent(10)).as(Init).within(Usage{{"T4", 2 * OneCard}}, t4),
			"needs 0.8 of the 2.5 T4 cards that GPUQuota team allows, with 2 in use",
		},
		"and is not added to the app": {node: t4s("t4-1", 0, 0), demand: asks(percent(80), percent(70)).as(Init).within(nil, anyOne)},
		"an unlisted model":           {t4s("t4-1", 0), asks(percent(1)).within(nil, Limit{"A100", OneCard}), "GPUQuota team allows no T4 cards"},
		"no limits forbid everything": {t4s("t4-1", 0), asks(percent(1)).within(nil), "GPUQuota team allows no T4 cards"},
		"but a pod without cards":     {node: t4s("t4-1", 0), demand: inPools(asks().within(nil), "west")},
		"the wildcard holds for each model on its own": {
			node: t4s("t4-1", 0), demand: asks(Share{Cards: 1}).within(Usage{{"A10", OneCard}, {"T4-X", OneCard}}, anyOne),
		},
		"an exceeded limit does not bar other models": {
			node: t4s("t4-1", 0), demand: asks(percent(1)).within(Usage{{"A10", 2 * OneCard}}, t4, Limit{"A10", OneCard}),
		},
		"a name sums the models that it covers": {
			mixed(0, 0), asks(percent(50)).of("A100").within(Usage{{"A100-40GB", 30 * hundredth}, {"A100-80GB", 30 * hundredth}}, Limit{"a100", OneCard}),
			"needs 0.5 of the 1 a100 cards that GPUQuota team allows, with 0.6 in use",
		},
		"every quota holds":        {t4s("t4-1", 0), twice, "needs 0.6 of the 0.5 T4 cards that GPUQuota strict allows, with 0 in use"},
		"an allowed pool":          {node: east, demand: inPools(asks(percent(1)).within(nil, t4), "west", "east")},
		"another pool":             {east, inPools(asks(percent(1)).within(nil, t4), "west"), "GPUQuota team allows only the pools west"},
		"the allowed card of two":  {node: mixed(0, 50), demand: asks(percent(10), percent(10)).as(Init).within(nil, t4)},
		"room only on the other":   {mixed(100, 0), asks(percent(10)).within(nil, t4), "mixed-1 has room, but only on cards that would exceed the GPUQuota"},
		"a device plugin's cards":  {withPlugin(4, 0), asks(Share{Cards: 3}).byCount().within(nil, t4), "needs 3 of the 2.5 T4 cards that GPUQuota team allows, with 0 in use"},
		"those of init containers": {node: withPlugin(4, 0), demand: asks(Share{Cards: 2}, Share{Cards: 2}).as(Init).byCount().within(nil, t4)},
	} {
		got := ""
		if refusal := Check(&c.node, c.demand); refusal != nil {
			got = refusal.String()
		}
		if got != c.want {
			t.Errorf("%s:\n got %q\nwant %q", name, got, c.want)
		}
	}
}

func TestSharesThatFillACardFitAQuotaOfOne(t *testing.T) {
	third := Load{1, 8192}.Charge(24576)
	allowance := Allowance{Quotas: []Quota{{Limits: []Limit{{"L4", OneCard}}}}, Used: Usage{{"L4", 2 * third}}}
	if refusal := allowance.Check("", Usage{{"L4", third}}); refusal != nil {
		t.Error(refusal)
	}
	if allowance.Check("", Usage{{"L4", Load{1, 8193}.Charge(24576)}}) == nil {
		t.Error("one MiB more fits too")
	}
}

func drawAllowance(t *rapid.T) *Allowance {
	amount := rapid.SampledFrom([]Amount{0, 50 * hundredth, OneCard, 150 * hundredth, 20 * OneCard})
	quota := Quota{Pools: rapid.SampledFrom([][]string{nil, nil, nil, {"east"}}).Draw(t, "pools")}
	for _, model := range rapid.SampledFrom([][]string{{"T4"}, {"T4", "A100"}, {"T4", OtherModels}, {OtherModels}}).Draw(t, "limits") {
		quota.Limits = append(quota.Limits, Limit{model, amount.Draw(t, "limit")})
	}
	return &Allowance{Quotas: []Quota{quota}, Used: Usage{{"T4", rapid.SampledFrom([]Amount{0, 0, 30 * hundredth, 1950 * hundredth}).Draw(t, "used")}}}
}

func TestNeverExceedsAQuotaAndFindsAFitWithinIt(t *testing.T) {
	outcomes := map[Reason]int{}
	rapid.Check(t, func(t *rapid.T) {
		for range 5 {
			node, demand := drawNode(t, "n"), drawDemand(t)
			demand.Allowance = drawAllowance(t)
			allowed := func(grant Grant) bool {
				return len(grant) == 0 || demand.Allowance.Check(node.Pool, node.Charge(grant.Footprint())) == nil
			}
			grant, refusal := chooseCards(&node, demand, learned(Stowage, []Node{node}, demand).Model())
			if checked := CheckCards(&node, demand); fmt.Sprint(checked) != fmt.Sprint(refusal) {
				t.Fatalf("CheckCards: %v; chooseCards: %v", checked, refusal)
			}
			if refusal == nil {
				if outcomes[0]++; len(grant) != len(demand.Containers) || !allowed(grant) {
					t.Fatalf("the grant exceeds the quota: %+v", grant)
				}
				continue
			}
			outcomes[refusal.Reason]++
			// Init containers are placed greedily, which under a quota may miss a fit.
			hasInit := slices.ContainsFunc(demand.Containers, func(c Container) bool { return c.Role == Init })
			if !hasInit && bruteForce(&node, demand, nil, allowed) {
				t.Fatalf("brute force fits, and the engine says: %v", refusal)
			}
		}
	})
	if outcomes[0] < 20 || outcomes[OverQuota] < 20 || outcomes[ForbiddenModel] == 0 {
		t.Errorf("too few hard cases were drawn: %v", outcomes)
	}
}
