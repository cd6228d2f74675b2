// Package v1alpha1 is Stowage's public contract: its custom resources, and the
// names and formats of what it reads from and writes on pods and nodes.
//
// +groupName=stowage.dev
// +kubebuilder:object:generate=true
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupName is the API group, and the prefix of Stowage's other names.
const GroupName = "stowage.dev"

// GroupVersion identifies this version of the API.
var GroupVersion = schema.GroupVersion{Group: GroupName, Version: "v1alpha1"}

// AddToScheme registers this package's resources.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion,
		&NodeInventory{}, &NodeInventoryList{},
		&GPUQuota{}, &GPUQuotaList{},
		&CPUProfile{}, &CPUProfileList{},
		&Rollout{}, &RolloutList{},
		&NodeGroup{}, &NodeGroupList{},
		&Installation{}, &InstallationList{},
		&HostedScheduler{}, &HostedSchedulerList{},
	)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
