// Package certificate serves a certificate from files. It is apart from package
// serving so that the agent, which needs none, links no watcher.
package certificate

import (
	"context"
	"crypto/tls"
	"fmt"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"
)

// Watch returns a configuration that picks up a renewed certificate without a restart.
func Watch(ctx context.Context, group *errgroup.Group, certFile, keyFile string) (*tls.Config, error) {
	watcher, err := certwatcher.New(certFile, keyFile)
	if err != nil {
		return nil, fmt.Errorf("--tls-cert-file and --tls-private-key-file: %w", err)
	}
	group.Go(func() error { return watcher.Start(ctx) })
	return &tls.Config{GetCertificate: watcher.GetCertificate}, nil
}
