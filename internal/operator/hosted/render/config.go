package render

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/kubernetes/pkg/scheduler/apis/config/scheme"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/bounded"
	"stowage.dev/stowage/internal/scheduler"
	"stowage.dev/stowage/internal/scheduler/policy"
)

var configKind = configv1.SchemeGroupVersion.WithKind("KubeSchedulerConfiguration")

// configuration has no defaults filled in, since they depend on the version that the scheduler emulates.
type configuration struct {
	*configv1.KubeSchedulerConfiguration
	// source is a profile's name, Configuration or Policy.
	source string
	notes  []string
}

func configure(spec *v1alpha1.HostedSchedulerSpec, document []byte) (*configuration, error) {
	c, err := load(spec, document)
	if err != nil {
		return nil, err
	}
	if len(c.Profiles) == 0 {
		c.Profiles = []configv1.KubeSchedulerProfile{{}}
	}
	if len(c.Profiles) == 1 && c.Profiles[0].SchedulerName == nil {
		c.Profiles[0].SchedulerName = new(string(cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName)))
	}
	if spec.Configuration == nil {
		// At kube-scheduler's 50 requests a second, the client would be the limit.
		c.ClientConnection.QPS, c.ClientConnection.Burst = 500, 1000
	}
	c.host(spec)
	return c, cmp.Or(c.refuseFiles(), c.elect(spec.LeaderElection))
}

func load(spec *v1alpha1.HostedSchedulerSpec, document []byte) (*configuration, error) {
	switch {
	case spec.Configuration != nil:
		written, err := decode(document)
		if err != nil {
			return nil, Refuse(v1alpha1.ReasonBadConfiguration, "Correct the configuration in the ConfigMap %s: %v", spec.Configuration.Name, err)
		}
		return &configuration{KubeSchedulerConfiguration: written, source: "Configuration"}, nil
	case spec.Policy != nil:
		translated, notes, err := policy.Translate(document)
		if err != nil {
			return nil, Refuse(v1alpha1.ReasonBadConfiguration, "Correct the policy in the ConfigMap %s: %v", spec.Policy.Name, err)
		}
		return &configuration{translated, "Policy", notes}, nil
	}
	profile := cmp.Or(spec.Profile, v1alpha1.ProfileStowage)
	profiles := []configv1.KubeSchedulerProfile{stockProfile(profile)}
	if profile == v1alpha1.ProfileStowage {
		profiles[0].SchedulerName = new(v1alpha1.SchedulerName)
		if spec.ServeDefaultScheduler {
			profiles = append(profiles, configv1.KubeSchedulerProfile{SchedulerName: new(corev1.DefaultSchedulerName)})
		}
	}
	return &configuration{KubeSchedulerConfiguration: &configv1.KubeSchedulerConfiguration{Profiles: profiles}, source: string(profile)}, nil
}

// decode is as strict as kube-scheduler. It leaves plugins' arguments as they are written, for the trial to judge.
func decode(document []byte) (*configv1.KubeSchedulerConfiguration, error) {
	if _, err := bounded.Tenant.YAML(document); errors.As(err, new(bounded.Excess)) {
		return nil, fmt.Errorf("it %w", err)
	}
	var declared metav1.TypeMeta
	switch err := yaml.Unmarshal(document, &declared); {
	case err != nil:
		return nil, err
	case declared.Kind == "Policy":
		return nil, errors.New("it is a Policy; name it in spec.policy")
	case declared.GroupVersionKind() != configKind:
		return nil, fmt.Errorf("it must have the apiVersion %s and the kind %s", configKind.GroupVersion(), configKind.Kind)
	}
	written := &configv1.KubeSchedulerConfiguration{}
	return written, runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), document, written)
}

