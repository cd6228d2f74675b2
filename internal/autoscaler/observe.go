package autoscaler

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/rival"
	"stowage.dev/stowage/internal/autoscaler/step"
	"stowage.dev/stowage/internal/cloud"
	"stowage.dev/stowage/internal/whatif"
)

// detailPatience bounds the reading of all machine types and servers, so that a service that hangs does not stop the rest.
const detailPatience = 30 * time.Second

// reading is the last look at the cloud and for rivals. The zero value is out of date.
type reading struct {
	at    time.Time
	cloud *step.Cloud
	err   error
	rival string
}

func (r *reconciler) observe(ctx context.Context, nodes client.Reader) (*step.Observed, error) {
	// The record of what has been done is never taken from a cache.
	var groups v1alpha1.NodeGroupList
	if err := r.live.List(ctx, &groups); err != nil {
		return nil, err
	}
	observed := &step.Observed{NodeGroups: groups.Items}
	if err := r.observeCloud(ctx, observed); err != nil {
		return nil, err
	}
	observed.Now = time.Now()
	observed.Scan = observed.Now.Sub(r.scanned) >= r.scanInterval
	if err := r.observeCluster(ctx, nodes, observed); err != nil {
		return nil, err
	}
	if observed.Cloud != nil {
		observed.Cloud.Members, r.unidentified = map[string]cloud.Member{}, sets.New[string]()
		for _, node := range observed.Nodes {
			if member, ok := r.provider.MemberOf(node); ok {
				if observed.Cloud.Members[node.Name] = member; member.Instance == "" {
					r.unidentified.Insert(member.Group)
				}
			}
		}
	}
	startCountingDecisions(observed.NodeGroups)
	return observed, nil
}

func (r *reconciler) observeCloud(ctx context.Context, observed *step.Observed) error {
	interval := r.refreshInterval
	if r.reading.err != nil || slices.ContainsFunc(observed.NodeGroups, inMotion) {
		interval = min(interval, r.scanInterval)
	}
	if time.Since(r.reading.at) >= interval {
		var fresh reading
		if sign, err := rival.Find(ctx, r.live, time.Now()); err != nil {
			return err
		} else if sign != "" {
			fresh.rival = sign + "; stop cluster-autoscaler"
		}
		if fresh.cloud, fresh.err = r.readCloud(ctx, observed.NodeGroups); fresh.err != nil {
			cloudErrors.WithLabelValues(string(cloud.KindOf(fresh.err))).Inc()
			log.FromContext(ctx).Error(fresh.err, "Reading the cloud")
		} else if !r.ignoreCloudsAutoscaler && fresh.cloud.Rival != "" {
			fresh.rival = cmp.Or(fresh.rival, fresh.cloud.Rival+"; if you have removed it, give --ignore-auto-scaling-label")
		}
		fresh.at = time.Now()
		r.reading = fresh
	}
	observed.Cloud, observed.CloudError, observed.Rival = r.reading.cloud, r.reading.err, r.reading.rival
	if observed.Cloud == nil {
		return nil
	}
	for _, found := range r.Selection.Of(observed.Cloud.Groups) {
		if name := step.ObjectName(found.Name); named(observed.NodeGroups, name) == nil {
			group := v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: name}}
			if err := r.Create(ctx, &group); err != nil {
				return err
			}
			observed.NodeGroups = append(observed.NodeGroups, group)
		}
	}
	return nil
}

func inMotion(group v1alpha1.NodeGroup) bool {
	return group.Status.Resize != nil || group.Status.Coming > 0 || len(group.Status.Removals) > 0
}

func named(groups []v1alpha1.NodeGroup, name string) *v1alpha1.NodeGroup {
	if i := slices.IndexFunc(groups, func(g v1alpha1.NodeGroup) bool { return g.Name == name }); i >= 0 {
		return &groups[i]
	}
	return nil
}

// readCloud fails only if the groups cannot be read. Without its machine type or
// its servers a group can do less, and says so.
func (r *reconciler) readCloud(ctx context.Context, objects []v1alpha1.NodeGroup) (*step.Cloud, error) {
	cluster, err := r.provider.Refresh(ctx)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, detailPatience)
	defer cancel()
	read := &step.Cloud{Cluster: cluster, GPULabel: r.provider.GPULabel(), Machines: map[string]cloud.MachineType{}, Instances: map[string][]cloud.Instance{}}
	succeeded := func(what, group string, err error) bool {
		if err != nil && cloud.KindOf(err) != cloud.Unsupported {
			cloudErrors.WithLabelValues(string(cloud.KindOf(err))).Inc()
			log.FromContext(ctx).Error(err, "Reading "+what, "group", group)
		}
		return err == nil
	}
	for _, group := range r.Selection.Of(cluster.Groups) {
		if object := named(objects, step.ObjectName(group.Name)); object != nil && len(object.Status.Orders) > 0 || r.unidentified.Has(group.Name) {
			if instances, err := r.provider.Instances(ctx, group.Name); succeeded("the servers", group.Name, err) {
				read.Instances[group.Name] = instances
			}
		}
		if machine, err := r.provider.Template(ctx, group.Name); succeeded("the machine type", group.Name, err) {
			r.machineTypes[group.MachineType] = machine
		}
		if machine, known := r.machineTypes[group.MachineType]; known {
			read.Machines[group.Name] = machine
		}
	}
	return read, nil
}

func (r *reconciler) observeCluster(ctx context.Context, nodes client.Reader, observed *step.Observed) (err error) {
	var (
		pods     corev1.PodList
		profiles v1alpha1.CPUProfileList
		daemons  appsv1.DaemonSetList
		budgets  policyv1.PodDisruptionBudgetList
	)
	if err := errors.Join(r.List(ctx, &pods), r.List(ctx, &profiles), r.List(ctx, &daemons), r.List(ctx, &budgets)); err != nil {
		return err
	}
	observed.Profiles, observed.DaemonSets, observed.Budgets = profiles.Items, daemons.Items, pointers(budgets.Items)
	if observed.Snapshot, err = whatif.ReadToFit(ctx, nodes, pointers(pods.Items)...); err != nil {
		return err
	}
	for _, group := range observed.NodeGroups {
		for _, removal := range group.Status.Removals {
			if removal.Phase == v1alpha1.RemovalConfirmed {
				continue
			}
			// A cache could miss a pod that was bound a moment ago, and the node would go with it.
			var fresh corev1.PodList
			if err := r.live.List(ctx, &fresh, client.MatchingFields{"spec.nodeName": removal.Node}); err != nil {
				return err
			}
			observed.Pods = append(slices.DeleteFunc(observed.Pods, func(cached *corev1.Pod) bool {
				return cached.Spec.NodeName == removal.Node || slices.ContainsFunc(fresh.Items, func(pod corev1.Pod) bool { return pod.UID == cached.UID })
			}), pointers(fresh.Items)...)
		}
	}
	return nil
}

func pointers[T any](items []T) []*T {
	all := make([]*T, len(items))
	for i := range items {
		all[i] = &items[i]
	}
	return all
}
