package magnum

import (
	"context"
	"net/http"
	"testing"
	"time"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

func TestEveryDriverGrowsFromZero(t *testing.T) {
	forDrivers(t, openstack.Drivers(), func(t *testing.T, l *lab) {
		l.seed("gpu", 0)
		must(t, l.resize("gpu", 0, 2))
		equal(t, "servers", len(l.servers("gpu")), 2)
		equal(t, "servers of the default group", l.servers(openstack.DefaultWorker), nil)
	})
}

func TestOnlyTheNamedServersGo(t *testing.T) {
	forDrivers(t, heedNames, func(t *testing.T, l *lab) {
		servers := l.seed("gpu", 4)
		must(t, l.resize("gpu", 4, 2, servers[2].ID, servers[1].ID))
		equal(t, "servers", l.servers("gpu"), []openstack.Server{servers[0], servers[3]})
		must(t, l.resize("gpu", 2, 0, servers[0].ID, servers[3].ID))
		equal(t, "servers at last", l.servers("gpu"), nil)
	})
}

func TestResizeThatLeavesTheChoiceToTheDriverIsRefused(t *testing.T) {
	forDrivers(t, heedNames, func(t *testing.T, l *lab) {
		servers, stranger := l.seed("gpu", 3), l.seed("other", 1)[0]
		first, second := servers[0].ID, servers[1].ID
		for name, c := range map[string]struct {
			to     int
			remove []string
			words  string
		}{
			"no name":                    {2, nil, "names of 1 servers, and there are 0"},
			"too few":                    {1, []string{first}, "names of 2 servers"},
			"too many":                   {2, []string{first, second}, "and there are 2"},
			"a name at the same size":    {3, []string{first}, "names of 0 servers"},
			"a name while growing":       {4, []string{first}, "names of 0 servers"},
			"an empty name":              {2, []string{" "}, "empty"},
			"a name twice":               {1, []string{first, first}, "twice"},
			"another group's server":     {2, []string{stranger.ID}, "not one of its servers"},
			"a node's name":              {2, []string{servers[0].Name}, "not one of its servers"},
			"the index of a running one": {2, []string{"0"}, "not one of its servers"},
			"a negative size":            {-1, nil, "negative"},
		} {
			t.Run(name, func(t *testing.T) { wantError(t, l.resize("gpu", 3, c.to, c.remove...), cloud.Refused, c.words) })
		}
		l.wantNothingSent()
	})
}

func TestNothingIsRemovedWhileTheServersCannotBeListed(t *testing.T) {
	forDrivers(t, heedNames, func(t *testing.T, l *lab) {
		servers := l.seed("gpu", 2)
		for _, path := range []string{openstack.NovaPath, openstack.HeatPath} {
			must(t, l.sim.Fail(openstack.Outage{Path: path, Count: 100}))
		}
		wantError(t, l.resize("gpu", 2, 1, servers[0].ID), cloud.Unavailable, "cannot list the servers")
		l.wantNothingSent()
	})
}

func TestHelmDriverIsNeverShrunk(t *testing.T) {
	l := newLab(t, openstack.CAPIHelm)
	servers := l.seed("gpu", 2)
	wantError(t, l.resize("gpu", 2, 1, servers[1].ID), cloud.Refused, "magnum-capi-helm")
	l.wantNothingSent()
}

func TestHelmDriverIsKnownByItsNodesToo(t *testing.T) {
	l := newLab(t, openstack.CAPIHelm)
	servers := l.seed("gpu", 2)
	for _, cluster := range []string{openstack.ClusterName, l.sim.Overview().ClusterID} {
		l.override("/clusters/"+cluster, l.rewritten(`"stack_id"`, `"was_stack_id"`))
	}
	equal(t, "labels of an unknown driver", l.described("gpu").NodeLabels, nil)

	l.MemberOf(nodeOf(servers[0]))
	wantError(t, l.resize("gpu", 2, 1, servers[1].ID), cloud.Refused, "magnum-capi-helm")
	l.wantNothingSent()
}

func TestHeatStackWithASurplusIsNotShrunk(t *testing.T) {
	l := newLab(t, openstack.Heat)
	group := l.seedSpec(openstack.GroupSpec{Name: "gpu", Count: 3})
	l.override("/nodegroups/"+group.ID, l.rewritten(`"node_count":3`, `"node_count":2`))
	wantError(t, l.resize("gpu", 2, 1, group.Servers[0].ID), cloud.Changed, "has 3 members")
	l.wantNothingSent()
}

func TestClusterAPIRemovesNothingBesideAMachineWithoutAServer(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	running := l.seed("gpu", 1)[0]
	l.growGPUsWith(openstack.Refused)
	servers := l.servers("gpu")
	wantError(t, l.resize("gpu", 2, 1, running.ID), cloud.Failed, "providerID")
	equal(t, "servers", l.servers("gpu"), servers)
}

func TestResizeIsSentOnceAndMayBeRepeated(t *testing.T) {
	for name, arrived := range map[string]bool{"the request is lost": false, "the reply is lost": true} {
		t.Run(name, func(t *testing.T) {
			forDrivers(t, heedNames, func(t *testing.T, l *lab) {
				servers := l.seed("gpu", 3)
				must(t, l.sim.Fail(openstack.Outage{Path: "/resize", Status: http.StatusGatewayTimeout, AfterEffect: arrived}))
				err := l.resize("gpu", 3, 2, servers[1].ID)
				wantError(t, err, cloud.Unavailable, "504")
				equal(t, "in doubt", cloud.KindOf(err).InDoubt(), true)
				equal(t, "resizes sent", l.asked("/resize"), 1)

				l.restart()
				must(t, l.resize("gpu", 3, 2, servers[1].ID))
				equal(t, "resizes accepted", len(l.sim.Resizes()), 1)
				equal(t, "servers", l.servers("gpu"), []openstack.Server{servers[0], servers[2]})
			})
		})
	}
}

// beforeResize acts between the provider's last look and its request.
func (l *lab) beforeResize(act func() error) {
	l.override("/resize", func(w http.ResponseWriter, r *http.Request) {
		l.override("/resize", nil)
		if err := act(); err != nil {
			l.t.Error(err)
		}
		l.sim.ServeHTTP(w, r)
	})
}

func TestResizeOutlastsAnExpiryOrAnOutageOnItsWay(t *testing.T) {
	for name, mishap := range map[string]func(*openstack.Cloud) error{
		"expiry": (*openstack.Cloud).ExpireTokens,
		"outage": func(sim *openstack.Cloud) error { return sim.Fail(openstack.Outage{Method: http.MethodGet, Count: 8}) },
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, openstack.ClusterAPI)
			l.beforeResize(func() error { return mishap(l.sim) })
			must(t, l.resize(openstack.DefaultWorker, 0, 1))
			equal(t, "resizes accepted", len(l.sim.Resizes()), 1)
		})
	}
}

