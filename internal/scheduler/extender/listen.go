package extender

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"time"

	"golang.org/x/sync/errgroup"
	certutil "k8s.io/client-go/util/cert"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

const readPatience = 10 * time.Second

// tlsFiles are all given or none.
type tlsFiles struct{ cert, key, clientCA string }

const tlsFlags = "--tls-cert-file, --tls-private-key-file and --client-ca-file"

// check refuses to let strangers reach the extender, since a call writes to a pod.
func (f tlsFiles) check(address string) error {
	local, err := isLoopback(address)
	switch {
	case err != nil:
		return fmt.Errorf("--address: %w", err)
	case f != tlsFiles{} && (f.cert == "" || f.key == "" || f.clientCA == ""):
		return errors.New("give all of " + tlsFlags + ", or none")
	case f == tlsFiles{} && !local:
		return fmt.Errorf("--address %s is not on loopback, so it needs mutual TLS; give %s", address, tlsFlags)
	}
	return nil
}

func isLoopback(address string) (bool, error) {
	host, _, err := net.SplitHostPort(address)
	return host == "localhost" || net.ParseIP(host).IsLoopback(), err
}

// config returns nil if there are no files. A renewed certificate is picked up without a restart.
func (f tlsFiles) config(ctx context.Context, group *errgroup.Group) (*tls.Config, error) {
	if f == (tlsFiles{}) {
		return nil, nil
	}
	clients, err := certutil.NewPool(f.clientCA)
	if err != nil {
		return nil, fmt.Errorf("--client-ca-file: %w", err)
	}
	watcher, err := certwatcher.New(f.cert, f.key)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert-file and --tls-private-key-file: %w", err)
	}
	group.Go(func() error { return watcher.Start(ctx) })
	return &tls.Config{GetCertificate: watcher.GetCertificate, ClientCAs: clients, ClientAuth: tls.RequireAndVerifyClientCert}, nil
}

// serve answers until ctx ends, over TLS if it is configured.
func serve(ctx context.Context, address string, config *tls.Config, handler http.Handler) error {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	if config != nil {
		listener = tls.NewListener(listener, config)
	}
	server := &http.Server{Handler: handler, ReadTimeout: readPatience, IdleTimeout: 2 * time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
