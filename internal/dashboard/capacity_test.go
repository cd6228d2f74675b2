package dashboard

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/occupancy"
)

func nodeOf(name, group string, cards ...occupancy.Card) *occupancy.Node {
	return &occupancy.Node{Name: name, Cards: cards, Object: &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{v1alpha1.LabelNodeGroup: group}},
		Status:     corev1.NodeStatus{Conditions: []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue}}},
	}}
}

func TestTotalsAccountForEveryCardAndPrice(t *testing.T) {
	card := func(model string, allocated, stranded int64) occupancy.Card {
		return occupancy.Card{Model: model, Healthy: true, AllocatedPercent: allocated, StrandedPercent: stranded}
	}
	dead := nodeOf("dead", "t4", card("T4", 50, 0), card("T4", 0, 0))
	dead.Object.Status.Conditions = nil
	c := &capacity{}
	c.sum([]*occupancy.Node{
		nodeOf("a", "t4", card("T4", 90, 10), card("T4", 25, 0)), dead,
		nodeOf("unpriced", "", card("A100", 100, 0), occupancy.Card{Model: "A100"}), nodeOf("plain", "cpu"),
	}, map[string]*float64{"t4": new(2.0), "cpu": new(0.5)})

	if diff := cmp.Diff([]*totals{
		{Model: "T4", Cards: 4, Allocated: 165, Free: 75, Stranded: 10, Unavailable: 150, Priced: true, Cost: 4, IdleCost: 2.35},
		{Model: "A100", Cards: 2, Allocated: 100, Unavailable: 100},
	}, c.ByModel, cmpopts.EquateApprox(0, 1e-9), cmpopts.IgnoreTypes(overview{})); diff != "" || c.Cost != 4.5 || c.Unpriced != 1 || c.Total.Allocated != 265 {
		t.Errorf("got %+v, and by model (-want +got):\n%s", c, diff)
	}
}

func TestTheMapBeginsWithCardsAndCountsAsPeopleDo(t *testing.T) {
	nodes := []*occupancy.Node{nodeOf("cpu-1", ""), nodeOf("t4-10", "", occupancy.Card{}), nodeOf("t4-2", "", occupancy.Card{})}
	slices.SortFunc(nodes, inMapOrder)
	if got := []string{nodes[0].Name, nodes[1].Name, nodes[2].Name}; !slices.Equal(got, []string{"t4-2", "t4-10", "cpu-1"}) {
		t.Errorf("got %q", got)
	}
}

func TestABarShowsEveryPartAndIsFullWhenItsPartsAre(t *testing.T) {
	for _, test := range []struct {
		total int64
		parts []int64
		want  []int
	}{
		{3, []int64{1, 1, 1}, []int{33, 34, 33}},
		{16384, []int64{1, 0, 8191}, []int{1, 49}},
		{2, []int64{5}, []int{100}},
		{0, []int64{0}, nil},
	} {
		b := newBar(test.total)
		for _, part := range test.parts {
			b.add(part, segment{})
		}
		var got []int
		for _, s := range b.Segments {
			got = append(got, s.Width)
		}
		if !slices.Equal(got, test.want) {
			t.Errorf("%v of %d have the widths %v, want %v", test.parts, test.total, got, test.want)
		}
	}
}

func TestTheOverviewDrawsEachCardOnceAndWrapsBetweenNodes(t *testing.T) {
	var o overview
	o.x = overviewWidth - 2*overviewStep
	o.add(nodeOf("a", "", occupancy.Card{Healthy: true, AllocatedPercent: 50, StrandedPercent: 50}, occupancy.Card{Healthy: true}, occupancy.Card{}))
	if diff := cmp.Diff(
		[]string{"M0 25h4v7h-4z", "M0 18h4v7h-4z", "M5 18h4v14h-4z", "M10 18h4v14h-4z", "a: 0.5 of 3 allocated, 0.5 stranded", "0 0 1240 32"},
		[]string{o.Allocated.String(), o.Stranded.String(), o.Free.String(), o.Unhealthy.String(), o.Blocks[0].Title, o.ViewBox()},
	); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}
