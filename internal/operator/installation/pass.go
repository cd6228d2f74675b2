package installation

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/installation/step"
	"stowage.dev/stowage/internal/operator/kubeconfig"
	"stowage.dev/stowage/internal/operator/target"
)

// pass is one reconcile of one Installation.
type pass struct {
	*reconciler
	*connection
	stopwatch
	stored *v1alpha1.Installation
	// status is the next one.
	status *v1alpha1.InstallationStatus
	survey target.Survey
	now    time.Time
}

func (p *pass) report() step.Report {
	return step.Report{Status: p.status, Generation: p.stored.Generation, Now: p.now}
}

// run returns when to come back; 0 is never.
func (p *pass) run(ctx context.Context) (time.Duration, error) {
	key, deleted := client.ObjectKeyFromObject(p.stored), p.stored.DeletionTimestamp != nil
	switch {
	case deleted && (p.stored.Spec.Suspend || !controllerutil.ContainsFinalizer(p.stored, v1alpha1.FinalizerUninstall)):
		return 0, p.letGo(ctx)
	case p.stored.Spec.Suspend:
		p.connections.close(key)
		p.report().Phase(v1alpha1.InstallationSuspended, string(v1alpha1.InstallationSuspended), "The cluster is left as it is while spec.suspend is set")
		return 0, p.save(ctx)
	}
	if err := p.reach(ctx); err != nil {
		if _, lost := errors.AsType[*obstacle](err); !lost {
			return 0, err
		}
		p.status.LostSince = cmp.Or(p.status.LostSince, new(metav1.NewTime(p.now)))
		if deleted && p.stored.Spec.Removal.Force && p.now.Sub(p.status.LostSince.Time) >= abandonAfter {
			p.events.Eventf(p.stored, nil, corev1.EventTypeWarning, "Abandoned", "Reconcile", "Stowage stays in the cluster: %.900s", err.Error())
			return 0, p.letGo(ctx)
		}
		return 0, err
	}
	p.status.LostSince = nil
	if deleted {
		return p.remove(ctx)
	}
	if fingerprint := p.survey.Fingerprint(); p.rest.installation == p.stored.ResourceVersion && p.rest.survey == fingerprint && p.now.Before(p.rest.until) {
		return idleInterval, nil
	}
	return p.keep(ctx, nil)
}

// reach connects to the cluster and surveys it.
func (p *pass) reach(ctx context.Context) (err error) {
	defer p.ended("Survey")
	key, config, namespace := client.ObjectKeyFromObject(p.stored), p.config, p.Options.Namespace
	var source []byte
	if secret := p.stored.Spec.KubeconfigSecret; secret != nil {
		found, err := kubeconfig.Read(ctx, p.live, key.Namespace, secret)
		if _, bad := errors.AsType[*kubeconfig.Error](err); bad {
			p.connections.close(key)
			return blocked(v1alpha1.ReasonBadKubeconfig, "%v", err)
		} else if err != nil {
			return err
		}
		found.REST.Dial = p.config.Dial // the leader's fence
		source, config, namespace = found.Data, found.REST, manifests.DefaultNamespace
	} else if key.Namespace != namespace {
		return blocked(v1alpha1.ReasonWrongNamespace, "An Installation for this cluster counts only in the namespace %s; move it there, or give it a kubeconfigSecret", namespace)
	}
	if p.connection, err = p.connections.open(key, source, config, namespace, target.OwnerName(p.home, key)); err != nil {
		return fromCluster(err)
	}
	// This comes first since it heeds the context, as discovery does not.
	server, err := kube.ServerVersion(ctx, p.Config)
	if err != nil {
		p.connections.close(key)
		return fromCluster(err)
	}
	if server.LessThan(kube.OldestKubernetes) {
		return blocked(v1alpha1.ReasonClusterTooOld, "The cluster is Kubernetes %s, and Stowage needs %s or later; upgrade it", server, kube.OldestKubernetes)
	}
	uid, err := target.UID(ctx, p.Client)
	if err != nil {
		return fromCluster(err)
	}
	if uid != p.status.ClusterUID {
		*p.status = v1alpha1.InstallationStatus{ClusterUID: uid, Conditions: p.status.Conditions}
	}
	if p.survey, err = p.Survey(ctx); err != nil {
		return fromCluster(err)
	}
	p.report().Reached()
	return p.connections.watch(key, p.connection)
}

