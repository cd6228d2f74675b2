package openstack

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// recorder fails its first call, and reports the others.
type recorder struct {
	failed atomic.Bool
	calls  chan string
}

func (r *recorder) note(verb string, server Server) error {
	if !r.failed.Swap(true) {
		return errors.New("the API server is down")
	}
	r.calls <- fmt.Sprint(verb, " ", server.Number)
	return nil
}

func (r *recorder) Join(_ context.Context, s Server, _ Flavor) error   { return r.note("join", s) }
func (r *recorder) Report(_ context.Context, s Server, _ Flavor) error { return r.note("report", s) }
func (r *recorder) Leave(_ context.Context, s Server) error            { return r.note("leave", s) }

func TestNodesAreToldInOrderAndAgainAfterAFailure(t *testing.T) {
	c, nodes := newCloud(t, Config{Driver: Heat}), &recorder{calls: make(chan string, 16)}
	var running sync.WaitGroup
	running.Go(func() { c.Run(t.Context(), nodes) })
	t.Cleanup(running.Wait)
	token := logIn(t, c)

	// Only the clock brings the first two calls about.
	spec := GroupSpec{Name: "gpu"}
	spec.BootTime.Duration = 20 * time.Millisecond
	_, err := c.Seed(spec)
	must(t, err)
	faults := GroupFaults{InventoryDelay: spec.BootTime}
	must(t, c.SetFaults("gpu", faults))
	resize(t, c, token, 4)
	equal(t, "calls", []string{<-nodes.calls, <-nodes.calls}, []string{"join 4", "report 4"})

	must(t, c.SetFaults("gpu", GroupFaults{NoInventory: true}))
	resize(t, c, token, 5)
	equal(t, "call", <-nodes.calls, "join 5")
	resize(t, c, token, 4, "0")
	equal(t, "call", <-nodes.calls, "leave 1")
}
