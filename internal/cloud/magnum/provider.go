// Package magnum is the [cloud.Provider] for OpenStack Magnum. It also reads
// flavors from Nova, and a group's servers from Heat or Nova, since Magnum has
// no route that lists them.
package magnum

import (
	"cmp"
	"context"
	"errors"
	"net"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/util/sets"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/textfile"
)

// Config says which cluster to serve, and as whom.
type Config struct {
	// CloudConfig is the path of a cloud.conf or a clouds.yaml, which are told apart
	// by content, of a folder that has one, or - for standard input. If it is empty,
	// clouds.yaml is looked for in the usual places.
	CloudConfig string
	// Cloud is the entry in clouds.yaml. The default is OS_CLOUD, or the only entry.
	Cloud string
	// Cluster is a name or a UUID.
	Cluster string
	// ConfirmWithin is how long an accepted resize may take to show. The default is 30 s.
	ConfirmWithin time.Duration
	// Dial, if set, opens every connection to the cloud.
	Dial DialFunc
}

// DialFunc is as [net.Dialer.DialContext].
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Provider serves one Magnum cluster.
type Provider struct {
	client        *client
	confirmWithin time.Duration

	// cluster is its UUID from the first Refresh on, so that no namesake can take its place.
	cluster string
	// groups and stack are from the last Refresh.
	groups []nodeGroup
	stack  string
	// sawHelmNode gives away magnum-capi-helm where the stack's name does not.
	sawHelmNode bool
	// listed has each group's servers, as [Provider.Instances] last found them.
	listed  map[string]sets.Set[string]
	flavors flavorCache
}

var _ cloud.Provider = (*Provider)(nil)

// New reads and checks the credentials. It makes no request: the first use logs in.
func New(config Config) (*Provider, error) {
	cluster := strings.TrimSpace(config.Cluster)
	switch {
	case cluster == "":
		return nil, errors.New("no cluster is named; give its name or UUID, as `openstack coe cluster list` shows them")
	case strings.Contains(cluster, "/"):
		return nil, errors.New("the cluster's name has a slash; give its name or UUID, as `openstack coe cluster list` shows them")
	case config.ConfirmWithin < 0:
		return nil, errors.New("the time to confirm a resize is negative")
	}
	load := func() (credentials, error) { return loadCredentials(config.CloudConfig, config.Cloud) }
	if config.CloudConfig == textfile.Stdin {
		load = sync.OnceValues(load) // it cannot be read again
	}
	first, err := load()
	if err != nil {
		return nil, err
	}
	return &Provider{
		client:        &client{credentials: first, reload: load, timeout: requestTimeout, dial: config.Dial},
		confirmWithin: cmp.Or(config.ConfirmWithin, 30*time.Second),
		cluster:       cluster,
		listed:        map[string]sets.Set[string]{},
	}, nil
}

// GPULabel is the label that the upstream autoscaler reads. No driver sets it.
func (*Provider) GPULabel() string { return "magnum.openstack.org/gpu" }
