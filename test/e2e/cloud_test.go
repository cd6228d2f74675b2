package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/openstack"
	"stowage.dev/stowage/internal/sandbox/simnode"
)

const siteGroups = `nodeGroups:
- {name: fixed, count: 2, memory: 8Gi, cpu: {coresPerSocket: 2}}
- {name: spare, count: 1, min: 0, memory: 8Gi, cpu: {coresPerSocket: 2}}
- {name: t4, count: 1, min: 0, max: 2, hourlyPrice: 1.2, bootTime: 5s, memory: 32Gi, labels: {role: edge},
   taints: [{key: slow, effect: PreferNoSchedule}],
   cpu: {sockets: 2, coresPerSocket: 2, threadsPerCore: 2}, gpus: {count: 2, model: T4, memory: 16Gi}}
`

// site is a sandbox of a test's own, with a file of nodes. Its lab is the namespace default.
type site struct {
	*lab
	nodesFile string
}

// newCloudlessSite leaves a stopped sandbox with the nodes of siteGroups, as a release without a cloud did.
func newCloudlessSite(t *testing.T) *site {
	t.Helper()
	dir, nodesFile := sandbox.Dir(t.TempDir()), filepath.Join(t.TempDir(), "nodes.yaml")
	must(t, os.WriteFile(nodesFile, []byte(siteGroups), 0o600))
	machines, _, err := input.ReadNodes(nodesFile, nil)
	must(t, err)

	server, err := sandbox.StartAPIServer(t.Context(), sandbox.Config{Dir: dir})
	must(t, err)
	c, err := dir.Client()
	if err == nil {
		_, err = simnode.Register(t.Context(), c, machines, sandbox.KubernetesVersion)
	}
	server.Stop()
	must(t, err)

	state, err := dir.State()
	must(t, err)
	delete(state.URLs, sandbox.Keystone)
	earlier, err := json.Marshal(state)
	must(t, errors.Join(err, os.WriteFile(filepath.Join(string(dir), "sandbox.json"), earlier, 0o600),
		os.Remove(dir.CloudConf()), os.Remove(dir.CloudsYAML()), os.Remove(filepath.Join(string(dir), "pki", "openstack.token")),
		os.Remove(dir.KubeconfigOf(sandbox.OpenStack)), os.Remove(dir.KubeconfigOf(sandbox.Autoscaler))))

	s := &site{&lab{T: t, dir: dir, name: metav1.NamespaceDefault}, nodesFile}
	t.Cleanup(s.down)
	return s
}

func (s *site) up(flags ...string) string {
	s.Helper()
	greeting := mustStowage(s.T, append([]string{"up", "--detach", "--dir", string(s.dir), "--scale-down-after=1s"}, flags...)...)
	var err error
	s.WithWatch, err = s.dir.Client()
	must(s.T, err)
	return greeting
}

func (s *site) down() { s.Helper(); mustStowage(s.T, "down", "--dir", string(s.dir)) }

func (s *site) furnish(groups string) {
	s.Helper()
	fleet, _, err := input.ReadFleet(input.Stdin, strings.NewReader(groups))
	must(s.T, err)
	_, err = s.dir.Furnish(s.Context(), fleet)
	must(s.T, err)
}

func (s *site) admin() openstack.Admin {
	s.Helper()
	admin, err := s.dir.Cloud()
	must(s.T, err)
	return admin
}

func (s *site) overview() openstack.Overview {
	s.Helper()
	overview, err := s.admin().Overview(s.Context())
	must(s.T, err)
	return overview
}

func (s *site) nodeNamed(name string) *corev1.Node {
	s.Helper()
	node := &corev1.Node{}
	must(s.T, s.Get(s.Context(), client.ObjectKey{Name: name}, node))
	return node
}

