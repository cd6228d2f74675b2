package openstack

import (
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// GroupFaults is what goes wrong in a group. The zero value is nothing.
type GroupFaults struct {
	// QuotaFull makes the driver raise when the group is to grow, so the count goes back.
	QuotaFull bool `json:"quotaFull,omitempty"`
	// Raise makes the driver raise on any resize, with this message.
	Raise string `json:"raise,omitempty"`

	// The rest befall the servers that are ordered from now on.
	Servers        Fate            `json:"servers,omitempty"`
	InventoryDelay metav1.Duration `json:"inventoryDelay,omitzero"`
	NoInventory    bool            `json:"noInventory,omitempty"`
}

// Fate is what becomes of a new server. Magnum keeps the count whatever it is.
type Fate string

// The fates.
const (
	Joins Fate = ""
	// Errored goes to ERROR for want of a host, at the end of its boot time.
	Errored Fate = "Error"
	// NeverJoins runs, and registers no node.
	NeverJoins Fate = "NeverJoin"
	// Refused is over Nova's quota: the driver has a place for it, and Nova has nothing.
	Refused Fate = "Refused"
)

// Nova's words for the two ways to run out. Clients match on them.
const (
	quotaMessage  = "Quota exceeded for instances: the project has none left (HTTP 403)"
	noHostMessage = "No valid host was found. There are not enough hosts available."
)

// mostServers is every group's quota. It keeps a slip of the hand from filling the memory.
const mostServers = 100_000

// failure is empty unless it is known by now that the server will never run.
func (m *machine) failure(now time.Time) string {
	switch m.status(now) {
	case ServerAbsent:
		return quotaMessage
	case ServerError:
		return noHostMessage
	}
	return ""
}

// SetFaults replaces a group's faults.
func (c *Cloud) SetFaults(group string, faults GroupFaults) error {
	return c.change(func(s *state, _ time.Time) error { return s.setFaults(group, faults) })
}

func (s *state) setFaults(name string, faults GroupFaults) error {
	g := s.group(name)
	switch {
	case g == nil:
		return fmt.Errorf("there is no group %q", name)
	case !slices.Contains([]Fate{Joins, Errored, NeverJoins, Refused}, faults.Servers):
		return fmt.Errorf("servers is %q; it must be %s, %s or %s", faults.Servers, Errored, NeverJoins, Refused)
	case faults.InventoryDelay.Duration < 0:
		return errors.New("inventoryDelay cannot be negative")
	}
	g.Faults = faults
	return nil
}
