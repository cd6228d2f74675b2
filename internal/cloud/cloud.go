// Package cloud is what the autoscaler needs of a cloud: groups of like
// servers that can be read, grown, and shrunk by name.
package cloud

import (
	"context"

	corev1 "k8s.io/api/core/v1"
)

// Provider is one cluster's part of a cloud. It is not safe for concurrent use.
// Its errors are of type [*Error], and hold no credentials.
type Provider interface {
	// Refresh reads the cluster and its groups anew.
	Refresh(ctx context.Context) (*Cluster, error)
	// MemberOf finds a node's group among those of the last Refresh. It is false
	// for a node of the control plane, and for one that the cloud does not claim.
	MemberOf(node *corev1.Node) (Member, bool)
	// Instances lists a group's servers, those that never became nodes included.
	// The error is [Unsupported] where the cloud cannot tell.
	Instances(ctx context.Context, group string) ([]Instance, error)

	// Template returns the machine type of a group's new servers.
	Template(ctx context.Context, group string) (MachineType, error)
	// MachineTypes lists what the cloud sells, with its cards and prices.
	MachineTypes(ctx context.Context) ([]MachineType, error)
	// GPULabel is the node label in which this cloud names a node's cards.
	GPULabel() string

	// Resize returns nil once the cloud has stored the new size, which is before
	// the servers have come or gone. Repeating a request changes nothing more.
	Resize(ctx context.Context, request Resize) error
}

// Cluster is the cloud's view of the cluster.
type Cluster struct {
	// Groups are the workers', sorted by name.
	Groups []Group
	// Frozen says why the cloud would ignore a resize now. It is empty if it would not.
	Frozen string
	// Rival says how it shows that the cloud runs an autoscaler of its own for the cluster.
	Rival string
}

// Group is a set of like servers.
type Group struct {
	// ID differs between a group and a later one of the same name.
	ID, Name, Role string
	// Size is the number of servers that the cloud is to keep.
	Size int
	// Min and Max are the limits that the cloud enforces. Max is nil if there is none.
	Min int
	Max *int
	// MachineType is a name or an id.
	MachineType string
	// NodeLabels are those by which the cloud may mark the group's nodes.
	NodeLabels map[string]string
	State      GroupState
	// Failure is set if and only if the State is [GroupFailed].
	Failure *Error
}

// GroupState says whether the cloud is still working on a group.
type GroupState uint8

// The states of a group.
const (
	GroupSettled GroupState = iota
	GroupChanging
	// GroupFailed is about the last change. The group can be resized again.
	GroupFailed
	// GroupUnusable is being created or deleted, or has failed to be.
	GroupUnusable
)

// Member ties a node to its server.
type Member struct {
	Group string
	// Instance is the server's id. It is empty until the node has been told it.
	Instance string
	// Unremovable says why the cloud cannot be trusted to remove this very server. It is empty if it can.
	Unremovable string
}

// Instance is a server of a group, or a place for one that could not be made.
type Instance struct {
	// ID is what [Resize.Remove] takes. For a server that is a node, it equals [Member.Instance].
	ID string
	// Name is the name that its node would have, if that is known.
	Name string
	// Failure is set for a server that will never run.
	Failure *Error
}

// Resize takes a group from one size to another. It is refused with [Changed]
// if the group has neither. To shrink, Remove must name From-To distinct
// instances; to grow, none.
type Resize struct {
	Group    string
	From, To int
	Remove   []string
}