// keep installs, upgrades and repairs. A deleted Installation does so for its dependents.
func (p *pass) keep(ctx context.Context, dependents *v1alpha1.Dependents) (time.Duration, error) {
	installation := p.stored.DeepCopy()
	installation.Spec.Registry, installation.Status = cmp.Or(installation.Spec.Registry, p.Registry), *p.status
	seen, err := p.Observe(ctx, &installation.Spec.Release)
	if err != nil {
		return 0, fromCluster(err)
	}
	plan := step.Next(installation, seen, p.now)
	p.ended("Observe")

	if err := p.claim(ctx, plan); err != nil {
		return 0, err
	}
	wrote, err := p.Sync(ctx, p.survey, plan.Apply)
	if err == nil && plan.Prune {
		err = p.Prune(ctx, p.survey, plan.Apply)
	}
	p.ended("Apply")
	if err != nil {
		return 0, fromCluster(err)
	}
	if !plan.Partial { // until then, some objects are still to be taken over
		if err := p.edit(ctx, func() { delete(p.stored.Annotations, v1alpha1.AnnotationTakeOver) }); err != nil {
			return 0, err
		}
	}

	if last := p.status.Attempt; last != nil && plan.Status.Attempt == nil {
		log.FromContext(ctx).Info("Rolled out", "version", plan.Status.LastHealthy.Version, "took", p.now.Sub(last.StartTime.Time).Round(time.Second))
	}
	ready := meta.FindStatusCondition(p.status.Conditions, v1alpha1.ConditionReady)
	p.status = &plan.Status
	if p.status.Dependents = dependents; dependents != nil {
		if ready != nil {
			*meta.FindStatusCondition(p.status.Conditions, ready.Type) = *ready // or it would seem to have changed just now
		}
		p.report().Phase(v1alpha1.InstallationInUse, string(v1alpha1.InstallationInUse),
			"Stowage stays until these are released, or spec.removal.force is set. "+strings.Join(target.DescribeDependents(dependents), ". "))
	}
	if err := p.save(ctx); err != nil {
		return 0, err
	}
	if err := p.replace(ctx, plan.Replace); err != nil {
		return 0, fromCluster(err)
	}

	switch phase := p.status.Phase; {
	case wrote || dependents != nil || p.status.Attempt != nil && phase != v1alpha1.InstallationFailed:
		return busyInterval, nil
	case meta.IsStatusConditionTrue(p.status.Conditions, v1alpha1.ConditionAvailable) && p.status.Attempt == nil:
		p.rest = lull{p.stored.ResourceVersion, p.survey.Fingerprint(), p.now.Add(longestLull)}
	}
	return idleInterval, nil
}

// claim makes sure that the plan may be carried out, and that it will be undone.
func (p *pass) claim(ctx context.Context, plan step.Plan) error {
	defer p.ended("Check")
	conflict, err := p.Conflicts(ctx, p.survey, slices.Concat(plan.Apply, plan.Try))
	if err != nil {
		return fromCluster(err)
	}
	if conflict != "" && p.stored.Annotations[v1alpha1.AnnotationTakeOver] != "true" {
		return blocked(v1alpha1.ReasonNameTaken, "%s. Nothing is changed until that is deleted, or this Installation is annotated %s=true", conflict, v1alpha1.AnnotationTakeOver)
	}
	for _, workload := range plan.Try {
		if _, err := p.Change(ctx, workload); err != nil {
			return fromCluster(err)
		}
	}
	return p.edit(ctx, func() { controllerutil.AddFinalizer(p.stored, v1alpha1.FinalizerUninstall) })
}

func (p *pass) replace(ctx context.Context, agents []*corev1.Pod) error {
	defer p.ended("Replace agents")
	for _, pod := range agents {
		log.FromContext(ctx).Info("Replacing an agent", "pod", pod.Name, "node", pod.Spec.NodeName)
		if err := p.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}); err != nil && !apierrors.IsNotFound(err) && !apierrors.IsConflict(err) {
			return err
		}
	}
	return nil
}

func (p *pass) remove(ctx context.Context) (time.Duration, error) {
	defer p.ended("Remove")
	if !p.status.RemovalBegun {
		if !slices.Contains(p.survey.Owners(), p.Owner) {
			return 0, p.letGo(ctx) // another has taken over, or the kubeconfig leads elsewhere now
		}
		if !p.stored.Spec.Removal.Force {
			if dependents, err := p.Dependents(ctx); err != nil {
				return 0, fromCluster(err)
			} else if dependents != nil {
				return p.keep(ctx, dependents)
			}
		}
	} else if slices.ContainsFunc(p.survey.Owners(), func(owner string) bool { return owner != p.Owner }) {
		return 0, p.letGo(ctx)
	}
	p.report().Removing()
	if err := p.save(ctx); err != nil {
		return 0, err
	}
	if stage, err := p.Remove(ctx, p.stored.Spec.Removal.DeleteData); err != nil || stage != target.Removed {
		return shortestPause, fromCluster(err)
	}
	return 0, p.letGo(ctx)
}

func (p *pass) letGo(ctx context.Context) error {
	p.connections.close(client.ObjectKeyFromObject(p.stored))
	return client.IgnoreNotFound(p.edit(ctx, func() { controllerutil.RemoveFinalizer(p.stored, v1alpha1.FinalizerUninstall) }))
}

// edit writes what change does to the Installation's metadata, if anything.
func (p *pass) edit(ctx context.Context, change func()) error {
	before := p.stored.DeepCopy()
	if change(); manifests.Hash(before.ObjectMeta) == manifests.Hash(p.stored.ObjectMeta) {
		return nil
	}
	return p.live.Patch(ctx, p.stored, kube.LockedPatch(before))
}

// save writes the status if it has changed, on condition that the Installation has not.
func (p *pass) save(ctx context.Context) error {
	before := p.stored.Status
	if equality.Semantic.DeepEqual(&before, p.status) {
		return nil
	}
	p.stored.Status = *p.status.DeepCopy()
	if err := p.live.Status().Update(ctx, p.stored); err != nil {
		return client.IgnoreNotFound(err)
	}
	if before.Phase != p.status.Phase {
		ready, kind := meta.FindStatusCondition(p.status.Conditions, v1alpha1.ConditionReady), corev1.EventTypeWarning
		if slices.Contains([]v1alpha1.InstallationPhase{
			v1alpha1.InstallationInstalling, v1alpha1.InstallationRunning, v1alpha1.InstallationUpgrading, v1alpha1.InstallationSuspended, v1alpha1.InstallationRemoving,
		}, p.status.Phase) {
			kind = corev1.EventTypeNormal
		}
		p.events.Eventf(p.stored, nil, kind, ready.Reason, "Reconcile", "%s", ready.Message)
		log.FromContext(ctx).Info("Changed phase", "from", cmp.Or(before.Phase, "New"), "to", p.status.Phase, "message", ready.Message)
	}
	return nil
}
