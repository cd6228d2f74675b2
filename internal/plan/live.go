package plan

import (
	"cmp"
	"context"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	quotav1 "k8s.io/apiserver/pkg/quota/v1"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/autoscaler/template"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/whatif"
)

// Read returns a live cluster. Its groups are as the autoscaler has described them in their NodeGroups.
func Read(ctx context.Context, reader client.Reader) (*Cluster, error) {
	snapshot, err := whatif.Read(ctx, reader)
	if err != nil {
		return nil, err
	}
	c := &Cluster{snapshot: snapshot, replicas: map[input.Ref]int32{}, starting: map[string]bool{}, capped: map[string]bool{}}
	var groups []*v1alpha1.NodeGroup
	for _, list := range []client.ObjectList{
		&v1alpha1.NodeGroupList{}, &v1alpha1.CPUProfileList{}, &v1alpha1.RolloutList{}, &appsv1.DeploymentList{}, &appsv1.DaemonSetList{},
		&corev1.LimitRangeList{}, &corev1.ResourceQuotaList{}, &schedulingv1.PriorityClassList{}, &nodev1.RuntimeClassList{},
	} {
		if err := reader.List(ctx, list); meta.IsNoMatchError(err) {
			continue // an earlier Stowage is installed
		} else if err != nil {
			return nil, err
		}
		if err := meta.EachListItem(list, func(obj runtime.Object) error {
			switch obj := obj.(type) {
			case *v1alpha1.NodeGroup:
				groups = append(groups, obj)
			case *v1alpha1.CPUProfile:
				c.profiles = append(c.profiles, *obj)
			case *appsv1.DaemonSet:
				c.daemonSets = append(c.daemonSets, *obj)
			case *v1alpha1.Rollout:
				c.scaled("Rollout", obj, obj.Spec.Replicas)
			case *appsv1.Deployment:
				c.scaled("Deployment", obj, obj.Spec.Replicas)
			default:
				snapshot.Add(obj)
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	for _, obj := range snapshot.Context {
		switch obj := obj.(type) {
		case *appsv1.ReplicaSet:
			c.scaled("ReplicaSet", obj, obj.Spec.Replicas)
		case *appsv1.StatefulSet:
			c.scaled("StatefulSet", obj, obj.Spec.Replicas)
		}
	}
	c.pools = request.PoolNamesOf(c.profiles)
	for _, group := range groups {
		c.addGroup(group)
	}
	return c, nil
}

func (c *Cluster) scaled(kind string, obj metav1.Object, replicas *int32) {
	if replicas != nil {
		c.replicas[input.Ref{Kind: kind, Namespace: obj.GetNamespace(), Name: obj.GetName()}] = *replicas
	}
}

func (c *Cluster) addGroup(from *v1alpha1.NodeGroup) {
	status := &from.Status
	group := decide.Group{
		Name: from.Name, HourlyPrice: input.ParsePrice(cmp.Or(from.Spec.HourlyPrice, status.HourlyPrice)),
		Size: int(status.Size), Max: int(status.Size + status.Headroom), Coming: int(status.Coming),
	}
	for _, removal := range status.Removals {
		if removal.Phase != v1alpha1.RemovalConfirmed {
			group.Size-- // the autoscaler would keep a draining node, or buy another once it has gone
		}
	}
	most := int(ptr.Deref(status.MaxSize, int32(group.Max)))
	if growing := meta.FindStatusCondition(status.Conditions, v1alpha1.ConditionCanGrow); growing != nil &&
		growing.Status == metav1.ConditionFalse && growing.Reason != v1alpha1.ReasonAtLimit {
		group.Max, group.CannotGrow = most, growing.Message
	} else if group.Max < most {
		c.capped[group.Name] = true
	}

	if status.Template == nil {
		c.note("NodeGroup %s is left out, since no autoscaler has described its nodes; see `kubectl describe nodegroup %[1]s`", from.Name)
	} else if group.Template = c.withoutDaemons(status.Template, from.Name); status.ObservedGeneration < from.Generation {
		c.note("NodeGroup %s counts as it was before its last change, which the autoscaler has not seen yet", from.Name)
	}
	c.addMembers(&group)
	c.groups = append(c.groups, group)
}

// withoutDaemons gives a status's template back what it was charged for the DaemonSets, since the manifests may replace those.
func (c *Cluster) withoutDaemons(charged *v1alpha1.ResolvedNode, group string) *v1alpha1.ResolvedNode {
	node := charged.DeepCopy()
	for _, daemon := range template.Daemons(node, group, c.daemonSets) {
		requests := resourcehelper.PodRequests(daemon, resourcehelper.PodResourcesOptions{})
		requests[corev1.ResourcePods] = *resource.NewQuantity(1, resource.DecimalSI)
		node.Allocatable = quotav1.Add(node.Allocatable, quotav1.Mask(requests, quotav1.ResourceNames(node.Allocatable)))
	}
	return node
}

// startTime is the autoscaler's default for how long a node has to come. An older one that does not work is broken.
const startTime = 15 * time.Minute

// addMembers finds the group's nodes. One that is starting counts among those
// that are coming, so as in the autoscaler it stands there as what it will be.
func (c *Cluster) addMembers(group *decide.Group) {
	s := c.snapshot
	var members []int
	for i, node := range s.Nodes {
		if node.Labels[v1alpha1.LabelNodeGroup] == group.Name {
			members = append(members, i)
		}
	}
	slices.SortStableFunc(members, func(a, b int) int { return s.Nodes[b].CreationTimestamp.Compare(s.Nodes[a].CreationTimestamp.Time) })
	for _, i := range members {
		name := s.Nodes[i].Name
		if group.Nodes = append(group.Nodes, name); group.Coming == 0 || group.Template == nil || time.Since(s.Nodes[i].CreationTimestamp.Time) > startTime {
			continue
		}
		var inventory *v1alpha1.NodeInventory
		if j := slices.IndexFunc(s.Inventories, func(other *v1alpha1.NodeInventory) bool { return other.Name == name }); j >= 0 {
			inventory = s.Inventories[j]
		}
		if template.Arrived(s.Nodes[i], inventory, group.Template, request.LabelMagnumGPU) {
			continue
		}
		s.Inventories = slices.DeleteFunc(s.Inventories, func(other *v1alpha1.NodeInventory) bool { return other == inventory })
		s.Nodes[i], inventory = whatif.NewNode(group.Template, group.Name, name)
		s.Add(inventory)
		c.starting[name] = true
		group.Coming--
	}
}
