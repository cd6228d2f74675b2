package openstack

import (
	"slices"
	"time"
)

// Overview is the truth about the cloud, free of its APIs' quirks.
type Overview struct {
	Settings  Settings `json:"settings"`
	ClusterID string   `json:"clusterID"`
	Status    Status   `json:"status"`
	Groups    []Group  `json:"groups"`
	// Queued counts the requests that the conductor has yet to finish.
	Queued int `json:"queued"`
	// Logins counts the tokens ever issued.
	Logins int `json:"logins"`
	// Outages are those with requests left to fail.
	Outages []Outage `json:"outages"`
}

// Group finds one by name. It is the zero value if there is none.
func (o Overview) Group(name string) Group {
	if i := slices.IndexFunc(o.Groups, func(g Group) bool { return g.Name == name }); i >= 0 {
		return o.Groups[i]
	}
	return Group{}
}

// Group is a node group and its servers.
type Group struct {
	ID      string      `json:"id"`
	Name    string      `json:"name"`
	Default bool        `json:"default,omitempty"`
	Size    int         `json:"size"`
	Min     int         `json:"min"`
	Max     *int        `json:"max"`
	Status  Status      `json:"status"`
	Reason  string      `json:"reason,omitempty"`
	Faults  GroupFaults `json:"faults,omitzero"`
	Servers []Server    `json:"servers"`
}

// Server is one of a group's, or the place for one that Nova refused.
type Server struct {
	ID string `json:"id"`
	// Name is Nova's, as the driver chose it.
	Name  string `json:"name"`
	Group string `json:"group"`
	Role  string `json:"role"`
	// Number counts the group's servers from 1, and is never used twice. Heat's index is one less.
	Number int          `json:"number"`
	Status ServerStatus `json:"status"`
	Driver Driver       `json:"driver"`
	// HasNode is true once the node has been registered. It may have been deleted since.
	HasNode bool `json:"hasNode"`
}

// ProviderID is what the cloud controller gives the server's node.
func (s Server) ProviderID() string { return "openstack:///" + s.ID }

// NodeLabels are those that the driver gives the server's node.
func (s Server) NodeLabels() map[string]string { return s.Driver.nodeLabels(s.Group, s.Role) }

// ServerStatus is Nova's.
type ServerStatus string

// The statuses of a server.
const (
	ServerBuilding ServerStatus = "BUILD"
	ServerActive   ServerStatus = "ACTIVE"
	ServerError    ServerStatus = "ERROR"
	// ServerAbsent is for one that Nova does not list.
	ServerAbsent ServerStatus = "ABSENT"
)

// Resize is a request that Magnum accepted, whatever came of it.
type Resize struct {
	Time   time.Time `json:"time"`
	Group  string    `json:"group"`
	Count  int       `json:"count"`
	Remove []string  `json:"remove,omitempty"`
}

// resizesKept bounds the log.
const resizesKept = 1000

// Overview returns the cloud as it is now.
func (c *Cloud) Overview() Overview { return read(c, (*state).overview) }

// Resizes returns the latest, oldest first.
func (c *Cloud) Resizes() []Resize {
	return read(c, func(s *state, _ time.Time) []Resize { return slices.Clone(s.Resizes) })
}

func (s *state) overview(now time.Time) Overview {
	o := Overview{
		Settings: s.Settings, ClusterID: s.ClusterID, Status: s.clusterStatus(),
		Queued: len(s.Queue), Logins: s.Logins, Outages: slices.Clone(s.Outages),
	}
	for _, g := range s.Groups {
		o.Groups = append(o.Groups, s.describe(g, now))
	}
	return o
}

func (s *state) describe(g *group, now time.Time) Group {
	described := Group{
		ID: g.ID, Name: g.Name, Default: g.isDefault(), Size: g.Size, Min: g.Min, Max: g.Max,
		Status: g.Status, Reason: g.Reason, Faults: g.Faults,
	}
	for _, m := range g.Machines {
		described.Servers = append(described.Servers, s.server(g, m, now))
	}
	return described
}

func (s *state) server(g *group, m *machine, now time.Time) Server {
	return Server{
		ID: m.ID, Name: s.serverName(g, m), Group: g.Name, Role: g.Role, Number: m.Number,
		Status: m.status(now), Driver: s.Settings.Driver, HasNode: m.Told >= joined,
	}
}
