package doctor

import (
	"context"
	"errors"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/handover"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/request"
)

// Read takes a snapshot. It stores nothing in the cluster.
func Read(ctx context.Context, config *rest.Config, options Options) (*Snapshot, error) {
	c, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	r := reader{c, &Snapshot{Options: options, Denied: sets.New[Part]()}}
	if r.Kubernetes, err = kube.ServerVersion(ctx, config); err != nil {
		return nil, err
	}
	// The leases go last, so that they are fresh when the time is taken.
	for _, read := range []func(context.Context) error{r.readNodes, r.readPods, r.readWorkloads, r.readAdmission, r.readAccess, r.readDrivers, r.readRivals, r.readLeases} {
		if err := read(ctx); err != nil {
			return nil, err
		}
	}
	if r.installed() {
		r.Trial = try(ctx, c, options.ProbeImage)
	} else {
		r.Preflight, err = r.readPreflight(ctx, config)
	}
	return r.Snapshot, err
}

// reader fills in a snapshot.
type reader struct {
	client client.Client
	*Snapshot
}

// absent sorts out the outcome of a read. It passes on only the errors that are no finding.
func (r reader) absent(part Part, err error) (bool, error) {
	switch {
	case apierrors.IsForbidden(err):
		r.Denied.Insert(part)
		return false, nil
	case kube.IsUnserved(err):
		return true, nil
	}
	return false, err
}

// list leaves the list empty if the cluster has no such resource, or does not show it.
func (r reader) list(ctx context.Context, part Part, list client.ObjectList, options ...client.ListOption) error {
	_, err := r.absent(part, r.client.List(ctx, list, options...))
	return err
}

func (r reader) readNodes(ctx context.Context) error {
	var (
		nodeList      corev1.NodeList
		inventoryList v1alpha1.NodeInventoryList
		profileList   v1alpha1.CPUProfileList
	)
	err := errors.Join(r.list(ctx, nodes, &nodeList), r.list(ctx, inventories, &inventoryList), r.list(ctx, profiles, &profileList))
	r.Nodes, r.Inventories, r.Profiles = nodeList.Items, inventoryList.Items, profileList.Items
	return err
}

// readPods goes page by page, and keeps Stowage's own and the few that hold something.
func (r reader) readPods(ctx context.Context) error {
	_, err := r.absent(pods, kube.EachPage(ctx, r.client, &corev1.PodList{}, func(page *corev1.PodList) {
		for _, pod := range page.Items {
			if held := request.HoldingOf(&pod); pod.Spec.NodeName != "" && !request.Finished(&pod) && !held.Empty() {
				r.Pods = append(r.Pods, pod)
			}
			if pod.Namespace == r.Namespace && accountOf(&pod) != "" {
				r.OwnPods = append(r.OwnPods, pod)
			}
		}
	}))
	return err
}

func (r reader) readWorkloads(ctx context.Context) error {
	var (
		installationList v1alpha1.InstallationList
		deploymentList   appsv1.DeploymentList
		daemonSetList    appsv1.DaemonSetList
	)
	own := client.InNamespace(r.Namespace)
	err := errors.Join(r.list(ctx, installations, &installationList), r.list(ctx, deployments, &deploymentList, own), r.list(ctx, daemonSets, &daemonSetList, own))
	r.Installations = installationList.Items
	r.Deployments = slices.DeleteFunc(deploymentList.Items, func(d appsv1.Deployment) bool { return accountOf(&d) == "" })
	r.DaemonSets = slices.DeleteFunc(daemonSetList.Items, func(d appsv1.DaemonSet) bool { return accountOf(&d) == "" })
	return err
}

func (r reader) readAdmission(ctx context.Context) error {
	r.NoPolicies = true
	for _, obj := range manifests.Installable(r.Namespace) {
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
		switch absent, err := r.absent(part, r.client.Get(ctx, key, obj)); {
		case err != nil:
			return err
		case absent:
			r.Missing = append(r.Missing, string(part)+"/"+key.Name)
		case part != definitions:
			r.NoPolicies = false
		}
	}
	var webhookList admissionv1.MutatingWebhookConfigurationList
	err := r.list(ctx, webhooks, &webhookList)
	r.Webhooks = webhookList.Items
	return err
}

func (r reader) readLeases(ctx context.Context) error {
	var errs [3]error
	r.Taken = time.Now()
	r.SchedulerLease, errs[0] = r.readLease(ctx, schedulerLease, metav1.NamespaceSystem, manifests.Scheduler)
	r.ControllerLease, errs[1] = r.readLease(ctx, controllerLease, r.Namespace, manifests.Controller)
	r.AutoscalerLease, errs[2] = r.readLease(ctx, autoscalerLease, r.Namespace, manifests.Autoscaler)
	return errors.Join(errs[:]...)
}

func (r reader) readLease(ctx context.Context, part Part, namespace string, of manifests.Account) (*coordinationv1.Lease, error) {
	lease := &coordinationv1.Lease{}
	if err := r.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: string(of)}, lease); err != nil {
		_, err = r.absent(part, err)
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
