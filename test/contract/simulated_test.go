package contract

import (
	"net/http/httptest"
	"testing"
	"time"

	"stowage.dev/stowage/internal/sandbox/openstack"
)

func TestSimulated(t *testing.T) { runSuite(t, newSimulated) }

type simulated struct {
	t     *testing.T
	cloud *openstack.Cloud
}

func newSimulated(t *testing.T) (site, backstage) {
	t.Parallel()
	cloud, err := openstack.New(openstack.Config{Secret: "contract"})
	must(t, err)
	server := httptest.NewServer(cloud)
	t.Cleanup(server.Close)
	s := simulated{t, cloud}
	must(t, cloud.AddFlavor(openstack.Flavor{Name: flavor, VCPUs: 8, MemoryMiB: 32 << 10}))
	s.configure(func(s *openstack.Settings) { s.SettleTime.Duration = time.Hour })
	return site{
		Keystone: server.URL, Magnum: server.URL + openstack.MagnumPath,
		Name: openstack.ClusterName, UUID: cloud.Overview().ClusterID, Credentials: cloud.Credentials(),
	}, s
}

func (s simulated) configure(edit func(*openstack.Settings)) { must(s.t, s.cloud.Configure(edit)) }

func (s simulated) hold() { s.configure(func(s *openstack.Settings) { s.HoldConductor = true }) }

func (s simulated) drain() {
	s.configure(func(s *openstack.Settings) { s.HoldConductor = false })
	for poll := time.Tick(5 * time.Millisecond); s.cloud.Overview().Queued > 0; {
		<-poll
	}
}

func (s simulated) settle() {
	s.drain()
	s.configure(func(s *openstack.Settings) { s.SettleTime.Duration = 0 })
	// Any call first brings the cloud up to date.
	s.configure(func(s *openstack.Settings) { s.SettleTime.Duration = time.Hour })
}

func (s simulated) setClusterStatus(status openstack.Status) {
	s.configure(func(s *openstack.Settings) { s.ClusterStatus = status })
}

func (s simulated) enableAutoScaling() {
	s.configure(func(s *openstack.Settings) { s.AutoScalingEnabled = true })
}

func (s simulated) setLimits(page, microversion int) {
	s.configure(func(s *openstack.Settings) { s.MaxLimit, s.MaxMicroversion = page, microversion })
}

func (s simulated) expireTokens() { must(s.t, s.cloud.ExpireTokens()) }

func (s simulated) makeDriverRaise(group, message string) {
	must(s.t, s.cloud.SetFaults(group, openstack.GroupFaults{Raise: message}))
}

func (s simulated) servers(group string) (ids []string) {
	for _, server := range s.cloud.Overview().Group(group).Servers {
		ids = append(ids, server.ID)
	}
	return ids
}
