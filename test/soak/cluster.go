package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	"go.uber.org/zap"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/openstack"
	"stowage.dev/stowage/internal/sandbox/simnode"
	"stowage.dev/stowage/test/audit"
)

var (
	//go:embed groups.yaml
	groupsFile string
	//go:embed metal.yaml
	metalFile string
)

// protectedNode is annotated to stay. It is also the oldest, which the cloud takes if it is given no name.
const protectedNode = "t4-1"

// cluster is a sandbox of this process's own, and the ways into it.
type cluster struct {
	client.Client
	running *sandbox.Sandbox
	urls    map[sandbox.Component]string
	web     *http.Client
	cloud   openstack.Admin
	etcd    *clientv3.Client
	history *audit.History

	fleet *input.Fleet
	metal []input.Machine
}

func startCluster(ctx context.Context, dir sandbox.Dir, lease time.Duration) (*cluster, error) {
	running, err := sandbox.Start(ctx, sandbox.Config{
		Dir: dir, Lease: lease, ScaleDownAfter: 2 * time.Second,
		AutoscalerFlags: []string{"--max-node-provision-time=15s", "--initial-node-group-backoff-duration=2s", "--max-node-group-backoff-duration=4s"},
	})
	if err != nil {
		return nil, err
	}
	c := &cluster{running: running, history: audit.NewHistory()}
	if err := c.connect(dir); err != nil {
		running.Stop()
		return nil, err
	}
	return c, nil
}

func (c *cluster) connect(dir sandbox.Dir) error {
	config, configErr := dir.RESTConfig()
	state, stateErr := dir.State()
	etcdTLS, tlsErr := dir.EtcdTLS().ClientConfig()
	if err := errors.Join(configErr, stateErr, tlsErr); err != nil {
		return err
	}
	var errs [4]error
	c.urls = state.URLs
	c.Client, errs[0] = dir.Client()
	c.web, errs[1] = rest.HTTPClientFor(config)
	c.cloud, errs[2] = dir.Cloud()
	c.etcd, errs[3] = clientv3.New(clientv3.Config{Endpoints: []string{c.urls[sandbox.Etcd]}, TLS: etcdTLS, Logger: zap.NewNop()})
	return errors.Join(errs[:]...)
}

func (c *cluster) stop() {
	_ = c.etcd.Close() // it has only read
	c.running.Stop()
}

func (c *cluster) addNodes(ctx context.Context) (err error) {
	if c.fleet, _, err = input.ReadFleet(input.Stdin, strings.NewReader(groupsFile)); err != nil {
		return err
	}
	if c.metal, _, err = input.ReadNodes(input.Stdin, strings.NewReader(metalFile)); err != nil {
		return err
	}
	if _, err := c.running.Dir.Furnish(ctx, c.fleet); err != nil {
		return err
	}
	return c.registerMetal(ctx)
}

func (c *cluster) registerMetal(ctx context.Context) error {
	_, err := simnode.Register(ctx, c, c.metal, sandbox.KubernetesVersion)
	return err
}

// awaitAudit waits until a verdict is good, and covers all that has been written by now.
func (c *cluster) awaitAudit(ctx context.Context, verdict func() error) error {
	now, err := c.etcd.Get(ctx, "any key")
	if err != nil {
		return err
	}
	return eventually(ctx, func(context.Context) error {
		if judged, _ := c.history.Progress(); judged < now.Header.Revision {
			return fmt.Errorf("the audit is at revision %d of %d", judged, now.Header.Revision)
		}
		return verdict()
	})
}

// requestTimeout lets go of a request that a fault has left hanging.
const requestTimeout = 5 * time.Second

const retryInterval = 500 * time.Millisecond

// eventually repeats an attempt until it succeeds.
func eventually(ctx context.Context, attempt func(context.Context) error) error {
	deadline := time.Now().Add(patience)
	for ctx.Err() == nil {
		brief, cancel := context.WithTimeout(ctx, requestTimeout)
		err := attempt(brief)
		cancel()
		if err == nil {
			return nil
		} else if time.Now().After(deadline) {
			return fmt.Errorf("after %s: %w", patience, err)
		}
		pause(ctx, retryInterval)
	}
	return ctx.Err()
}

// pause is false if ctx ends first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
