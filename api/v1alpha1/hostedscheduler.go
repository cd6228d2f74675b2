package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// HostedScheduler is a scheduler that runs in this cluster and serves another, the tenant.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=stowage
// +kubebuilder:subresource:status
// +kubebuilder:subresource:scale:specpath=.spec.replicas,statuspath=.status.replicas,selectorpath=.status.selector
// +kubebuilder:printcolumn:name="Profile",type=string,JSONPath=`.status.profile`
// +kubebuilder:printcolumn:name="Tenant",type=string,JSONPath=`.status.tenant.version`,description="The tenant's Kubernetes version"
// +kubebuilder:printcolumn:name="Desired",type=integer,JSONPath=`.spec.replicas`
// +kubebuilder:printcolumn:name="Ready",type=integer,JSONPath=`.status.readyReplicas`
// +kubebuilder:printcolumn:name="Status",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].reason`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Lease",type=string,JSONPath=`.status.lease`,priority=1
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
// +kubebuilder:validation:XValidation:rule="self.metadata.name.matches('^[a-z]([-a-z0-9]{0,53}[a-z0-9])?$')",message="the name is part of a Service's: begin it with a letter, use no dots, and keep it to 55 characters"
type HostedScheduler struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec HostedSchedulerSpec `json:"spec"`

	// Status is there from the start, or Helm and Flux would take a new HostedScheduler for a ready one.
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status HostedSchedulerStatus `json:"status,omitzero"`
}

// LabelHostedScheduler has a HostedScheduler's name on all its parts, and selects its pods.
const LabelHostedScheduler = "stowage.dev/hosted-scheduler"

// AnnotationRestart is copied from a HostedScheduler to its pods, so a new value replaces them.
const AnnotationRestart = "stowage.dev/restart"

// AnnotationConfigHash on a HostedScheduler's pods covers the content of their configuration, kubeconfig and certificate.
const AnnotationConfigHash = "stowage.dev/config-hash"

// HostedSchedulerSpec says whom to serve, and how. The Secrets and ConfigMaps that it names are in its namespace.
//
// +kubebuilder:validation:XValidation:rule="[has(self.profile), has(self.configuration), has(self.policy)].filter(given, given).size() <= 1",message="give only one of profile, configuration and policy"
// +kubebuilder:validation:XValidation:rule="!has(self.schedulerName) || has(self.policy) || self.?profile.orValue('Stowage') != 'Stowage'",message="schedulerName is for a stock profile or a policy; the profile Stowage serves stowage-scheduler, and a configuration names its own"
// +kubebuilder:validation:XValidation:rule="!self.?serveDefaultScheduler.orValue(false) || !has(self.configuration) && !has(self.policy) && self.?profile.orValue('Stowage') == 'Stowage'",message="serveDefaultScheduler is for the profile Stowage"
type HostedSchedulerSpec struct {
	// KubeconfigSecret leads to the tenant.
	KubeconfigSecret KubeconfigSecret `json:"kubeconfigSecret"`

	// Profile is Stowage, unless there is a configuration or a policy.
	// +optional
	Profile SchedulerProfile `json:"profile,omitempty"`

	// Configuration is a KubeSchedulerConfiguration. Its default key is config.yaml.
	// +optional
	Configuration *ConfigMapKey `json:"configuration,omitempty"`

	// Policy is a scheduler Policy of Kubernetes 1.22 or earlier. Its default key is policy.cfg.
	// +optional
	Policy *ConfigMapKey `json:"policy,omitempty"`

	// SchedulerName is what a stock profile or a policy serves, in place of default-scheduler.
	// +optional
	// +kubebuilder:validation:XValidation:rule="self != 'stowage-scheduler'",message="only the profile Stowage can serve stowage-scheduler"
	SchedulerName ObjectName `json:"schedulerName,omitempty"`

	// ServeDefaultScheduler has the profile Stowage serve default-scheduler too, in a tenant without a kube-scheduler.
	// +optional
	ServeDefaultScheduler bool `json:"serveDefaultScheduler,omitempty"`

	// FeatureGates are kube-scheduler's, by name.
	// +optional
	// +kubebuilder:validation:MaxProperties=256
	// +kubebuilder:validation:XValidation:rule="self.all(gate, gate.matches('^[A-Za-z0-9]+$'))",message="a feature gate's name has only letters and digits"
	FeatureGates map[string]bool `json:"featureGates,omitempty"`

	// LeaderElection is always on, since old and new pods overlap. What is unset
	// comes from the configuration, or else is kube-scheduler's default.
	// +optional
	LeaderElection LeaderElection `json:"leaderElection,omitzero"`

	// TLS is for the scheduler's own port, 10259.
	// +optional
	TLS ServingTLS `json:"tls,omitzero"`

	// Profiling serves /debug/pprof.
	// +optional
	Profiling bool `json:"profiling,omitempty"`

	// Verbosity is the scheduler's -v.
	// +optional
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=10
	Verbosity *int32 `json:"verbosity,omitempty"`

	// Image is one of stowage-control, by default the operator's own. If its name
	// has kube-scheduler in it, it is a stock scheduler, and its tag says which Kubernetes.
	// +optional
	// +kubebuilder:validation:MaxLength=512
	Image string `json:"image,omitempty"`

	// ImagePullSecrets are for pulling the image.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Replicas is the number of pods, of which one leads.
	// +optional
	// +kubebuilder:default=2
	// +kubebuilder:validation:Minimum=0
	// +kubebuilder:validation:Maximum=16
	Replicas *int32 `json:"replicas,omitempty"`

	// Spread says how firmly several replicas keep to different nodes and zones. The default is Preferred.
	// +optional
	Spread Spread `json:"spread,omitempty"`

	// Strategy paces the replacement of pods. By default no old pod goes before a new one is ready.
	// +optional
	Strategy SurgeStrategy `json:"strategy,omitzero"`

	// Resources are the scheduler's. Without them, those on the live Deployment are kept.
	// +optional
	Resources *Resources `json:"resources,omitempty"`

	// NodeSelector confines the pods to nodes of this cluster.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Tolerations are the pods'.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// PriorityClassName is the pods'.
	// +optional
	PriorityClassName ObjectName `json:"priorityClassName,omitempty"`
}

