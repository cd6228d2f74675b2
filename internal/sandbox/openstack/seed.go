package openstack

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Flavor is a kind of server.
type Flavor struct {
	// ID is made up if it is empty.
	ID         string            `json:"id,omitempty"`
	Name       string            `json:"name"`
	VCPUs      int               `json:"vcpus"`
	MemoryMiB  int64             `json:"memoryMiB"`
	DiskGiB    int64             `json:"diskGiB"`
	ExtraSpecs map[string]string `json:"extraSpecs,omitempty"`
	// Hardware is what a server finds when it boots. The cloud only passes it on to [Nodes].
	Hardware json.RawMessage `json:"hardware,omitempty"`
}

// GroupSpec is a group that is there from the start, without passing through Magnum.
type GroupSpec struct {
	Name string `json:"name"`
	// Role is worker by default.
	Role string `json:"role,omitempty"`
	// Count is how many servers run at once. [Nodes] is not told that they come.
	Count int  `json:"count"`
	Min   int  `json:"min"`
	Max   *int `json:"max"`
	// Flavor is added unless the cloud has one of that name. Without a name, it is the cluster's.
	Flavor   Flavor          `json:"flavor"`
	BootTime metav1.Duration `json:"bootTime"`
	// Taken is the highest number that later servers must not have.
	Taken int `json:"taken,omitempty"`
}

// AddFlavor adds one, unless the cloud has one of that name.
func (c *Cloud) AddFlavor(flavor Flavor) error {
	return c.change(func(s *state, _ time.Time) error { s.addFlavor(flavor); return nil })
}

func (s *state) addFlavor(flavor Flavor) {
	if _, known := s.flavor(flavor.Name); !known && flavor.Name != "" {
		flavor.ID = cmp.Or(flavor.ID, newID())
		s.Flavors = append(s.Flavors, flavor)
	}
}

// Seed adds a group. One that exists takes the limits and the boot time, and
// gains those of the first Count numbers that it has never had. So seeding
// again brings back no server that has gone, and removes none.
func (c *Cloud) Seed(spec GroupSpec) (seeded Group, err error) {
	err = c.change(func(s *state, now time.Time) error { seeded, err = s.seed(spec, now); return err })
	return seeded, err
}

func (s *state) seed(spec GroupSpec, now time.Time) (Group, error) {
	switch {
	case spec.Name == "" || spec.Name == DefaultMaster || spec.Role == roleMaster:
		return Group{}, errors.New("a group needs a name, and cannot be the control plane's")
	case spec.Min < 0 || spec.Count > mostServers || !(limits{spec.Min, spec.Max}).allow(spec.Count):
		return Group{}, fmt.Errorf("the count of group %s is outside its limits", spec.Name)
	}
	s.addFlavor(spec.Flavor)
	g := s.group(spec.Name)
	if g == nil {
		g = s.store(&group{ID: newID(), Name: spec.Name, Role: cmp.Or(spec.Role, roleWorker), Labels: s.clusterLabels()}, CreateComplete, now)
	}
	if g.LastNumber == 0 {
		g.Flavor = cmp.Or(spec.Flavor.Name, s.group(DefaultWorker).Flavor)
	}
	g.seed(spec.Count, now)
	g.limits, g.BootTime, g.LastNumber = limits{spec.Min, spec.Max}, spec.BootTime.Duration, max(g.LastNumber, spec.Taken)
	return s.describe(g, now), nil
}
