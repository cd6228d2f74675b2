package sandbox

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

// Component names one process of a sandbox.
type Component string

// The processes of a sandbox. The supervisor is the parent of the others.
const (
	Supervisor        Component = "sandbox"
	Etcd              Component = "etcd"
	APIServer         Component = "apiserver"
	ControllerManager Component = "controller-manager"
	Scheduler         Component = "scheduler"
	Controller        Component = "controller"
	Extender          Component = "extender"
	Gateway           Component = "bcs"
	Nodes             Component = "nodes"
	OpenStack         Component = "openstack"
	Autoscaler        Component = "autoscaler"
	Operator          Component = "operator"
	// KubeScheduler is the stock one. It runs only while Stowage's does not take its place.
	KubeScheduler Component = "kube-scheduler"

	// Dashboard is the key of a URL that the supervisor serves itself.
	Dashboard Component = "dashboard"
	// Keystone is the key of OpenStack's URL.
	Keystone Component = "keystone"
	etcdPeer Component = "etcd-peer" // a second port of etcd's
)

// ClusterID is the name of a sandbox to clients of its BCS gateway.
const ClusterID = "sandbox"

// nodeGracePeriod is long because simulated nodes renew their leases slowly.
const nodeGracePeriod = 5 * time.Minute

// clientLimits let a thousand nodes and their pods through in seconds.
var clientLimits = []string{"--kube-api-qps=5000", "--kube-api-burst=5000"}

func (s *Sandbox) flagsOf(component Component) []string {
	d, urls := s.Dir, s.urls
	serving := []string{
		"--bind-address=" + loopback,
		"--secure-port=" + portOf(urls[component]),
		"--tls-cert-file=" + d.cert("serving"),
		"--tls-private-key-file=" + d.key("serving"),
		"--client-ca-file=" + d.cert("ca"),
	}
	kubeconfig := d.KubeconfigOf(component.program())
	var flags []string
	switch component.program() {
	case APIServer:
		flags = append(flags, serving...)
		flags = append(flags,
			"--etcd-servers="+urls[Etcd],
			"--etcd-cafile="+d.cert("etcd-ca"),
			"--etcd-certfile="+d.cert("etcd"),
			"--etcd-keyfile="+d.key("etcd"),
			"--token-auth-file="+d.knownTokens(),
			"--authorization-mode=Node,RBAC",
			"--allow-privileged",
			"--service-cluster-ip-range=10.96.0.0/16",
			"--service-account-issuer=https://kubernetes.default.svc",
			"--service-account-key-file="+d.key("service-accounts"),
			"--service-account-signing-key-file="+d.key("service-accounts"),
			// The kubernetes Service cannot point at loopback.
			"--advertise-address="+loopback,
			"--endpoint-reconciler-type=none",
			// A simulated node is ready as it registers, so this taint would only be removed again.
			"--disable-admission-plugins=TaintNodesByCondition",
			"--shutdown-watch-termination-grace-period=1s",
		)
		if s.config.EmulatedVersion != "" {
			flags = append(flags, "--emulated-version="+s.config.EmulatedVersion)
		}
	case ControllerManager:
		flags = append(flags, clientLimits...)
		flags = append(flags,
			"--kubeconfig="+kubeconfig,
			"--secure-port=0",
			"--leader-elect=false",
			"--use-service-account-credentials",
			"--service-account-private-key-file="+d.key("service-accounts"),
			"--root-ca-file="+d.cert("ca"),
			// These serve kubelets, which are not there. The first would write to every
			// node, and the others keep recreating the plugin folder, by default under /usr/libexec.
			"--controllers=*,-ttl-controller,-persistentvolume-attach-detach-controller,-selinux-warning-controller",
			"--flex-volume-plugin-dir="+d.path("volume-plugins"),
			"--node-monitor-grace-period="+nodeGracePeriod.String(),
		)
	case Scheduler:
		// A killed scheduler's successor waits for the lease to run out.
		flags = slices.Concat(serving, clientLimits, electionFlags(8*time.Second, 6*time.Second, time.Second))
		flags = append(flags,
			"--kubeconfig="+kubeconfig,
			"--authentication-kubeconfig="+kubeconfig,
			"--authentication-skip-lookup",
			"--authorization-kubeconfig="+kubeconfig,
			"--serve-default-scheduler="+strconv.FormatBool(!s.config.WithoutStowage),
		)
	case KubeScheduler:
		flags = []string{"--kubeconfig=" + kubeconfig, "--secure-port=0", "--leader-elect=false"}
	case Controller:
		flags = []string{
			"--kubeconfig=" + kubeconfig,
			"--webhook-address=" + addressOf(urls[component]),
			"--webhook-url=" + urls[component],
			"--health-address=0",
			"--leader-elect=false",
		}
	case Extender:
		flags = []string{"--kubeconfig=" + kubeconfig, "--address=" + addressOf(urls[component])}
	case Gateway:
		flags = []string{"--kubeconfig=" + kubeconfig, "--address=" + addressOf(urls[component]), "--cluster-id=" + ClusterID}
	case Autoscaler:
		flags = s.autoscalerFlags()
	case Operator:
		flags = []string{"--kubeconfig=" + kubeconfig, "--health-address=0", "--leader-elect=false"}
	case OpenStack:
		flags = []string{string(d), string(s.config.CloudDriver)}
	default:
		flags = []string{string(d)}
	}
	return append(flags, s.replicaFlags(component)...)
}

// autoscalerFlags hurry it to the pace of a cloud whose servers boot in seconds.
func (s *Sandbox) autoscalerFlags() []string {
	patience := cmp.Or(s.config.ScaleDownAfter, DefaultScaleDownAfter)
	flags := []string{
		"--kubeconfig=" + s.Dir.KubeconfigOf(Autoscaler),
		"--cloud-provider=magnum",
		"--cloud-config=" + s.Dir.CloudConf(),
		"--cluster-name=" + openstack.ClusterName,
		"--scan-interval=1s",
		"--scale-down-unneeded-time=" + patience.String(),
		"--scale-down-delay-after-add=" + patience.String(),
		"--scale-down-delay-after-failure=" + min(patience, decide.DefaultTimers.AfterFailure).String(),
		"--node-delete-delay-after-taint=1s",
		"--cloud-refresh-interval=2s",
		"--leader-elect=false",
		"--health-address=0",
	}
	// The autoscaler takes groups by name or by role, and not both.
	if !slices.ContainsFunc(s.config.AutoscalerFlags, func(flag string) bool { return strings.HasPrefix(flag, "--nodes") }) {
		flags = append(flags, "--node-group-auto-discovery=magnum:role=worker")
	}
	return append(flags, s.config.AutoscalerFlags...)
}
