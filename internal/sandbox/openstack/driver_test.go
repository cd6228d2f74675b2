package openstack

import "testing"

// A careless request has to do harm here, or the tests that show none is done would prove nothing.
func TestDriversKeepTheirTraps(t *testing.T) {
	const second = "the id of the second server"
	type request struct {
		count  int
		remove string
	}
	for name, c := range map[string]struct {
		driver   Driver
		rival    bool
		requests []request
		want     []int
	}{
		"Heat removes by id":                       {Heat, false, []request{{2, second}}, []int{1, 3}},
		"Heat removes by index":                    {Heat, false, []request{{2, "0"}}, []int{2, 3}},
		"Heat drops the highest for a wrong id":    {Heat, false, []request{{2, "wrong"}}, []int{1, 2}},
		"Heat replaces at the same count":          {Heat, false, []request{{3, second}}, []int{1, 3, 4}},
		"Cluster API removes by id":                {ClusterAPI, false, []request{{2, second}}, []int{1, 3}},
		"Cluster API chooses for a wrong id":       {ClusterAPI, false, []request{{2, "wrong"}}, []int{2, 3}},
		"Cluster API remembers a mark":             {ClusterAPI, false, []request{{3, second}, {2, "wrong"}}, []int{1, 3}},
		"Cluster API leaves the size to its rival": {ClusterAPI, true, []request{{5, "wrong"}}, []int{1, 2, 3}},
		"Helm ignores the name":                    {CAPIHelm, false, []request{{2, second}}, []int{2, 3}},
	} {
		t.Run(name, func(t *testing.T) {
			cloud := newCloud(t, Config{Driver: c.driver})
			must(t, cloud.Configure(func(s *Settings) { s.AutoScalingEnabled = c.rival }))
			for _, r := range c.requests {
				if r.remove == second {
					r.remove = cloud.Overview().Group("gpu").Servers[1].ID
				}
				resize(t, cloud, logIn(t, cloud), r.count, r.remove)
			}
			equal(t, "servers", numbers(cloud), c.want)
		})
	}
}

func TestClusterAPIKeepsTheMarksOfAResizeThatRaises(t *testing.T) {
	cloud := newCloud(t, Config{Driver: ClusterAPI})
	token := logIn(t, cloud)
	must(t, cloud.SetFaults("gpu", GroupFaults{Servers: Refused}))
	resize(t, cloud, token, 4)
	must(t, cloud.SetFaults("gpu", GroupFaults{}))
	resize(t, cloud, token, 5)
	servers := cloud.Overview().Group("gpu").Servers

	// One is read before the Machine without a server, and one would be after it.
	resize(t, cloud, token, 3, servers[1].ID, servers[4].ID)
	equal(t, "servers after the rollback", numbers(cloud), []int{1, 2, 3, 4, 5})
	resize(t, cloud, token, 3)
	equal(t, "servers after a resize that names none", numbers(cloud), []int{1, 3, 5})
}
