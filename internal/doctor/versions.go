package doctor

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"
	baseversion "k8s.io/component-base/version"

	"stowage.dev/stowage/internal/agent/hostconfig"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/request"
)

// newestKubernetes is the release whose scheduler Stowage's is built from.
var newestKubernetes = version.MustParseMajorMinor(baseversion.DefaultKubeBinaryVersion)

// kubeletLag is how many minor releases Kubernetes lets a kubelet be behind the API server.
const kubeletLag = 3

func checkKubernetes(s *Snapshot) []Finding {
	const check = "KubernetesVersion"
	problem := fmt.Sprintf("The API server is Kubernetes %s, and Stowage runs on %s to %s", s.Kubernetes, kube.OldestKubernetes, newestKubernetes)
	switch {
	case s.Kubernetes.LessThan(kube.OldestKubernetes):
		return one(Error, check, problem, "Upgrade the cluster.")
	case s.Kubernetes.GreaterThan(newestKubernetes):
		return one(Warning, check, problem, "Upgrade Stowage. Until then its scheduler ignores what Kubernetes has added to pods since.")
	}
	return nil
}

// checkVersions goes by what the Node says, and so needs no agent.
func (p patient) checkVersions(s *Snapshot) []Finding {
	severity := Warning
	switch cards, _ := request.Cards(p.Node, nil); {
	case !runsAgents(p.Node):
		return nil
	case p.optedIn() || s.Preflight != nil:
	case cards > 0:
		severity = Note // it may be adopted next
	default:
		return nil
	}
	return slices.Concat(p.checkKubelet(s, severity), p.checkRuntime(severity))
}

func (p patient) checkKubelet(s *Snapshot, severity Severity) []Finding {
	const check = "KubeletVersion"
	switch kubelet := minorOf(p.Status.NodeInfo.KubeletVersion); {
	case kubelet == nil:
	case kubelet.GreaterThan(s.Kubernetes):
		return one(severity, check, fmt.Sprintf("The kubelet is %s, which is newer than the API server's %s", kubelet, s.Kubernetes), "Upgrade the control plane.")
	case kubelet.LessThan(kube.OldestKubernetes):
		return one(severity, check, fmt.Sprintf("The kubelet is %s, and Stowage is made for %s or later", kubelet, kube.OldestKubernetes), "Upgrade the node.")
	case kubelet.AddMinor(kubeletLag).LessThan(s.Kubernetes):
		return one(severity, check, fmt.Sprintf("The kubelet is %s, more than %d releases behind the API server's %s", kubelet, kubeletLag, s.Kubernetes), "Upgrade the node.")
	}
	return nil
}

func (p patient) checkRuntime(severity Severity) []Finding {
	const check = "RuntimeVersion"
	name, release, _ := strings.Cut(p.Status.NodeInfo.ContainerRuntimeVersion, "://")
	if name == "" || p.agentKnowsRuntime() {
		return nil
	}
	known := []hostconfig.Runtime{hostconfig.Containerd, hostconfig.CRIO}
	i := slices.IndexFunc(known, func(r hostconfig.Runtime) bool { return r.Name == name })
	if i < 0 {
		return one(severity, check, "The runtime is "+name+", which is not known to have NRI",
			fmt.Sprintf("For the node to opt in, use %s %s or %s %s, or later.", known[0].Name, known[0].Since, known[1].Name, known[1].Since))
	}
	if minor := minorOf(release); minor != nil && minor.LessThan(version.MustParseMajorMinor(known[i].Since)) {
		return one(severity, check, fmt.Sprintf("%s %s has no NRI validator, so a container with a grant would start unconfined while the agent is down", name, minor),
			"For the node to opt in, upgrade to "+known[i].Since+" or later.")
	}
	return nil
}

func minorOf(text string) *version.Version {
	parsed, err := version.ParseGeneric(text)
	if err != nil {
		return nil
	}
	return version.MajorMinor(parsed.Major(), parsed.Minor())
}

// releases has the components that run each version, or are about to.
func (s *Snapshot) releases() map[string]sets.Set[manifests.Account] {
	found := map[string]sets.Set[manifests.Account]{}
	add := func(account manifests.Account, pod *corev1.PodSpec) {
		for _, container := range pod.Containers {
			for _, program := range []manifests.Program{manifests.ControlProgram, manifests.AgentProgram} {
				if _, tag, ok := program.Split(container.Image); ok {
					tag, _, _ = strings.Cut(tag, "@")
					found[tag] = found[tag].Union(sets.New(account))
				}
			}
		}
	}
	for _, w := range s.workloads() {
		add(w.account, w.pod)
	}
	for i := range s.OwnPods {
		if pod := &s.OwnPods[i]; isCurrent(pod) {
			add(accountOf(pod), &pod.Spec)
		}
	}
	return found
}

// otherRelease reports whether the cluster runs a release that this program is not of.
func (s *Snapshot) otherRelease() bool {
	releases := s.releases()
	delete(releases, s.Version)
	return len(releases) > 0
}

func checkReleases(s *Snapshot) []Finding {
	const check, unreleased = "StowageVersion", "devel"
	releases := s.releases()
	tags := slices.Sorted(maps.Keys(releases))
	switch {
	case len(tags) > 1:
		for i, tag := range tags {
			tags[i] = fmt.Sprint(tag, " ", sets.List(releases[tag]))
		}
		return one(Warning, check, "Stowage's programs are of different versions: "+strings.Join(tags, ", "),
			"If no upgrade is under way, run 'stowage install' of the version that you want.")
	case s.otherRelease() && s.Version != unreleased:
		return one(Note, check, fmt.Sprintf("The cluster runs Stowage %s, and this program is %s", tags[0], s.Version),
			"Use the program of the cluster's version, or see with 'stowage diff' what 'stowage install' would change.")
	}
	return nil
}
