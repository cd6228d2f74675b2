package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// Installation keeps Stowage installed in one cluster.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:categories=stowage
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.lastHealthy.version`,description="The last version that was healthy"
// +kubebuilder:printcolumn:name="Wanted",type=string,JSONPath=`.spec.version`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Secret",type=string,JSONPath=`.spec.kubeconfigSecret.name`
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Message",type=string,JSONPath=`.status.conditions[?(@.type=="Ready")].message`,priority=1
type Installation struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec InstallationSpec `json:"spec"`

	// Status is there from the start, or Helm and Flux would take a new Installation for a ready one.
	// +optional
	// +kubebuilder:default={observedGeneration: 0}
	Status InstallationStatus `json:"status,omitzero"`
}

// AnnotationTakeOver set to "true" lets an Installation overwrite objects of its
// names that are another Installation's, or not Stowage's. The operator removes it once it has.
const AnnotationTakeOver = "stowage.dev/take-over"

// AnnotationInstallation on an installed object names the Installation that keeps it,
// as CLUSTER/NAMESPACE/NAME. CLUSTER is the UID of that cluster's kube-system.
const AnnotationInstallation = "stowage.dev/installation"

// FinalizerUninstall holds an Installation until Stowage is removed from its cluster.
const FinalizerUninstall = "stowage.dev/uninstall"

// InstallationSpec says what to install, and where.
//
// +kubebuilder:validation:XValidation:rule="has(self.kubeconfigSecret) == has(oldSelf.kubeconfigSecret)",message="an Installation cannot move between this cluster and another; create a second one"
type InstallationSpec struct {
	// KubeconfigSecret leads to the cluster. Without it the Installation means
	// this cluster, and counts only in the operator's own namespace.
	// +optional
	KubeconfigSecret *KubeconfigSecret `json:"kubeconfigSecret,omitempty"`

	Release `json:",inline"`

	// Upgrade paces an upgrade.
	// +optional
	// +kubebuilder:default={soak: "15s", progressDeadline: "5m"}
	Upgrade UpgradePolicy `json:"upgrade,omitzero"`

	// Removal says what deleting the Installation does. It can still be changed after that.
	// +optional
	Removal RemovalPolicy `json:"removal,omitzero"`

	// Suspend has the operator leave the cluster as it is, even when the Installation is deleted.
	// +optional
	Suspend bool `json:"suspend,omitempty"`
}

// KubeconfigSecret is a kubeconfig in a Secret of the same namespace. It must
// hold its credentials itself: exec plugins, auth providers and file paths are refused.
type KubeconfigSecret struct {
	// Name is that of a Secret in the same namespace. Its kubeconfig must hold the
	// credentials itself: exec plugins, auth providers and file paths are refused.
	Name ObjectName `json:"name"`

	// Key is the kubeconfig's in the Secret.
	// +optional
	// +kubebuilder:default=kubeconfig
	Key DataKey `json:"key,omitempty"`
}

// ObjectName is the name of another object.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$`
type ObjectName string

// DataKey is a key of a Secret or a ConfigMap.
//
// +kubebuilder:validation:MaxLength=253
// +kubebuilder:validation:Pattern=`^\.?[-_a-zA-Z0-9][-._a-zA-Z0-9]*$`
type DataKey string

// Release is all that decides what runs. A change to any of it is rolled out as an upgrade.
// The Secrets that it names are in Stowage's namespace of the target cluster.
type Release struct {
	// Version is the images' tag.
	// +kubebuilder:validation:MaxLength=128
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9_][A-Za-z0-9_.-]*$')",message="must be an image tag, such as v0.1.0"
	Version string `json:"version"`

	// Registry holds the images stowage-control and stowage-agent. The default is the operator's own.
	// +optional
	// +kubebuilder:validation:MaxLength=200
	// +kubebuilder:validation:XValidation:rule="self.matches('^[A-Za-z0-9][A-Za-z0-9.-]*(:[0-9]+)?(/[a-z0-9]+([._-]+[a-z0-9]+)*)*$')",message="must be a host and perhaps a path, such as registry.example:5000/stowage, without a scheme or a last slash"
	Registry string `json:"registry,omitempty"`

	// ImagePullSecrets are for every component.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=16
	ImagePullSecrets []corev1.LocalObjectReference `json:"imagePullSecrets,omitempty"`

	// Scheduler tunes stowage-scheduler.
	// +optional
	Scheduler SchedulerSettings `json:"scheduler,omitzero"`

	// Controller also serves admission.
	// +optional
	Controller ReplicatedSettings `json:"controller,omitzero"`

	// Agent tunes the DaemonSet that applies grants on the nodes.
	// +optional
	Agent PodSettings `json:"agent,omitzero"`

	// Extender is installed if set.
	// +optional
	Extender *ExtenderSettings `json:"extender,omitempty"`

	// Autoscaler is installed if set.
	// +optional
	Autoscaler *AutoscalerSettings `json:"autoscaler,omitempty"`

	// Gateway, the BCS API, is installed if set.
	// +optional
	Gateway *GatewaySettings `json:"gateway,omitempty"`
}

