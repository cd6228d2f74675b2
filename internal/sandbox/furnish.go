package sandbox

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/sandbox/openstack"
	"stowage.dev/stowage/internal/sandbox/simnode"
)

// IsBare reports whether a running sandbox has no nodes, and no group that may have been scaled to none.
func (d Dir) IsBare(ctx context.Context) (bool, error) {
	f, err := d.furnisher(ctx)
	if err != nil {
		return false, err
	}
	growsFromNone := func(g openstack.Group) bool { return g.Min == 0 && ptr.Deref(g.Max, 0) > 0 }
	return len(f.present) == 0 && !slices.ContainsFunc(f.before.Groups, growsFromNone), nil
}

// Furnish gives a running sandbox the fleet's groups, nodes and profiles, and
// returns how many nodes it had before. What it has is kept: a group takes the
// fleet's limits and price, and stays at the size that it has been scaled to.
func (d Dir) Furnish(ctx context.Context, fleet *input.Fleet) (kept int, err error) {
	f, err := d.furnisher(ctx)
	if err != nil {
		return 0, err
	}
	grouped := map[string]bool{}
	for _, group := range fleet.Groups {
		if group.Name == openstack.DefaultMaster {
			continue // Magnum has the name, so its nodes are of no group
		}
		if err := f.addGroup(ctx, group); err != nil {
			return 0, fmt.Errorf("%s: group %s: %w", group.Template.From, group.Name, err)
		}
		for n := range group.Count {
			grouped[input.NodeName(group.Name, n+1)] = true
		}
	}
	for _, machine := range fleet.Machines {
		if !grouped[machine.Node.Name] {
			f.machines = append(f.machines, machine)
		}
	}
	if kept, err = simnode.Register(ctx, f.client, f.machines, KubernetesVersion); err != nil {
		return 0, err
	}
	if err := f.dropGhosts(ctx); err != nil {
		return 0, err
	}
	return kept, f.awaitTemplates(ctx, fleet.Groups)
}

type furnisher struct {
	client client.Client
	cloud  openstack.Admin
	// before is the cloud as it was, and present has the nodes that there were, by name.
	before  openstack.Overview
	present map[string]*corev1.Node
	// machines are to be registered, some as these servers.
	machines []input.Machine
	servers  []openstack.Server
}

func (d Dir) furnisher(ctx context.Context) (*furnisher, error) {
	c, clientErr := d.Client()
	cloud, cloudErr := d.Cloud()
	if err := errors.Join(clientErr, cloudErr); err != nil {
		return nil, err
	}
	var nodes corev1.NodeList
	before, err := cloud.Overview(ctx)
	if err := errors.Join(err, c.List(ctx, &nodes)); err != nil {
		return nil, err
	}
	f := &furnisher{client: c, cloud: cloud, before: before, present: map[string]*corev1.Node{}}
	for i, node := range nodes.Items {
		f.present[node.Name] = &nodes.Items[i]
	}
	return f, nil
}

func (f *furnisher) addGroup(ctx context.Context, group input.Group) error {
	flavor, err := flavorOf(group)
	if err != nil {
		return err
	}
	// A template that the API server refuses must not be kept, since no later file would replace it.
	if err := client.IgnoreAlreadyExists(f.client.Create(ctx, group.Template.Node.DeepCopy(), client.DryRunAll)); err != nil {
		return err
	}
	if err := simnode.CreateProfiles(ctx, f.client, group.Template); err != nil {
		return err
	}
	// This comes first, or the autoscaler could discover the group and make one without a spec.
	if err := client.IgnoreAlreadyExists(f.client.Create(ctx, nodeGroupOf(group))); err != nil {
		return err
	}
	spec := f.specOf(group, flavor)
	seeded, err := f.cloud.Seed(ctx, spec)
	if err != nil {
		return err
	}
	for _, server := range seeded.Servers {
		// Those that were bought are the cloud's to register.
		if server.HasNode && server.Number <= group.Count {
			if err := f.addServer(ctx, server, asServer(group.Template, server, flavor)); err != nil {
				return err
			}
		}
	}
	group.Min, group.Max = spec.Min, *spec.Max
	return f.updateTerms(ctx, group)
}

