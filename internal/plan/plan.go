// Package plan says what applying some manifests would do to a cluster: what
// fits now, which nodes the autoscaler would buy, and what can never fit. It
// asks the autoscaler's own [decide.Grow], and changes nothing.
package plan

import (
	"context"
	"fmt"
	"slices"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/input"
)

// Plan is the output of `stowage plan -o json`.
type Plan struct {
	// Tally sums the workloads'.
	Tally
	Workloads []Workload `json:"workloads"`
	// Purchases leaves out the nodes that come whether or not the manifests are applied.
	Purchases []Purchase `json:"purchases"`
	// HourlyCost is that of the purchases that have a price. UnpricedNodes counts the other nodes.
	HourlyCost    float64 `json:"hourlyCost"`
	UnpricedNodes int     `json:"unpricedNodes"`
	// Notes says what was assumed or left out.
	Notes []string `json:"-"`
}

// Tally counts pods. The other numbers add up to Pods.
type Tally struct {
	Pods int `json:"pods"`
	// Running pods have a node already, and ask for the same as before.
	Running int `json:"running"`
	FitNow  int `json:"fitNow"`
	// OnNewNodes are on nodes that would be bought, or are on their way.
	OnNewNodes int `json:"onNewNodes"`
	NeverFit   int `json:"neverFit"`
}

func (t *Tally) add(other Tally) {
	t.Pods, t.Running, t.FitNow = t.Pods+other.Pods, t.Running+other.Running, t.FitNow+other.FitNow
	t.OnNewNodes, t.NeverFit = t.OnNewNodes+other.OnNewNodes, t.NeverFit+other.NeverFit
}

// Workload is what becomes of one workload's pods.
type Workload struct {
	input.Ref
	Tally
	// Seats is where those go that fit and do not run yet.
	Seats    []Seat    `json:"seats,omitempty"`
	Refusals []Refusal `json:"refusals,omitempty"`
}

// Seat is a workload's pods on one node.
type Seat struct {
	// Node may be a made-up name if New is set.
	Node  string `json:"node"`
	Group string `json:"group,omitempty"`
	New   bool   `json:"new"`
	Pods  int    `json:"pods"`
}

// Refusal is a workload's pods that never fit, for one reason.
type Refusal struct {
	Pods    int          `json:"pods"`
	Cause   decide.Cause `json:"cause"`
	Message string       `json:"message"`
}

// The causes of a [Refusal], beside those of decide.
const (
	// NotAdmitted pods would be refused by the API server, and so never be created.
	NotAdmitted decide.Cause = "NotAdmitted"
	// Expendable pods have too low a priority to be bought a node.
	Expendable decide.Cause = "Expendable"
)

// Purchase is the nodes to add to one group.
type Purchase struct {
	Group string `json:"group"`
	Nodes int    `json:"nodes"`
	// CPU, MemoryMiB, Cards, Model and HourlyPrice are those of one node.
	CPU         float64  `json:"cpu"`
	MemoryMiB   int64    `json:"memoryMiB"`
	Cards       int      `json:"cards"`
	Model       string   `json:"model,omitempty"`
	HourlyPrice *float64 `json:"hourlyPrice,omitempty"`
	HourlyCost  *float64 `json:"hourlyCost,omitempty"`
	// Delay says why the group cannot grow at this moment, if it cannot.
	Delay string `json:"delay,omitempty"`
}

// Make plans the manifests onto the cluster, and changes neither.
func Make(ctx context.Context, cluster *Cluster, manifests *input.Manifests) (*Plan, error) {
	p := newPlanner(cluster, manifests)
	if err := p.expand(manifests.Workloads); err != nil {
		return nil, err
	}
	if err := p.grow(ctx); err != nil {
		return nil, err
	}
	return p.report(ctx)
}

// planner is the state of one call of [Make].
type planner struct {
	cluster *Cluster
	objects objects
	// world is the cluster without the pods that the manifests replace, and with what has been bought so far as coming.
	world     decide.World
	workloads []*workload
	// growth is the last decision, which was about all the pods.
	growth *decide.Growth
	// bought counts by group the nodes that are bought for the manifests.
	bought map[string]int
	notes
}

func newPlanner(cluster *Cluster, manifests *input.Manifests) *planner {
	p := &planner{cluster: cluster, bought: map[string]int{}, notes: slices.Clone(cluster.notes)}
	p.objects = applied(cluster, manifests)
	if len(manifests.Profiles) > 0 && !cluster.fromFile {
		p.note("the CPUProfiles in the files are left out; apply them first, or plan with --nodes")
	}
	return p
}

type notes []string

// note says a thing once.
func (n *notes) note(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(*n, text) {
		*n = append(*n, text)
	}
}
