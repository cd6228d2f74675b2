package openstack

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Settings are how the whole cloud behaves. They can change while it runs.
type Settings struct {
	// Driver also decides whether the catalog has Heat. Changing it relabels the nodes.
	Driver Driver `json:"driver"`
	// ClusterStatus, if set, is the cluster's whatever happens. With most, resizes are accepted and dropped.
	ClusterStatus Status `json:"clusterStatus"`
	// AutoScalingEnabled sets the cluster's label auto_scaling_enabled.
	AutoScalingEnabled bool `json:"autoScalingEnabled"`
	// HideExtraSpecs is a policy of Nova's that keeps them from the project.
	HideExtraSpecs bool `json:"hideExtraSpecs"`
	// MaxLimit is the longest page, in Magnum and Nova.
	MaxLimit int `json:"maxLimit"`
	// MaxMicroversion is the minor number of Magnum's highest version.
	MaxMicroversion int             `json:"maxMicroversion"`
	TokenLifetime   metav1.Duration `json:"tokenLifetime"`

	// HoldConductor keeps what Magnum accepts in its queue, and every status as it is.
	HoldConductor bool `json:"holdConductor"`
	// ConductorDelay runs from a 202 until the change is stored.
	ConductorDelay metav1.Duration `json:"conductorDelay"`
	// DriverDelay runs from then until the driver acts on a resize, or raises.
	DriverDelay metav1.Duration `json:"driverDelay"`
	// SettleTime is the least that a status stays in progress.
	SettleTime metav1.Duration `json:"settleTime"`
}

func defaultSettings(driver Driver) Settings {
	return Settings{
		Driver: driver, MaxLimit: 1000, MaxMicroversion: 10, TokenLifetime: metav1.Duration{Duration: time.Hour},
		ConductorDelay: metav1.Duration{Duration: 50 * time.Millisecond}, SettleTime: metav1.Duration{Duration: 200 * time.Millisecond},
	}
}

func (s Settings) check() error {
	switch status := s.ClusterStatus; {
	case !slices.Contains(Drivers(), s.Driver):
		return fmt.Errorf("driver is %q; it must be one of %q", s.Driver, Drivers())
	case status != "" && !status.is(inProgress) && !status.is(complete) && !status.is(failed):
		return fmt.Errorf("clusterStatus is %q; give one such as %s, or none", status, CreateFailed)
	case s.MaxLimit < 1 || s.TokenLifetime.Duration <= 0:
		return errors.New("maxLimit and tokenLifetime must be positive")
	case s.MaxMicroversion < 1 || s.MaxMicroversion > lastMicroversion:
		return fmt.Errorf("maxMicroversion is %d; it must be from 1 to %d", s.MaxMicroversion, lastMicroversion)
	case min(s.ConductorDelay.Duration, s.DriverDelay.Duration, s.SettleTime.Duration) < 0:
		return errors.New("a delay cannot be negative")
	}
	return nil
}

// Configure edits the settings.
func (c *Cloud) Configure(edit func(*Settings)) error {
	return c.change(func(s *state, _ time.Time) error {
		settings := s.Settings
		edit(&settings)
		return s.configure(settings)
	})
}

func (s *state) configure(settings Settings) error {
	if err := settings.check(); err != nil {
		return err
	}
	if settings.Driver != s.Settings.Driver {
		for _, g := range s.Groups {
			for _, m := range g.Machines {
				m.Told, m.Marked = ordered, false
			}
		}
	}
	s.Settings = settings
	return nil
}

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

// Outage fails the next requests that match it. Those of the admin API never do.
type Outage struct {
	// Count is how many. The default is 1.
	Count int `json:"count,omitempty"`
	// Method and Path match any request if empty. Path may be any part of one, such as /resize.
	Method string `json:"method,omitempty"`
	Path   string `json:"path,omitempty"`
	// Status is 503 by default.
	Status int `json:"status,omitempty"`
	// AfterEffect carries the request out, and loses only its reply.
	AfterEffect bool `json:"afterEffect,omitempty"`
}

// Fail adds an outage. Where several match, the earliest counts.
func (c *Cloud) Fail(outage Outage) error {
	return c.change(func(s *state, _ time.Time) error { return s.addOutage(outage) })
}

// EndOutages drops those that have not run their course.
func (c *Cloud) EndOutages() error {
	return c.change(func(s *state, _ time.Time) error { s.Outages = nil; return nil })
}

func (s *state) addOutage(o Outage) error {
	o.Count, o.Status = cmp.Or(o.Count, 1), cmp.Or(o.Status, http.StatusServiceUnavailable)
	if o.Count < 0 || o.Status < 400 || o.Status > 599 {
		return errors.New("an outage needs a positive count, and a status from 400 to 599")
	}
	s.Outages = append(s.Outages, o)
	return nil
}

// takeOutage counts a request against the first outage that it matches.
func (s *state) takeOutage(r *http.Request) (Outage, bool) {
	i := slices.IndexFunc(s.Outages, func(o Outage) bool {
		return (o.Method == "" || strings.EqualFold(o.Method, r.Method)) && strings.Contains(r.URL.Path, o.Path)
	})
	if i < 0 {
		return Outage{}, false
	}
	outage := s.Outages[i]
	if s.Outages[i].Count--; outage.Count == 1 {
		s.Outages = slices.Delete(s.Outages, i, i+1)
	}
	return outage, true
}

// ExpireTokens ends every token that Keystone has issued.
func (c *Cloud) ExpireTokens() error {
	return c.change(func(s *state, _ time.Time) error { clear(s.Tokens); return nil })
}