func TestClusterThatFreezesOnTheWayRefuses(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.confirmWithin = 2 * time.Second
	l.beforeResize(func() error {
		return l.sim.Configure(func(s *openstack.Settings) { s.ClusterStatus = openstack.DeleteInProgress })
	})
	wantError(t, l.resize(openstack.DefaultWorker, 0, 1), cloud.Refused, "DELETE_IN_PROGRESS")
}

func TestCancelledResizeIsInDoubt(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.configure(func(s *openstack.Settings) { s.HoldConductor = true })
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	l.beforeResize(func() error { cancel(); return nil })
	if err := l.Resize(ctx, cloud.Resize{Group: openstack.DefaultWorker, To: 1}); !cloud.KindOf(err).InDoubt() {
		t.Errorf("error %v is of kind %q, want one in doubt", err, cloud.KindOf(err))
	}
}

func TestSizeThatASlowDriverTakesBackIsNoSuccess(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	l.configure(func(s *openstack.Settings) { s.DriverDelay.Duration = 2 * driverGrace })
	must(t, l.sim.SetFaults(openstack.DefaultWorker, openstack.GroupFaults{QuotaFull: true}))
	wantError(t, l.resize(openstack.DefaultWorker, 0, 1), cloud.OutOfCapacity, "Quota exceeded")
	equal(t, "size", l.described(openstack.DefaultWorker).Size, 0)
}

func TestLaterFailureKeepsTheSizeAndIsReported(t *testing.T) {
	l := newLab(t, openstack.Heat)
	l.seed("gpu", 0)
	l.growGPUsWith(openstack.Errored)
	group := l.described("gpu")
	equal(t, "size", group.Size, 1)
	equal(t, "state", group.State, cloud.GroupFailed)
	wantError(t, group.Failure, cloud.OutOfCapacity, "No valid host")
	wantError(t, l.resize("gpu", 0, 1), cloud.OutOfCapacity, "No valid host")
}

func TestJudge(t *testing.T) {
	const done status = "UPDATE_COMPLETE"
	seen := func(size int, ofGroup, ofCluster status) observation {
		return observation{nodeGroup{Size: size, Status: ofGroup}, cluster{Status: ofCluster}}
	}
	failure := func(ofGroup, ofCluster, at string) observation {
		return observation{nodeGroup{Size: 1, Status: updateFailed, Reason: ofGroup, UpdatedAt: at}, cluster{Status: updateFailed, Reason: ofCluster}}
	}
	idle, busy := seen(1, done, done), seen(1, updateInProgress, updateInProgress)

	// Each is a resize from 1 to 2.
	for name, c := range map[string]struct {
		before, now observation
		last, want  progress
	}{
		"a stale read":                   {idle, idle, queued, queued},
		"the driver is at work":          {idle, seen(2, updateInProgress, done), queued, withDriver},
		"the driver has returned":        {idle, seen(2, updateInProgress, updateInProgress), withDriver, accepted},
		"the cluster was marked already": {busy, seen(2, updateInProgress, updateInProgress), queued, stored},
		"done between two reads":         {idle, seen(2, done, done), queued, accepted},
		"rolled back between two reads":  {idle, failure("new", "new", "1"), queued, rolledBack},
		"an old failure":                 {failure("old", "old", "1"), failure("old", "old", "1"), queued, queued},
		"the same failure again":         {failure("old", "old", "1"), failure("old", "old", "2"), queued, rolledBack},
		"the earlier change fails":       {busy, failure("no host", "a stack failed", "1"), queued, queued},
		"someone asks for another size":  {idle, seen(5, updateInProgress, updateInProgress), queued, overtaken},
		"someone asks for the old size":  {idle, busy, withDriver, overtaken},
	} {
		equal(t, name, judge(c.before, c.now, 2, c.last), c.want)
	}
}
