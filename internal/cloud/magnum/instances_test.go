package magnum

import (
	"cmp"
	"slices"
	"strings"
	"testing"

	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

func TestInstancesAreTheGroupsOwn(t *testing.T) {
	forDrivers(t, heedNames, func(t *testing.T, l *lab) {
		l.configure(func(s *openstack.Settings) { s.MaxLimit = 5 })
		// One name begins with the other, and the default group shares its stack with the control plane.
		for name, count := range map[string]int{"gpu": 12, "gpu-big": 2, openstack.DefaultWorker: 1, "empty": 0} {
			l.seed(name, count)
		}
		byID := func(a, b cloud.Instance) int { return cmp.Compare(a.ID, b.ID) }
		for _, name := range []string{"gpu", "gpu-big", openstack.DefaultWorker, "empty"} {
			var want []cloud.Instance
			for _, server := range l.servers(name) {
				want = append(want, cloud.Instance{ID: server.ID, Name: server.Name})
			}
			equal(t, name, slices.SortedFunc(slices.Values(l.instances(name)), byID), slices.SortedFunc(slices.Values(want), byID))
		}
	})
}

func TestStillbornServerIsFoundAndRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		driver  openstack.Driver
		fate    openstack.Fate
		byIndex bool
		cause   string
	}{
		"Heat, over quota":     {openstack.Heat, openstack.Refused, true, "Quota exceeded"},
		"Heat, no host":        {openstack.Heat, openstack.Errored, true, "No valid host"},
		"Cluster API, no host": {openstack.ClusterAPI, openstack.Errored, false, "No valid host"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, c.driver)
			l.seed("gpu", 1)
			l.growGPUsWith(c.fate)
			// A good server comes after it, which Heat would drop if the name were wrong.
			l.growGPUsWith(openstack.Joins)
			servers := l.servers("gpu")

			failed := slices.DeleteFunc(l.instances("gpu"), func(i cloud.Instance) bool { return i.Failure == nil })
			if len(failed) != 1 {
				t.Fatalf("the failed instances are %+v, want one", failed)
			}
			wantError(t, failed[0].Failure, cloud.OutOfCapacity, c.cause)
			equal(t, "id", failed[0].ID, map[bool]string{true: "1", false: servers[1].ID}[c.byIndex])

			must(t, l.resize("gpu", 3, 2, failed[0].ID))
			equal(t, "servers", l.servers("gpu"), []openstack.Server{servers[0], servers[2]})
		})
	}
}

func TestHeatMemberGoesByItsIndexUntilItHasAServer(t *testing.T) {
	l := newLab(t, openstack.Heat)
	servers := l.seedSpec(openstack.GroupSpec{Name: "gpu", Count: 2, BootTime: forever}).Servers
	must(t, l.resize("gpu", 2, 1, servers[1].ID))
	must(t, l.resize("gpu", 1, 3))

	var ids []string
	for _, instance := range l.instances("gpu") {
		ids = append(ids, instance.ID)
		equal(t, "failure", instance.Failure, nil)
	}
	equal(t, "ids, in which index 1 is not used again", ids, []string{servers[0].ID, "2", "3"})

	building := l.servers("gpu")
	must(t, l.resize("gpu", 3, 2, "2"))
	equal(t, "servers", l.servers("gpu"), []openstack.Server{building[0], building[2]})
}

func TestRunningHeatMemberIsNeverListedByItsIndex(t *testing.T) {
	l := newLab(t, openstack.Heat)
	server := l.seed("gpu", 1)[0]
	l.instances("gpu")
	// The last read but one was of the nested stack, with its map from indexes to servers.
	l.override(l.requests[len(l.requests)-2], l.rewritten(server.ID, "kube-minion"))
	_, err := l.Instances(t.Context(), "gpu")
	wantError(t, err, cloud.Unavailable, "which server member 0 is")
}

func TestInstancesAreNotGuessed(t *testing.T) {
	for name, c := range map[string]struct {
		driver openstack.Driver
		group  string
		words  string
	}{
		"the Helm driver":          {openstack.CAPIHelm, "gpu", "neither a Heat stack"},
		"names that are cut short": {openstack.ClusterAPI, strings.Repeat("g", 40), "cut short"},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t, c.driver)
			l.seed(c.group, 1)
			_, err := l.Instances(t.Context(), c.group)
			wantError(t, err, cloud.Unsupported, c.words)
		})
	}

	t.Run("a name that fits two groups", func(t *testing.T) {
		l := newLab(t, openstack.ClusterAPI)
		words := strings.Split(l.seed("gpu", 1)[0].Name, "-")
		l.seed("gpu-"+words[len(words)-3], 0)
		_, err := l.Instances(t.Context(), "gpu")
		wantError(t, err, cloud.Unsupported, "may also be of group")
	})
}

func TestServerThatIsBeingDeletedIsNotListed(t *testing.T) {
	l := newLab(t, openstack.ClusterAPI)
	servers := l.seed("gpu", 2)
	id := `"id":"` + servers[0].ID + `"`
	l.override("/servers/detail", l.rewritten(id, id+`,"OS-EXT-STS:task_state":"deleting"`))
	equal(t, "instances", l.instances("gpu"), []cloud.Instance{{ID: servers[1].ID, Name: servers[1].Name}})
}

func TestNamedFor(t *testing.T) {
	for server, want := range map[string]bool{
		"kube-abcde-gpu-b2c4d-f5g6h-j7k8l":      true,
		"kube-abcde-gpu-b2c4d-f5g6h":            true,
		"kube-abcde-gpu-infra-b2c4d-f5g6h":      true,
		"kube-abcde-gpu-large-b2c4d-f5g6h":      false,
		"kube-abcde-gpu2-b2c4d-f5g6h-j7k8l":     false,
		"kube-abcde-gpu-b2c4d-f5g6h-j7k8l-copy": false,
		"kube-other-gpu-b2c4d-f5g6h-j7k8l":      false,
	} {
		equal(t, server, namedFor(server, "kube-abcde", "gpu"), want)
	}
}
