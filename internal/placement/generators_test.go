package placement

import (
	"flag"
	"fmt"
	"os"
	"testing"

	"pgregory.net/rapid"
)

// TestMain fixes the seed of the property tests. Pass -rapid.seed for another.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

const gi = 1 << 30

// t4s returns a node of 16Gi T4s with those percentages booked.
func t4s(name string, booked ...int64) Node {
	size := Resources{MilliCPU: 32_000, MemoryBytes: 128 * gi}
	node := Node{Name: name, Allocatable: size, Free: size}
	for i, percent := range booked {
		node.Cards = append(node.Cards, Card{
			UUID: fmt.Sprintf("%s-%d", name, i), Index: i, Model: "T4", MemoryMiB: 16384, Healthy: true,
			Booked: Load{percent, 16384 * percent / 100},
		})
	}
	return node
}

func asks(shares ...Share) *Demand {
	d := &Demand{Resources: Resources{MilliCPU: 2000, MemoryBytes: 8 * gi}}
	for i, share := range shares {
		d.Containers = append(d.Containers, Container{Name: fmt.Sprintf("c%d", i), Share: share})
	}
	return d
}

func percent(p int64) Share    { return Share{Cards: 1, Percent: p} }
func memory(mib int64) Share   { return Share{Cards: 1, MemoryMiB: mib} }
func uncapped(mib int64) Share { return Share{Cards: 1, MemoryMiB: mib, Uncapped: true} }

func (d *Demand) as(roles ...Role) *Demand {
	for i, role := range roles {
		d.Containers[i].Role = role
	}
	return d
}

func (d *Demand) of(models ...string) *Demand { d.Models = models; return d }

func (d *Demand) choosing(s Selector) *Demand { d.Selector = s; return d }

// The generators draw from few values, so that ties and exact fits are common.

func drawNode(t *rapid.T, name string) Node {
	node := t4s(name, rapid.SliceOfN(rapid.SampledFrom([]int64{0, 0, 0, 20, 30, 50, 70, 100}), 0, 4).Draw(t, "booked")...)
	node.Free.MilliCPU = rapid.SampledFrom([]int64{32_000, 32_000, 6000, 1000, -500}).Draw(t, "cpu")
	node.Pool = rapid.SampledFrom([]string{"east", "east", ""}).Draw(t, "pool")
	for i := range node.Cards {
		switch card := &node.Cards[i]; rapid.IntRange(0, 9).Draw(t, "oddity") {
		case 7:
			card.Healthy = false
		case 8:
			card.Model, card.MemoryMiB = "A100-40GB", 40960
		case 9:
			card.Booked.MemoryMiB = 12288
		}
	}
	return node
}

func drawDemand(t *rapid.T) *Demand {
	share := rapid.Custom(func(t *rapid.T) Share {
		share := Share{
			Cards:     rapid.SampledFrom([]int{1, 1, 1, 1, 2, 3}).Draw(t, "cards"),
			Percent:   rapid.SampledFrom([]int64{30, 50, 20, 40, 70, 0}).Draw(t, "percent"),
			MemoryMiB: rapid.SampledFrom([]int64{0, 0, 0, 4096, 8192, 20480}).Draw(t, "memory"),
		}
		share.Uncapped = share.Percent == 0 && share.MemoryMiB > 0 && rapid.Bool().Draw(t, "uncapped")
		return share
	})
	starting := rapid.SliceOfN(rapid.SampledFrom([]Role{Init, Sidecar}), 0, 2).Draw(t, "roles")
	d := asks(rapid.SliceOfN(share, len(starting), 5).Draw(t, "shares")...).as(starting...)
	d.MilliCPU = rapid.SampledFrom([]int64{0, 1000, 4000}).Draw(t, "cpu")
	return d.of(rapid.SampledFrom([][]string{nil, nil, nil, {"t4"}, {"A100"}}).Draw(t, "models")...)
}
