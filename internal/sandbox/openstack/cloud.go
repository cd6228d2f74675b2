// Package openstack simulates what an autoscaler meets of an OpenStack cloud:
// Keystone, Magnum with one cluster, Nova and a little of Heat. It keeps the
// real services' traps, so a request that would do harm there does harm here.
package openstack

import (
	"errors"
	"net/http"
	"sync"
	"time"
)

// Where each service is, below the handler's root. Keystone is at the root itself.
const (
	KeystonePath = "/v3"
	MagnumPath   = "/container-infra"
	NovaPath     = "/compute"
	HeatPath     = "/orchestration"
	AdminPath    = "/admin"
)

// ClusterName is the name of the one cluster.
const ClusterName = "sandbox"

// Config says how to simulate a cloud.
type Config struct {
	// Secret is the token of the admin API, and the source of all [Credentials].
	Secret string
	// StateFile, if set, keeps the cloud from one process to the next.
	StateFile string
	// Driver is that of a new cloud. The default is [ClusterAPI].
	Driver Driver
}

// Cloud serves all its APIs as one handler. It starts with Magnum's two default
// groups, of which the workers' is empty.
type Cloud struct {
	credentials Credentials
	stateFile   string
	routes      *http.ServeMux
	// changed wakes Run.
	changed chan struct{}

	mu    sync.Mutex
	state *state
}

// New returns the cloud in the state file, or else a new one.
func New(config Config) (*Cloud, error) {
	if config.Secret == "" {
		return nil, errors.New("the simulated cloud needs a secret")
	}
	state, err := loadState(config.StateFile, config.Driver)
	if err != nil {
		return nil, err
	}
	c := &Cloud{
		credentials: CredentialsFor(config.Secret), stateFile: config.StateFile,
		routes: http.NewServeMux(), changed: make(chan struct{}, 1), state: state,
	}
	c.routeKeystone()
	c.routeMagnum()
	c.routeNova()
	c.routeHeat()
	c.routeAdmin()
	return c, state.save(c.stateFile)
}

// Credentials returns the ways to log in.
func (c *Cloud) Credentials() Credentials { return c.credentials }

func (c *Cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) { c.routes.ServeHTTP(w, r) }

// transact brings the cloud up to the present and calls f, which reports whether
// it changed anything. A change is on disk before anybody hears of it.
func (c *Cloud) transact(f func(s *state, now time.Time) (changed bool)) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	now := time.Now()
	advanced := c.state.advance(now)
	if changed := f(c.state, now); !changed && !advanced {
		return nil
	}
	select {
	case c.changed <- struct{}{}:
	default:
	}
	return c.state.save(c.stateFile)
}

// change is a transaction that can be refused. f then leaves the state as it is.
func (c *Cloud) change(f func(s *state, now time.Time) error) (err error) {
	saveErr := c.transact(func(s *state, now time.Time) bool { err = f(s, now); return err == nil })
	return errors.Join(err, saveErr)
}

// read is a transaction that only looks.
func read[T any](c *Cloud, f func(s *state, now time.Time) T) (value T) {
	// What the clock changed is derived again after a restart, and the next change reports a failing disk.
	_ = c.transact(func(s *state, now time.Time) bool { value = f(s, now); return false })
	return value
}
