package manifests

import (
	"cmp"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

// SchedulerPort is where a scheduler serves its health and its metrics.
const SchedulerPort = 10259

const (
	healthPort   = 8081
	metricsPort  = 8080
	webhookPort  = 9443
	extenderPort = 3456
	gatewayPort  = 8090

	tlsDir   = "/etc/stowage/tls"
	cloudDir = "/etc/stowage/cloud"
)

// components returns those that a release runs.
func components(namespace string, release *v1alpha1.Release) []*component {
	all := []*component{agent(release.Agent), controller(namespace, release.Controller)}
	if !release.Scheduler.Hosted {
		all = append(all, scheduler(release.Scheduler.ReplicatedSettings))
	}
	if release.Extender != nil {
		all = append(all, extender(release.Extender))
	}
	if release.Autoscaler != nil {
		all = append(all, autoscaler(namespace, release.Autoscaler))
	}
	if release.Gateway != nil {
		all = append(all, gateway(release.Gateway))
	}
	for _, c := range all {
		c.namespace, c.registry, c.version, c.pullSecrets = namespace, release.Registry, release.Version, release.ImagePullSecrets
	}
	return all
}

func replicated(account Account, settings v1alpha1.ReplicatedSettings, args ...string) *component {
	return &component{account: account, program: ControlProgram, replicas: cmp.Or(settings.Replicas, 2), settings: settings.PodSettings, args: args}
}

// managed is a component that is built on controller-runtime's manager.
func managed(account Account, settings v1alpha1.ReplicatedSettings, command, namespace string) *component {
	c := replicated(account, settings, command, "--namespace="+namespace)
	c.serveHealthAndMetrics()
	return c
}

func (c *component) serveHealthAndMetrics() {
	c.args = append(c.args, "--health-address="+anyAddress(healthPort), "--metrics-address="+anyAddress(metricsPort))
	c.ports = append(c.ports, c.metrics(metricsPort))
	c.health = HTTPHealth(corev1.URISchemeHTTP, healthPort)
}

func scheduler(settings v1alpha1.ReplicatedSettings) *component {
	// At kube-scheduler's 50 requests a second, the client would be the limit.
	c := replicated(Scheduler, settings, "scheduler", "--profiling=false", "--kube-api-qps=500", "--kube-api-burst=1000")
	c.requests = Requests("100m", "256Mi")
	c.ports = []port{c.metrics(SchedulerPort)}
	c.health = HTTPHealth(corev1.URISchemeHTTPS, SchedulerPort)
	return c
}

func controller(namespace string, settings v1alpha1.ReplicatedSettings) *component {
	c := managed(Controller, settings, "controller", namespace)
	c.requests = Requests("100m", "256Mi")
	c.args = append(c.args, "--webhook-address="+anyAddress(webhookPort))
	c.ports = append(c.ports, port{name: "webhook", number: webhookPort, service: WebhookService, exposedAs: 443})
	return c
}

func extender(settings *v1alpha1.ExtenderSettings) *component {
	c := replicated(Extender, v1alpha1.ReplicatedSettings{Replicas: 1, PodSettings: settings.PodSettings}, "extender")
	// It holds the cards that it has chosen in memory, so two would choose the same.
	c.alone = true
	c.requests = Requests("50m", "128Mi")
	c.serveTLS(extenderPort, settings.TLSSecret)
	c.args = append(c.args, "--client-ca-file="+path.Join(tlsDir, corev1.ServiceAccountRootCAKey))
	// The kubelet has no client certificate. The port opens once the cache is filled.
	c.health = tcpHealth(extenderPort)
	return c
}

func autoscaler(namespace string, settings *v1alpha1.AutoscalerSettings) *component {
	c := managed(Autoscaler, settings.ReplicatedSettings, "autoscaler", namespace)
	c.requests = Requests("100m", "256Mi")
	c.mountSecret("cloud", settings.CloudConfigSecret.Name, cloudDir)
	c.args = append(c.args, "--cluster-name="+literal(settings.ClusterName),
		"--cloud-config="+path.Join(cloudDir, string(cmp.Or(settings.CloudConfigSecret.Key, "cloud.conf"))))
	if !slices.ContainsFunc(settings.Args, func(arg string) bool {
		flag, _, _ := strings.Cut(arg, "=")
		return flag == "--nodes" || flag == "--node-group-auto-discovery"
	}) {
		c.args = append(c.args, "--node-group-auto-discovery=magnum:role=worker")
	}
	return c
}

func gateway(settings *v1alpha1.GatewaySettings) *component {
	c := replicated(Gateway, settings.ReplicatedSettings, "gateway", "--cluster-id="+literal(settings.ClusterID))
	c.requests = Requests("25m", "64Mi")
	c.serveTLS(gatewayPort, settings.TLSSecret)
	c.health = HTTPHealth(corev1.URISchemeHTTPS, gatewayPort)
	return c
}

func (c *component) serveTLS(number int32, secret v1alpha1.ObjectName) {
	c.mountSecret("tls", secret, tlsDir)
	c.args = append(c.args, "--address="+anyAddress(number),
		"--tls-cert-file="+path.Join(tlsDir, corev1.TLSCertKey), "--tls-private-key-file="+path.Join(tlsDir, corev1.TLSPrivateKeyKey))
	c.ports = append(c.ports, port{name: "https", number: number, service: string(c.account), exposedAs: number})
}

func agent(settings v1alpha1.PodSettings) *component {
	const hostRoot = "/host"
	c := &component{account: Agent, program: AgentProgram, settings: settings, args: []string{"--host-root=" + hostRoot}}
	// With less, a busy node would starve it past the two seconds that the runtime waits for its answer.
	c.requests = Requests("100m", "64Mi")
	c.serveHealthAndMetrics()
	c.mountHost("root", "/", corev1.HostPathDirectory, corev1.VolumeMount{MountPath: hostRoot, ReadOnly: true, MountPropagation: new(corev1.MountPropagationHostToContainer)})
	c.mountHost("cgroups", "/sys/fs/cgroup", corev1.HostPathDirectory, corev1.VolumeMount{})
	c.mountHost("nri", "/var/run/nri", corev1.HostPathDirectoryOrCreate, corev1.VolumeMount{})
	c.mountHost("cdi", "/var/run/cdi", corev1.HostPathDirectoryOrCreate, corev1.VolumeMount{})
	c.mountHost("state", "/var/lib/stowage", corev1.HostPathDirectoryOrCreate, corev1.VolumeMount{})
	return c
}

// literal keeps the kubelet from taking $(NAME) in an argument for a variable.
func literal(text string) string { return strings.ReplaceAll(text, "$", "$$") }

// SecretsOf names the Secrets that a release's pods need.
func SecretsOf(release *v1alpha1.Release) (names []string) {
	for _, secret := range release.ImagePullSecrets {
		names = append(names, secret.Name)
	}
	for _, c := range components("", release) {
		for _, volume := range c.volumes {
			if volume.Secret != nil {
				names = append(names, volume.Secret.SecretName)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