func (f *furnisher) specOf(group input.Group, flavor openstack.Flavor) openstack.GroupSpec {
	spec := openstack.GroupSpec{
		Name: group.Name, Count: group.Count, Min: group.Min, Max: &group.Max, Flavor: flavor, BootTime: metav1.Duration{Duration: group.BootTime},
	}
	if group.Min < group.Max {
		spec.Taken = f.lastNumber(group.Name)
	} else if size := f.before.Group(group.Name).Size; size > group.Count {
		// A file takes no node away, and a fixed group is not left for the autoscaler to shrink.
		spec.Count, spec.Min, spec.Max = size, size, &size
	}
	return spec
}

func (f *furnisher) addServer(ctx context.Context, server openstack.Server, machine input.Machine) error {
	// It has all that the NodeGroup's template would give it, which spares the autoscaler a write to each node.
	metav1.SetMetaDataAnnotation(&machine.Node.ObjectMeta, v1alpha1.AnnotationFromTemplate, "")
	f.machines, f.servers = append(f.machines, machine), append(f.servers, server)
	// Such a node is from a release that had no cloud.
	if node := f.present[machine.Node.Name]; node != nil && node.Spec.ProviderID == "" {
		return claim(ctx, f.client, node, server)
	}
	return nil
}

// updateTerms is for a NodeGroup from an earlier file. Its template stays, as its flavor does.
func (f *furnisher) updateTerms(ctx context.Context, group input.Group) error {
	object := &v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: group.Name}}
	before := client.MergeFrom(object.DeepCopy())
	object.Spec = termsOf(group)
	return f.client.Patch(ctx, object, before)
}

// dropGhosts deletes the nodes of servers that the autoscaler has removed while they were being registered.
func (f *furnisher) dropGhosts(ctx context.Context) error {
	overview, err := f.cloud.Overview(ctx)
	if err != nil {
		return err
	}
	exists := map[string]bool{}
	for _, group := range overview.Groups {
		for _, server := range group.Servers {
			exists[server.ID] = true
		}
	}
	for _, server := range f.servers {
		if !exists[server.ID] {
			err = errors.Join(err, servers{f.client}.Leave(ctx, server))
		}
	}
	return err
}

// templatePatience is several of the autoscaler's reads of the cloud.
const templatePatience = 10 * time.Second

// awaitTemplates lets the autoscaler describe the groups that can grow, since until
// then `stowage plan` finds that nothing fits them. It need not manage them all.
func (f *furnisher) awaitTemplates(ctx context.Context, groups []input.Group) error {
	deadline := time.Now().Add(templatePatience)
	for _, group := range groups {
		for group.Min < group.Max && time.Now().Before(deadline) {
			var object v1alpha1.NodeGroup
			if err := f.client.Get(ctx, client.ObjectKey{Name: group.Name}, &object); client.IgnoreNotFound(err) != nil {
				return err
			} else if err != nil || object.Status.Template != nil {
				break
			}
			time.Sleep(50 * time.Millisecond)
		}
	}
	return nil
}

// lastNumber is the highest among the nodes that are named like the group's.
func (f *furnisher) lastNumber(group string) (last int) {
	for name := range f.present {
		if suffix, ok := strings.CutPrefix(name, group+"-"); ok {
			number, _ := strconv.ParseInt(suffix, 10, 32) // 0 if it is none
			last = max(last, int(number))
		}
	}
	return last
}

func nodeGroupOf(group input.Group) *v1alpha1.NodeGroup {
	node := group.Template.Node
	template := v1alpha1.NodeTemplate{Labels: group.Labels, Taints: node.Spec.Taints}
	if gpus := group.Template.Inventory.Status.GPUs; len(gpus) > 0 {
		template.GPUs = &v1alpha1.TemplateGPUs{Count: int32(len(gpus)), Model: gpus[0].Model, Memory: resource.NewQuantity(gpus[0].MemoryMiB<<20, resource.BinarySI)}
		template.Labels = labels.Merge(group.Labels, labels.Set{v1alpha1.LabelManageGPUs: node.Labels[v1alpha1.LabelManageGPUs]})
	}
	nodeGroup := &v1alpha1.NodeGroup{ObjectMeta: metav1.ObjectMeta{Name: group.Name}, Spec: termsOf(group)}
	nodeGroup.Spec.Template = template
	return nodeGroup.DeepCopy() // the client writes its reply into it
}

func termsOf(group input.Group) v1alpha1.NodeGroupSpec {
	return v1alpha1.NodeGroupSpec{MinSize: new(int32(group.Min)), MaxSize: new(int32(group.Max)), HourlyPrice: group.HourlyPrice}
}