// host sets what is not the configuration's to say.
func (c *configuration) host(spec *v1alpha1.HostedSchedulerSpec) {
	noteIf := func(holds bool, note string) {
		if holds {
			c.notes = append(c.notes, note)
		}
	}
	noteIf(c.ClientConnection.Kubeconfig != "", "clientConnection.kubeconfig is replaced by spec.kubeconfigSecret")
	noteIf(!ptr.Deref(c.LeaderElection.LeaderElect, true), "leaderElection.leaderElect is turned on, since old and new pods overlap")
	noteIf(c.DelayCacheUntilActive, "delayCacheUntilActive is turned off, since a pod that does not lead would never be ready")
	noteIf(ptr.Deref(c.EnableProfiling, spec.Profiling) != spec.Profiling, "enableProfiling is replaced by spec.profiling")

	c.SetGroupVersionKind(configKind)
	c.LeaderElection.LeaderElect, c.DelayCacheUntilActive = new(true), false
	// Beside --config, kube-scheduler ignores --profiling.
	c.EnableProfiling = new(spec.Profiling)
}

// refuseFiles keeps the trial from reading the operator's files. The pod has none to offer either.
func (c *configuration) refuseFiles() error {
	for i, extender := range c.Extenders {
		tls := ptr.Deref(extender.TLSConfig, configv1.ExtenderTLSConfig{})
		for _, file := range []struct{ field, path string }{{"ca", tls.CAFile}, {"cert", tls.CertFile}, {"key", tls.KeyFile}} {
			if file.path != "" {
				return Refuse(v1alpha1.ReasonBadConfiguration,
					"extenders[%d].tlsConfig.%[2]sFile names a file, which the scheduler's pod does not have; give its content in %[2]sData", i, file.field)
			}
		}
	}
	return nil
}

func (c *configuration) elect(spec v1alpha1.LeaderElection) error {
	election := &c.LeaderElection
	election.LeaseDuration = ptr.Deref(spec.LeaseDuration, election.LeaseDuration)
	election.RenewDeadline = ptr.Deref(spec.RenewDeadline, election.RenewDeadline)
	election.RetryPeriod = ptr.Deref(spec.RetryPeriod, election.RetryPeriod)
	election.ResourceNamespace = cmp.Or(election.ResourceNamespace, metav1.NamespaceSystem)
	election.ResourceName = cmp.Or(string(spec.LeaseName), election.ResourceName, c.defaultLeaseName())

	// With either fault the pods would be ready, and none would ever lead.
	if faults := validation.IsDNS1123Subdomain(election.ResourceName); len(faults) > 0 {
		return Refuse(v1alpha1.ReasonBadConfiguration, "A Lease cannot be called %q; set spec.leaderElection.leaseName", election.ResourceName)
	}
	if lease := election.LeaseDuration.Duration; lease != 0 && lease < time.Second {
		return Refuse(v1alpha1.ReasonBadConfiguration, "A Lease cannot last %s; set leaderElection.leaseDuration to 1s or more", lease)
	}
	return nil
}

// defaultLeaseName is that of whichever other scheduler may serve the same pods, so that only one of them does.
func (c *configuration) defaultLeaseName() string {
	switch names := c.names(); {
	case c.hasStowage():
		return v1alpha1.SchedulerName
	case slices.Contains(names, corev1.DefaultSchedulerName):
		return configv1.SchedulerDefaultLockObjectName
	default:
		return cmp.Or(strings.ToLower(names[0]), configv1.SchedulerDefaultLockObjectName)
	}
}

func (c *configuration) lease() types.NamespacedName {
	return types.NamespacedName{Namespace: c.LeaderElection.ResourceNamespace, Name: c.LeaderElection.ResourceName}
}

func (c *configuration) names() (names []string) {
	for _, profile := range c.Profiles {
		names = append(names, ptr.Deref(profile.SchedulerName, ""))
	}
	return names
}

// hasStowage is [scheduler.WantsPlugin] for profiles as they are written.
func (c *configuration) hasStowage() bool {
	return slices.Contains(c.names(), v1alpha1.SchedulerName) || slices.ContainsFunc(c.Profiles, func(profile configv1.KubeSchedulerProfile) bool {
		return profile.Plugins != nil && slices.ContainsFunc(profile.Plugins.MultiPoint.Enabled, func(p configv1.Plugin) bool { return p.Name == scheduler.Name })
	})
}
