// Package doctor finds what is wrong with Stowage in a cluster, and says how to mend it.
package doctor

import (
	"context"
	"errors"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/handover"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/request"
)

// Snapshot is all that the findings depend on.
type Snapshot struct {
	Taken time.Time
	// Namespace is Stowage's own.
	Namespace string
	// Denied has the parts that could not be read for lack of rights. They are empty.
	Denied sets.Set[Part]

	// Missing lists the definitions, policies and bindings that the cluster lacks, as part/name.
	Missing  []string
	Webhooks []admissionv1.MutatingWebhookConfiguration
	Trial    Trial
	// The leases are nil if there are none.
	SchedulerLease, ControllerLease *coordinationv1.Lease

	Nodes       []corev1.Node
	Inventories []v1alpha1.NodeInventory
	Profiles    []v1alpha1.CPUProfile
	// Pods are those that hold cards or pools of a node.
	Pods []corev1.Pod
}

// Part is something that is read, named as in RBAC.
type Part string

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

// Trial is what became of a pod that asks for a share, in a dry run.
type Trial struct {
	Routed bool
	Err    error
}

// Read takes a snapshot. It stores nothing in the cluster.
func Read(ctx context.Context, c client.Client, namespace, probeImage string) (*Snapshot, error) {
	s := &Snapshot{Namespace: namespace, Denied: sets.New[Part]()}
	var (
		nodeList      corev1.NodeList
		inventoryList v1alpha1.NodeInventoryList
		profileList   v1alpha1.CPUProfileList
		webhookList   admissionv1.MutatingWebhookConfigurationList
	)
	for part, list := range map[Part]client.ObjectList{nodes: &nodeList, inventories: &inventoryList, profiles: &profileList, webhooks: &webhookList} {
		if _, err := s.absent(part, c.List(ctx, list)); err != nil {
			return nil, err
		}
	}
	s.Nodes, s.Inventories, s.Profiles, s.Webhooks = nodeList.Items, inventoryList.Items, profileList.Items, webhookList.Items
	if err := s.readPods(ctx, c); err != nil {
		return nil, err
	}
	s.Trial = try(ctx, c, probeImage)
	if err := s.readMissing(ctx, c); err != nil {
		return nil, err
	}
	var schedulerErr, controllerErr error
	s.Taken = time.Now()
	s.SchedulerLease, schedulerErr = s.readLease(ctx, c, schedulerLease, metav1.NamespaceSystem, manifests.Scheduler)
	s.ControllerLease, controllerErr = s.readLease(ctx, c, controllerLease, namespace, manifests.Controller)
	return s, errors.Join(schedulerErr, controllerErr)
}

// absent sorts out the outcome of a read. It passes on only the errors that are no finding.
func (s *Snapshot) absent(part Part, err error) (bool, error) {
	switch {
	case apierrors.IsForbidden(err):
		s.Denied.Insert(part)
		return false, nil
	case apierrors.IsNotFound(err) || meta.IsNoMatchError(err):
		return true, nil
	}
	return false, err
}

// readPods goes page by page, and keeps the few that hold something.
func (s *Snapshot) readPods(ctx context.Context, c client.Reader) error {
	const pageSize = 500
	for next := ""; ; {
		var page corev1.PodList
		if _, err := s.absent(pods, c.List(ctx, &page, client.Limit(pageSize), client.Continue(next))); err != nil {
			return err
		}
		for _, pod := range page.Items {
			if held := request.HoldingOf(&pod); pod.Spec.NodeName != "" && !request.Finished(&pod) && !held.Empty() {
				s.Pods = append(s.Pods, pod)
			}
		}
		if next = page.Continue; next == "" {
			return nil
		}
	}
}

func (s *Snapshot) readMissing(ctx context.Context, c client.Reader) error {
	for _, obj := range manifests.Installable(s.Namespace) {
		var part Part
		switch obj.(type) {
		case *apiextensionsv1.CustomResourceDefinition:
			part = definitions
		case *admissionv1.ValidatingAdmissionPolicy:
			part = policies
		case *admissionv1.ValidatingAdmissionPolicyBinding:
			part = bindings
		default:
			continue
		}
		key := client.ObjectKeyFromObject(obj)
		if absent, err := s.absent(part, c.Get(ctx, key, obj)); err != nil {
			return err
		} else if absent {
			s.Missing = append(s.Missing, string(part)+"/"+key.Name)
		}
	}
	return nil
}

func (s *Snapshot) readLease(ctx context.Context, c client.Reader, part Part, namespace string, of manifests.Account) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: namespace, Name: string(of)}, lease); err != nil {
		_, err = s.absent(part, err)
		return nil, err
	}
	return lease, nil
}

const (
	// trialNamespace is in every cluster, and seldom has limits.
	trialNamespace = corev1.NamespaceNodeLease
	trialName      = "stowage-doctor"
)

// try has the API server call the webhook, which nothing that can be read would prove it can.
func try(ctx context.Context, c client.Writer, image string) Trial {
	share := corev1.ResourceList{v1alpha1.ResourceGPUPercent: resource.MustParse("1")}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: trialNamespace, Name: trialName},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{handover.ProbeContainer(image, share)}},
	}
	err := c.Create(ctx, pod, client.DryRunAll)
	return Trial{Routed: pod.Spec.SchedulerName == v1alpha1.SchedulerName, Err: err}
}
