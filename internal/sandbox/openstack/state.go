package openstack

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/uuid"
)

// formatVersion is that of the state file.
const formatVersion = 1

// The groups that Magnum gives every cluster, and their roles.
const (
	DefaultMaster = "default-master"
	DefaultWorker = "default-worker"

	roleMaster = "master"
	roleWorker = "worker"
)

// state is the whole cloud. What is still to happen is in it as times, so a
// process that is killed loses nothing.
type state struct {
	Version  int      `json:"version"`
	Settings Settings `json:"settings"`

	ClusterID string `json:"clusterID"`
	progress
	Flavors []Flavor `json:"flavors"`
	Groups  []*group `json:"groups"`
	// LastSerial numbers the groups, as Magnum's database does.
	LastSerial int `json:"lastSerial"`
	// Leaving is the deleted servers whose nodes may be left.
	Leaving []Server `json:"leaving,omitempty"`
	// Queue is what Magnum has accepted and its conductor has not finished.
	Queue []*task `json:"queue,omitempty"`

	Tokens  map[string]token `json:"tokens"`
	Logins  int              `json:"logins"`
	Outages []Outage         `json:"outages,omitempty"`
	Resizes []Resize         `json:"resizes,omitempty"`
}

// progress is how the last change to a cluster or a group has gone.
type progress struct {
	Status  Status    `json:"status"`
	Reason  string    `json:"reason,omitempty"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
}

func (p *progress) enter(status Status, now time.Time) { p.Status, p.Updated = status, now }

func (p *progress) fail(status Status, reason string, now time.Time) {
	p.Status, p.Reason, p.Updated = status, reason, now
}

type group struct {
	ID     string            `json:"id"`
	Serial int               `json:"serial"`
	Name   string            `json:"name"`
	Role   string            `json:"role"`
	Flavor string            `json:"flavor"` // a name or an id
	Image  string            `json:"image"`
	Labels map[string]string `json:"labels,omitempty"`
	// Size is what Magnum has stored. The servers need not agree.
	Size int `json:"size"`
	limits
	progress

	BootTime time.Duration `json:"bootTime"`
	Faults   GroupFaults   `json:"faults"`
	// Machines is in order of number.
	Machines   []*machine `json:"machines"`
	LastNumber int        `json:"lastNumber"`
}

type limits struct {
	Min int  `json:"min"`
	Max *int `json:"max"`
}

// allow is false outside the limits. Like Magnum, it takes a maximum of 0 for none.
func (l limits) allow(size int) bool {
	return size >= l.Min && (l.Max == nil || *l.Max == 0 || size <= *l.Max)
}

func (g *group) isDefault() bool { return g.Name == DefaultMaster || g.Name == DefaultWorker }

// machine is a driver's place for a server: a Machine of Cluster API, or a member of a Heat group.
type machine struct {
	ID     string `json:"id"`
	Number int    `json:"number"`
	Fate   Fate   `json:"fate,omitempty"`

	Created time.Time `json:"created"`
	Boots   time.Time `json:"boots"`
	// Reports is when the inventory comes, and zero for never.
	Reports time.Time `json:"reports,omitzero"`
	// Marked puts it first in line whenever Cluster API next shrinks the group.
	Marked bool `json:"marked,omitempty"`
	// Told is the last step that [Nodes] has taken.
	Told step `json:"told"`
}

func (m *machine) status(now time.Time) ServerStatus {
	switch {
	case m.Fate == Refused:
		return ServerAbsent
	case now.Before(m.Boots):
		return ServerBuilding
	case m.Fate == Errored:
		return ServerError
	}
	return ServerActive
}

func (m *machine) isNode(now time.Time) bool { return m.Fate == Joins && !now.Before(m.Boots) }

func newID() string { return string(uuid.NewUUID()) }

func newState(driver Driver, now time.Time) *state {
	flavor := Flavor{ID: "3", Name: "m1.medium", VCPUs: 2, MemoryMiB: 4096, DiskGiB: 40}
	s := &state{
		Version: formatVersion, Settings: defaultSettings(cmp.Or(driver, ClusterAPI)), ClusterID: newID(),
		progress: progress{Status: CreateComplete, Created: now, Updated: now},
		Flavors:  []Flavor{flavor}, Tokens: map[string]token{},
	}
	s.store(&group{ID: newID(), Name: DefaultMaster, Role: roleMaster, Flavor: flavor.ID}, CreateComplete, now).seed(1, now)
	s.store(&group{ID: newID(), Name: DefaultWorker, Role: roleWorker, Flavor: flavor.ID}, CreateComplete, now)
	return s
}

func (s *state) store(g *group, status Status, now time.Time) *group {
	s.LastSerial++
	g.Serial, g.progress = s.LastSerial, progress{Status: status, Created: now, Updated: now}
	g.Image = cmp.Or(g.Image, defaultImage)
	s.Groups = append(s.Groups, g)
	return g
}

// seed gives the group running servers up to a number. Their nodes are the caller's to register.
func (g *group) seed(last int, now time.Time) {
	for g.LastNumber < last {
		g.LastNumber++
		g.Size++
		g.Machines = append(g.Machines, &machine{ID: newID(), Number: g.LastNumber, Created: now, Boots: now, Reports: now, Told: reported})
	}
}

// group finds one by name or id, or returns nil.
func (s *state) group(ident string) *group {
	if i := slices.IndexFunc(s.Groups, func(g *group) bool { return g.ID == ident || g.Name == ident }); i >= 0 {
		return s.Groups[i]
	}
	return nil
}

// flavor finds one by name or id.
func (s *state) flavor(ident string) (Flavor, bool) {
	if i := slices.IndexFunc(s.Flavors, func(f Flavor) bool { return f.ID == ident || f.Name == ident }); i >= 0 {
		return s.Flavors[i], true
	}
	return Flavor{}, false
}

func (s *state) clusterStatus() Status { return cmp.Or(s.Settings.ClusterStatus, s.Status) }

func loadState(path string, driver Driver) (*state, error) {
	data, err := os.ReadFile(path)
	if path == "" || errors.Is(err, fs.ErrNotExist) {
		s := newState(driver, time.Now())
		return s, s.Settings.check()
	} else if err != nil {
		return nil, err
	}
	s := &state{Tokens: map[string]token{}}
	err = json.Unmarshal(data, s)
	switch {
	case s.Version != 0 && s.Version != formatVersion:
		return nil, fmt.Errorf("%s has format %d, and this release reads format %d; use the release that made it", path, s.Version, formatVersion)
	case err != nil || s.Version == 0 || slices.Contains(s.Groups, nil) || s.group(DefaultMaster) == nil || s.group(DefaultWorker) == nil:
		return nil, fmt.Errorf("%s is damaged; remove it, and the cloud starts again without groups", path)
	}
	return s, nil
}

func (s *state) save(path string) error {
	if path == "" {
		return nil
	}
	data, err := json.Marshal(s)
	if err != nil {
		return err
	}
	if err := os.WriteFile(path+".new", data, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}
