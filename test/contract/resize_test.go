package contract

import (
	"net/http"
	"strings"
	"testing"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

const resizePath = "/actions/resize"

func resizeIsConfirmed(t *testing.T, l *lab) {
	l.addGroups(object{"name": "gpu", "node_count": 0, "max_node_count": 0})
	provider := l.provider()
	equal(t, "a maximum of 0", l.group(provider, "gpu").Max, nil)

	must(t, l.resize(provider, "gpu", 0, 2))
	grown := l.group(provider, "gpu")
	equal(t, "size", grown.Size, 2)
	equal(t, "state", grown.State, cloud.GroupChanging)
	equal(t, "size of the default group", l.group(provider, openstack.DefaultWorker).Size, 0)

	must(t, l.resize(provider, "gpu", 0, 2)) // a repeat, as after a restart
	must(t, l.resize(provider, "gpu", 2, 3)) // while the first is in progress
	l.settle()
	equal(t, "servers", len(l.servers("gpu")), 3)
	equal(t, "state at last", l.group(provider, "gpu").State, cloud.GroupSettled)
}

func namedServersGo(t *testing.T, l *lab) {
	l.addGroups(object{"name": "gpu", "node_count": 4})
	provider, servers := l.provider(), l.servers("gpu")
	wantError(t, l.resize(provider, "gpu", 4, 2, servers[1]), cloud.Refused, "names of 2 servers")

	for range 2 {
		must(t, l.resize(provider, "gpu", 4, 2, servers[1], servers[3]))
		l.settle()
		equal(t, "servers", l.servers("gpu"), []string{servers[0], servers[2]})
	}
	must(t, l.resize(provider, "gpu", 2, 0, servers[0], servers[2]))
	l.settle()
	equal(t, "servers at last", l.servers("gpu"), nil)
}

func acceptedIsNotSuccess(t *testing.T, l *lab) {
	l.addGroups(object{"name": "gpu", "node_count": 3})
	provider, servers := l.impatientProvider(), l.servers("gpu")
	l.hold()
	for range 2 {
		wantError(t, l.resize(provider, "gpu", 3, 2, servers[1]), cloud.Unconfirmed, "Magnum accepted", "conductor")
	}
	equal(t, "size while the conductor is down", l.record("gpu").Size, 3)

	// Both requests now reach the driver, and together remove one server.
	l.drain()
	must(t, l.resize(provider, "gpu", 3, 2, servers[1]))
	equal(t, "servers", l.servers("gpu"), []string{servers[0], servers[2]})
}

func frozenClusterDropsResize(t *testing.T, l *lab) {
	provider, before := l.provider(), l.record(openstack.DefaultWorker)
	for _, status := range []openstack.Status{openstack.CreateFailed, openstack.CreateInProgress, openstack.DeleteInProgress, "ROLLBACK_FAILED"} {
		l.setClusterStatus(status)
		l.ask(http.MethodPost, resizePath, object{"node_count": 1}).want(http.StatusAccepted)
		l.drain()
		equal(t, "the group in "+string(status), l.record(openstack.DefaultWorker), before)

		if frozen := l.refresh(provider).Frozen; !strings.Contains(frozen, string(status)) {
			t.Errorf("frozen is %q, want %s named", frozen, status)
		}
		wantError(t, l.resize(provider, openstack.DefaultWorker, 0, 1), cloud.Refused, string(status))
	}
	l.setClusterStatus("ROLLBACK_COMPLETE")
	equal(t, "frozen", l.refresh(provider).Frozen, "")
	l.ask(http.MethodPost, resizePath, object{"node_count": 1}).want(http.StatusAccepted)
	l.drain()
	equal(t, "size", l.record(openstack.DefaultWorker).Size, 1)
}

func driverRaises(t *testing.T, l *lab) {
	const quota, other = "Quota exceeded for cores", "the image is gone"
	l.addGroups(object{"name": "gpu", "node_count": 1})
	provider := l.provider()

	// The second failure leaves the same record as the first, but for its time.
	l.makeDriverRaise("gpu", quota)
	for range 2 {
		wantError(t, l.resize(provider, "gpu", 1, 2), cloud.OutOfCapacity, quota)
	}
	l.makeDriverRaise("gpu", other)
	wantError(t, l.resize(provider, "gpu", 1, 2), cloud.Failed, other)
	failed := l.group(provider, "gpu")
	equal(t, "size", failed.Size, 1)
	equal(t, "state", failed.State, cloud.GroupFailed)
	wantError(t, failed.Failure, cloud.Failed, other)

	l.makeDriverRaise("gpu", "")
	must(t, l.resize(provider, "gpu", 1, 2))
	l.settle()
	equal(t, "the reason that Magnum keeps", l.record("gpu").Reason, other)
	equal(t, "failure after a success", l.group(provider, "gpu").Failure, nil)
}
