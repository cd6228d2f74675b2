// Package contract runs one suite, through the real provider, on the simulated
// OpenStack and, with the build tag realmagnum, on real Keystone and Magnum.
// What holds on both is what other tests may expect of the simulator.
package contract

import (
	"testing"

	"stowage.dev/stowage/internal/sandbox/openstack"
)

// suite is in the order of what depends on what.
var suite = []struct {
	name string
	test func(*testing.T, *lab)
}{
	{"every way of logging in can resize", everyLoginCanResize},
	{"wrong credentials are unauthorized", wrongCredentialsAreUnauthorized},
	{"Keystone refuses a second scope", keystoneRefusesASecondScope},
	{"an expired token is replaced", expiredTokenIsReplaced},
	{"the microversion is negotiated", microversionIsNegotiated},
	{"many groups come in pages, with their true limits", manyGroupsComeInPages},
	{"a resize is confirmed", resizeIsConfirmed},
	{"the named servers go", namedServersGo},
	{"a 202 is not success", acceptedIsNotSuccess},
	{"a frozen cluster drops a resize", frozenClusterDropsResize},
	{"a driver that raises rolls the size back", driverRaises},
	{"errors have kinds", errorsHaveKinds},
	{"groups come and go", groupsComeAndGo},
	{"Magnum's own autoscaler is noticed", rivalIsNoticed},
	{"Magnum refuses bad requests", magnumRefusesBadRequests},
	{"Magnum has three shapes of error", magnumHasThreeShapesOfError},
	{"Magnum's lists mislead", magnumsListsMislead},
	{"Magnum accepts careless resizes", magnumAcceptsCarelessResizes},
}

func runSuite(t *testing.T, newCluster func(*testing.T) (site, backstage)) {
	for _, c := range suite {
		t.Run(c.name, func(t *testing.T) {
			site, backstage := newCluster(t)
			c.test(t, &lab{site: site, backstage: backstage, t: t})
		})
	}
}

// site is a new cluster, with only the default groups and no worker.
type site struct {
	// Keystone is the URL without /v3, and Magnum the one without /v1.
	Keystone, Magnum string
	Name, UUID       string
	Credentials      openstack.Credentials
}

// backstage does to that cluster what its API cannot.
type backstage interface {
	// hold stops the conductor. The API goes on accepting.
	hold()
	// drain lets the conductor deal with all that has been accepted.
	drain()
	// settle drains, and then completes what is in progress. Nothing else does.
	settle()
	setClusterStatus(status openstack.Status)
	enableAutoScaling()
	// setLimits sets the longest page, and the minor number of the highest microversion.
	setLimits(page, microversion int)
	expireTokens()
	// makeDriverRaise fails the group's resizes, until the message is empty.
	makeDriverRaise(group, message string)
	// servers are the driver's, oldest first. Unless told otherwise, it removes the oldest.
	servers(group string) []string
}

// The limits of a new cluster.
const (
	defaultPage         = 1000
	defaultMicroversion = 10
)
