package extender

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"

	"golang.org/x/sync/errgroup"
	certutil "k8s.io/client-go/util/cert"

	"stowage.dev/stowage/internal/serving"
	"stowage.dev/stowage/internal/serving/certificate"
)

// tlsFiles are all given or none.
type tlsFiles struct{ cert, key, clientCA string }

const tlsFlags = "--tls-cert-file, --tls-private-key-file and --client-ca-file"

// check refuses to let strangers reach the extender, since a call writes to a pod.
func (f tlsFiles) check(address string) error {
	local, err := serving.IsLoopback(address)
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

// config returns nil if there are no files.
func (f tlsFiles) config(ctx context.Context, group *errgroup.Group) (*tls.Config, error) {
	if f == (tlsFiles{}) {
		return nil, nil
	}
	clients, err := certutil.NewPool(f.clientCA)
	if err != nil {
		return nil, fmt.Errorf("--client-ca-file: %w", err)
	}
	config, err := certificate.Watch(ctx, group, f.cert, f.key)
	if err != nil {
		return nil, err
	}
	config.ClientCAs, config.ClientAuth = clients, tls.RequireAndVerifyClientCert
	return config, nil
}