// SchedulerProfile is a ready-made configuration.
//
// +kubebuilder:validation:Enum=Stowage;LowNodeUtilization;HighNodeUtilization;NoScoring
type SchedulerProfile string

// The profiles. All but the first are stock: they need nothing of Stowage in the tenant.
const (
	// ProfileStowage places GPU shares and CPU pools.
	ProfileStowage SchedulerProfile = "Stowage"
	// ProfileLowNodeUtilization is kube-scheduler's default, which spreads pods.
	ProfileLowNodeUtilization SchedulerProfile = "LowNodeUtilization"
	// ProfileHighNodeUtilization packs CPU and memory.
	ProfileHighNodeUtilization SchedulerProfile = "HighNodeUtilization"
	// ProfileNoScoring takes any node that fits.
	ProfileNoScoring SchedulerProfile = "NoScoring"
)

// ConfigMapKey is a file in a ConfigMap.
type ConfigMapKey struct {
	// Name is the ConfigMap's.
	Name ObjectName `json:"name"`

	// Key is the file's.
	// +optional
	Key DataKey `json:"key,omitempty"`
}

// LeaderElection is always on, since old and new pods overlap. What is unset
// comes from the configuration, or else is kube-scheduler's 15s, 10s and 2s.
type LeaderElection struct {
	// LeaseName is that of a Lease in the tenant's kube-system. The default is
	// kube-scheduler for default-scheduler, and otherwise the scheduler's name.
	// +optional
	LeaseName ObjectName `json:"leaseName,omitempty"`

	// LeaseDuration is how long a standby waits for a silent leader. kube-scheduler's default is 15s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be 1s or more"
	LeaseDuration *metav1.Duration `json:"leaseDuration,omitempty"`

	// RenewDeadline is how long a leader tries to renew before it stops. kube-scheduler's default is 10s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be more than 0s"
	RenewDeadline *metav1.Duration `json:"renewDeadline,omitempty"`

	// RetryPeriod is the pause between tries. kube-scheduler's default is 2s.
	// +optional
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be more than 0s"
	RetryPeriod *metav1.Duration `json:"retryPeriod,omitempty"`
}

// ServingTLS is for the scheduler's own port, 10259.
//
// +kubebuilder:validation:XValidation:rule="!has(self.profile) || self.profile != 'Custom' || has(self.minVersion) || has(self.ciphers)",message="the profile Custom needs minVersion or ciphers"
type ServingTLS struct {
	// Profile is Intermediate if unset.
	// +optional
	Profile TLSProfile `json:"profile,omitempty"`

	// MinVersion replaces the profile's.
	// +optional
	// +kubebuilder:validation:Enum=VersionTLS10;VersionTLS11;VersionTLS12;VersionTLS13
	MinVersion string `json:"minVersion,omitempty"`

	// Ciphers replace the profile's. They go by IANA's names or by OpenSSL's.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=64
	// +kubebuilder:validation:items:MaxLength=64
	Ciphers []string `json:"ciphers,omitempty"`

	// CertificateSecret holds tls.crt and tls.key. Without it, each pod signs a certificate for itself.
	// +optional
	CertificateSecret ObjectName `json:"certificateSecret,omitempty"`
}

// TLSProfile is a minimum version and ciphers, by the names that OpenShift gives them.
//
// +kubebuilder:validation:Enum=Old;Intermediate;Modern;Custom
type TLSProfile string

// The TLS profiles.
const (
	TLSOld          TLSProfile = "Old"
	TLSIntermediate TLSProfile = "Intermediate"
	TLSModern       TLSProfile = "Modern"
	// TLSCustom starts from Intermediate.
	TLSCustom TLSProfile = "Custom"
)

// Spread is how firmly replicas keep apart.
//
// +kubebuilder:validation:Enum=Preferred;Required
type Spread string

// The ways to spread.
const (
	SpreadPreferred Spread = "Preferred"
	SpreadRequired  Spread = "Required"
)

// SurgeStrategy paces the replacement of pods. By default no old pod goes before a new one is ready.
//
// +kubebuilder:validation:XValidation:rule="!has(self.maxSurge) || !(string(self.maxSurge) in ['0', '0%']) || has(self.maxUnavailable) && !(string(self.maxUnavailable) in ['0', '0%'])",message="with a maxSurge of 0, maxUnavailable must be more than 0"
type SurgeStrategy struct {
	// MaxSurge is a number or a percentage, 1 if unset.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 999 : self.matches('^(0|[1-9][0-9]{0,2})%$')",message="must be a number or a percentage up to 999, such as 1 or 50%"
	MaxSurge *intstr.IntOrString `json:"maxSurge,omitempty"`

	// MaxUnavailable is a number or a percentage, 0 if unset.
	// +optional
	// +kubebuilder:validation:XValidation:rule="type(self) == int ? self >= 0 && self <= 999 : self.matches('^(0|[1-9][0-9]{0,2})%$')",message="must be a number or a percentage up to 999, such as 1 or 50%"
	MaxUnavailable *intstr.IntOrString `json:"maxUnavailable,omitempty"`
}

// HostedSchedulerList is a list of HostedScheduler.
//
// +kubebuilder:object:root=true
type HostedSchedulerList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []HostedScheduler `json:"items"`
}