func (s *site) hasNodes(want ...string) error {
	var nodes corev1.NodeList
	err := s.List(s.Context(), &nodes)
	var got []string
	for _, node := range nodes.Items {
		got = append(got, node.Name)
	}
	return errors.Join(err, unless(slices.Equal(got, want), fmt.Sprintf("the nodes are %v, want %v", got, want)))
}

func (s *site) killAndAwait(components ...sandbox.Component) {
	s.Helper()
	before, err := s.dir.State()
	must(s.T, err)
	for _, component := range components {
		if before.PIDs[component] == 0 {
			s.Fatalf("sandbox.json has no process id of %s: %v", component, before.PIDs)
		}
		must(s.T, syscall.Kill(before.PIDs[component], syscall.SIGKILL))
	}
	eventually(s.T, func() error {
		now, err := s.dir.State()
		must(s.T, err)
		_, err = s.admin().Overview(s.Context())
		for _, component := range components {
			pid := now.PIDs[component]
			err = errors.Join(err, unless(pid != 0 && pid != before.PIDs[component], string(component)+" has not been restarted"))
		}
		return err
	})
}

func TestTheLifeOfASandboxsCloud(t *testing.T) {
	t.Parallel()
	s := newCloudlessSite(t)
	bothCards := all(limit(v1alpha1.ResourceGPU, "2"), func(pod *corev1.Pod) { pod.Spec.NodeSelector = map[string]string{"role": "edge"} })

	t.Log("A folder without a cloud opens whole.")
	wantText(t, s.up(), "with 4 nodes and 2 cards")
	first := s.run("first", bothCards)
	wantEqual(t, "groups beside Magnum's own", len(s.overview().Groups)-2, 0)

	t.Log("Its nodes become the servers of the file's groups, and only an unneeded one above the minimum goes.")
	old := s.nodeNamed("t4-1")
	s.furnish(siteGroups)
	var described v1alpha1.NodeGroup
	must(t, s.Get(t.Context(), client.ObjectKey{Name: "t4"}, &described))
	wantEqual(t, "a plan made at once knows the group's nodes", described.Status.Template != nil, true)
	seeded := s.nodeNamed("t4-1")
	wantEqual(t, "the node's UID", seeded.UID, old.UID)
	wantEqual(t, "the provider id", seeded.Spec.ProviderID, s.overview().Group("t4").Servers[0].ProviderID())
	eventually(t, func() error { return s.hasNodes("fixed-1", "fixed-2", "t4-1") })

	t.Log("A server that is booting as the sandbox stops joins after the next up, which undoes no scaling.")
	s.submit("second", bothCards)
	eventually(t, func() error { return unless(len(s.overview().Group("t4").Servers) == 2, "no server has been ordered") })
	s.down()
	s.up("--nodes", s.nodesFile)
	wantEqual(t, "the second pod's node", s.running("second").Spec.NodeName, "t4-2")
	wantEqual(t, "the first pod", s.running("first").UID, first.UID)
	must(t, s.hasNodes("fixed-1", "fixed-2", "t4-1", "t4-2"))

	t.Log("A node that is bought is like the file's.")
	bought := s.nodeNamed("t4-2")
	bought.Labels[corev1.LabelHostname] = seeded.Name
	delete(bought.Labels, corev1.LabelInstanceTypeStable) // the older node was registered without one
	wantEqual(t, "labels", bought.Labels, seeded.Labels)
	wantEqual(t, "the driver's label", bought.Labels["node.cluster.x-k8s.io/nodegroup"], "t4")
	wantEqual(t, "the file's taint", slices.Contains(bought.Spec.Taints, corev1.Taint{Key: "slow", Effect: corev1.TaintEffectPreferNoSchedule}), true)
	wantEqual(t, "capacity", bought.Status.Capacity, seeded.Status.Capacity)
	wantEqual(t, "grants", s.audit(), 2)

	t.Log("The cloud and the autoscaler are restarted, and carry on.")
	s.killAndAwait(sandbox.OpenStack, sandbox.Autoscaler)
	s.kill("first")
	eventually(t, func() error { return s.hasNodes("fixed-1", "fixed-2", "t4-2") })
	resizes, err := s.admin().Resizes(t.Context())
	must(t, err)
	var asked []string
	for _, resize := range resizes {
		asked = append(asked, fmt.Sprint(resize.Group, " to ", resize.Count))
	}
	// A request that a restart leaves in doubt may be sent again.
	wantEqual(t, "resizes", slices.Compact(asked), []string{"spare to 0", "t4 to 2", "t4 to 1"})

	t.Log("Another driver relabels the nodes.")
	must(t, s.admin().Configure(t.Context(), func(settings *openstack.Settings) { settings.Driver = openstack.Heat }))
	eventually(t, func() error {
		labels := s.nodeNamed("t4-2").Labels
		return unless(labels["magnum.openstack.org/nodegroup"] == "t4" && labels["node.cluster.x-k8s.io/nodegroup"] == "", fmt.Sprint("the labels are ", labels))
	})

	t.Log("A sandbox whose groups can grow from nothing does not want the default nodes.")
	must(t, s.DeleteAllOf(t.Context(), &corev1.Node{}))
	bare, err := s.dir.IsBare(t.Context())
	must(t, err)
	wantEqual(t, "bare", bare, false)

	t.Log("A later file brings back the deleted nodes of its count, and raises limits.")
	s.furnish(`nodeGroups: [{name: fixed, count: 3, hourlyPrice: 0.5, memory: 8Gi, cpu: {coresPerSocket: 2}}]`)
	for _, server := range s.overview().Group("fixed").Servers {
		wantEqual(t, "the provider id", s.nodeNamed(input.NodeName("fixed", server.Number)).Spec.ProviderID, server.ProviderID())
	}
	eventually(t, func() error {
		var group v1alpha1.NodeGroup
		err := s.Get(t.Context(), client.ObjectKey{Name: "fixed"}, &group)
		status := group.Status
		return errors.Join(err, unless(status.Size == 3 && status.Coming == 0 && *group.Spec.MaxSize == 3 && status.HourlyPrice == "0.5", fmt.Sprintf("the group is %+v", group)))
	})

	t.Log("One with a lower count leaves a fixed group nothing to lose.")
	s.furnish(`nodeGroups: [{name: fixed, count: 1, memory: 8Gi, cpu: {coresPerSocket: 2}}]`)
	fixed := s.overview().Group("fixed")
	wantEqual(t, "size and limits", []int{fixed.Size, fixed.Min, *fixed.Max}, []int{3, 3, 3})
}

