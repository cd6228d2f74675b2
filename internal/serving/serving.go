// Package serving listens for HTTP, so that no client can hold a connection for ever or send headers without end.
package serving

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"time"
)

const (
	// ReadPatience is how long a request may take to arrive, unless a server says otherwise.
	ReadPatience = 10 * time.Second

	answerPatience = 30 * time.Second
	idlePatience   = 2 * time.Minute
	// maxHeaderBytes includes the URL, and has room for a gateway's filter of a thousand names.
	maxHeaderBytes = 128 << 10
)

// IsLoopback reports whether only this machine can reach host:port.
func IsLoopback(address string) (bool, error) {
	host, _, err := net.SplitHostPort(address)
	return IsLoopbackHost(host), err
}

// IsLoopbackHost is [IsLoopback] without a port.
func IsLoopbackHost(host string) bool { return host == "localhost" || net.ParseIP(host).IsLoopback() }

// Server is a handler and its timeouts. The handler limits the bodies that it reads.
type Server struct {
	Handler http.Handler
	// TLS is nil for plain HTTP.
	TLS *tls.Config
	// ReadPatience and AnswerPatience have defaults. The second runs from the end of the headers.
	ReadPatience, AnswerPatience time.Duration
	// Grace is how long calls in flight may go on when the server stops.
	Grace time.Duration
}

// Run answers at an address until ctx ends.
func (s Server) Run(ctx context.Context, address string) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	return s.Serve(ctx, listener)
}

// Serve answers until ctx ends, and closes the listener.
func (s Server) Serve(ctx context.Context, listener net.Listener) error {
	if s.TLS != nil {
		listener = tls.NewListener(listener, s.TLS)
	}
	server := &http.Server{
		Handler: s.Handler, MaxHeaderBytes: maxHeaderBytes,
		ReadTimeout: cmp.Or(s.ReadPatience, ReadPatience), WriteTimeout: cmp.Or(s.AnswerPatience, answerPatience), IdleTimeout: idlePatience,
	}
	stopped := make(chan struct{})
	defer context.AfterFunc(ctx, func() {
		defer close(stopped)
		draining, cancel := context.WithTimeout(context.WithoutCancel(ctx), s.Grace)
		defer cancel()
		if server.Shutdown(draining) != nil {
			_ = server.Close()
		}
	})()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	<-stopped
	return nil
}
