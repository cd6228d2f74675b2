// Package doctor finds what is wrong with Stowage in a cluster, or with a cluster for Stowage, and says how to mend it.
package doctor

import (
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/version"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
)

// Snapshot is all that the findings depend on.
type Snapshot struct {
	Options
	Taken time.Time
	// Kubernetes is the API server's minor release.
	Kubernetes *version.Version
	// Denied has the parts that could not be read for lack of rights. They are empty.
	Denied sets.Set[Part]

	// Missing lists the definitions, policies and bindings that the cluster lacks, as part/name.
	Missing []string
	// NoPolicies says that none of the policies and bindings is there.
	NoPolicies bool
	Webhooks   []admissionv1.MutatingWebhookConfiguration
	Trial      Trial
	// The leases are nil if there are none.
	SchedulerLease, ControllerLease, AutoscalerLease *coordinationv1.Lease
	Access                                           Access

	// These are empty where people run the programs themselves.
	Installations []v1alpha1.Installation
	Deployments   []appsv1.Deployment
	DaemonSets    []appsv1.DaemonSet
	OwnPods       []corev1.Pod

	Nodes       []corev1.Node
	Inventories []v1alpha1.NodeInventory
	Profiles    []v1alpha1.CPUProfile
	// Pods are those that hold cards or pools of a node.
	Pods []corev1.Pod

	Autoscalers []Autoscaler
	// Slices are those of NVIDIA's DRA driver.
	Slices  []resourcev1.ResourceSlice
	Drivers []Driver

	// Preflight is nil if Stowage is installed.
	Preflight *Preflight
}

// Options say what to examine.
type Options struct {
	// Namespace is Stowage's own.
	Namespace string
	// ProbeImage is named by the pod that tries the webhook.
	ProbeImage string
	// Version is that of the running program, as an image's tag.
	Version string
}

// Trial is what became of a pod that asks for a share, in a dry run.
type Trial struct {
	Routed bool
	Err    error
}

// Part is something that is read, named as in RBAC.
type Part string

// Without these parts, nothing can be said of Stowage's health.
const (
	definitions     Part = "customresourcedefinitions"
	policies        Part = "validatingadmissionpolicies"
	bindings        Part = "validatingadmissionpolicybindings"
	webhooks        Part = "mutatingwebhookconfigurations"
	schedulerLease  Part = "leases/" + Part(manifests.Scheduler)
	controllerLease Part = "leases/" + Part(manifests.Controller)
	nodes           Part = "nodes"
	inventories     Part = "nodeinventories"
	profiles        Part = "cpuprofiles"
	pods            Part = "pods"
)

var essential = []Part{definitions, policies, bindings, webhooks, schedulerLease, controllerLease, nodes, inventories, profiles, pods}

// These parts each serve a check or two.
const (
	installations       Part = "installations"
	deployments         Part = "deployments"
	daemonSets          Part = "daemonsets"
	accounts            Part = "serviceaccounts"
	roles               Part = "roles"
	roleBindings        Part = "rolebindings"
	clusterRoles        Part = "clusterroles"
	clusterRoleBindings Part = "clusterrolebindings"
	autoscalerLease     Part = "leases/" + Part(manifests.Autoscaler)
	autoscalerSigns     Part = "leases/" + manifests.ClusterAutoscalerLease + " configmaps/" + manifests.ClusterAutoscalerStatus
	karpenterLease      Part = "leases/" + karpenterLeaseName
	resourceSlices      Part = "resourceslices"
	clusterPolicies     Part = "clusterpolicies.nvidia.com"
	nvidiaDrivers       Part = "nvidiadrivers.nvidia.com"
)