// PodSettings tune one component.
type PodSettings struct {
	// Args follow the component's own flags, and so override them.
	// +optional
	// +listType=atomic
	// +kubebuilder:validation:MaxItems=128
	Args []string `json:"args,omitempty"`

	// Resources replace the default requests.
	// +optional
	Resources *Resources `json:"resources,omitempty"`

	// NodeSelector confines the component's pods to nodes.
	// +optional
	NodeSelector map[string]string `json:"nodeSelector,omitempty"`

	// Tolerations add to the component's own.
	// +optional
	// +listType=atomic
	Tolerations []corev1.Toleration `json:"tolerations,omitempty"`

	// PriorityClassName replaces Stowage's own class, which is high and never preempts.
	// +optional
	PriorityClassName ObjectName `json:"priorityClassName,omitempty"`
}

// ReplicatedSettings tune a component that can have several pods.
type ReplicatedSettings struct {
	// Replicas is 2 if unset.
	// +optional
	// +kubebuilder:validation:Minimum=1
	// +kubebuilder:validation:Maximum=16
	Replicas int32 `json:"replicas,omitempty"`

	PodSettings `json:",inline"`
}

// SchedulerSettings tune the scheduler.
type SchedulerSettings struct {
	// Hosted leaves the scheduler to a HostedScheduler. Its account and roles are still installed.
	// +optional
	Hosted bool `json:"hosted,omitempty"`

	ReplicatedSettings `json:",inline"`
}

// ExtenderSettings tune the extender, which has one pod.
type ExtenderSettings struct {
	// TLSSecret holds tls.crt and tls.key to serve with, and ca.crt, the authority of the schedulers' client certificates.
	TLSSecret ObjectName `json:"tlsSecret"`

	PodSettings `json:",inline"`
}

// AutoscalerSettings tune the autoscaler. It manages the groups of the role worker,
// unless args has --nodes or --node-group-auto-discovery.
type AutoscalerSettings struct {
	// ClusterName is the cluster's name or UUID in Magnum.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	ClusterName string `json:"clusterName"`

	// CloudConfigSecret is a cloud.conf or a clouds.yaml. The whole Secret is mounted
	// at /etc/stowage/cloud, so the file can name a CA bundle beside it.
	CloudConfigSecret CloudConfigSecret `json:"cloudConfigSecret"`

	ReplicatedSettings `json:",inline"`
}

// CloudConfigSecret is a cloud.conf or a clouds.yaml. The whole Secret is mounted
// at /etc/stowage/cloud, so the file can name a CA bundle beside it.
type CloudConfigSecret struct {
	// Name is the Secret's.
	Name ObjectName `json:"name"`

	// Key is the file's in the Secret.
	// +optional
	// +kubebuilder:default=cloud.conf
	Key DataKey `json:"key,omitempty"`
}

// GatewaySettings tune the BCS gateway.
type GatewaySettings struct {
	// ClusterID is what clients send as BCS-ClusterID.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=255
	ClusterID string `json:"clusterID"`

	// TLSSecret holds tls.crt and tls.key.
	TLSSecret ObjectName `json:"tlsSecret"`

	ReplicatedSettings `json:",inline"`
}

// UpgradePolicy paces an upgrade.
//
// +kubebuilder:validation:XValidation:rule="duration(self.soak) >= duration('0s') && duration(self.soak) < duration(self.progressDeadline)",message="soak must be from 0s up, and shorter than progressDeadline"
type UpgradePolicy struct {
	// Soak is how long the first node's new agent must stay ready before the others
	// are replaced, and the other components' new pods before the upgrade is over.
	// +optional
	// +kubebuilder:default="15s"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	Soak *metav1.Duration `json:"soak,omitempty"`

	// ProgressDeadline is how long an upgrade may go without another pod becoming ready, before it is rolled back.
	// +optional
	// +kubebuilder:default="5m"
	// +kubebuilder:validation:Type=string
	// +kubebuilder:validation:MaxLength=32
	ProgressDeadline *metav1.Duration `json:"progressDeadline,omitempty"`
}

// RemovalPolicy says what deleting the Installation does. It can still be changed after that.
type RemovalPolicy struct {
	// Force removes Stowage although pods, Rollouts or nodes depend on it, and gives up on a cluster that cannot be reached.
	// +optional
	Force bool `json:"force,omitempty"`

	// DeleteData also deletes the custom resource definitions, and so every
	// Rollout with its pods, CPUProfile, GPUQuota, NodeGroup and NodeInventory.
	// +optional
	DeleteData bool `json:"deleteData,omitempty"`
}

// InstallationList is a list of Installation.
//
// +kubebuilder:object:root=true
type InstallationList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []Installation `json:"items"`
}
