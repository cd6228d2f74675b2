package e2e

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// door stands in for a Service: it forwards connections to one replica, or to none.
type door struct {
	address string
	knocks  atomic.Int32

	mu     sync.Mutex
	target string
}

func newDoor(t *testing.T) *door {
	t.Helper()
	listener, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	d := &door{address: listener.Addr().String()}
	go func() {
		for in, err := listener.Accept(); err == nil; in, err = listener.Accept() {
			d.knocks.Add(1)
			go d.forward(t, in)
		}
	}()
	return d
}

func (d *door) switchTo(target string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.target = target
}

func (d *door) forward(t *testing.T, in net.Conn) {
	defer in.Close()
	d.mu.Lock()
	target := d.target
	d.mu.Unlock()
	if target == "" {
		return
	}
	if out, err := new(net.Dialer).DialContext(t.Context(), "tcp", target); err == nil {
		defer out.Close()
		go func() { _, _ = io.Copy(out, in) }()
		_, _ = io.Copy(in, out)
	}
}