func TestUpLeavesSomebodyElsesCloudCredentialsAlone(t *testing.T) {
	t.Parallel()
	// The second folder is a sandbox from before there was a cloud.
	for _, files := range [][]string{{"clouds.yaml"}, {"clouds.yaml", "sandbox.lock"}} {
		dir := sandbox.Dir(t.TempDir())
		for _, name := range files {
			must(t, os.WriteFile(filepath.Join(string(dir), name), []byte("mine"), 0o600))
		}
		_, stderr, code := stowage(t, "up", "--detach", "--dir", string(dir))
		if kept, _ := os.ReadFile(dir.CloudsYAML()); code != 1 || string(kept) != "mine" || !strings.Contains(stderr, "clouds.yaml") {
			mustStowage(t, "down", "--dir", string(dir))
			t.Errorf("among %v, up exits with %d (%s), and the file holds %.20q", files, code, stderr, kept)
		}
	}
}

func TestUpRefusesAScaleDownTimeThatIsNotPositive(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	if _, stderr, code := stowage(t, "up", "--detach", "--dir", dir, "--scale-down-after=0s"); code != 2 || !strings.Contains(stderr, "give a positive duration") {
		mustStowage(t, "down", "--dir", dir)
		t.Errorf("up exits with %d: %s", code, stderr)
	}
}
