package openstack

import (
	"errors"
	"fmt"
	"slices"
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
