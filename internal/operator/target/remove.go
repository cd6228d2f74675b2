package target

import (
	"cmp"
	"context"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/internal/manifests"
)

var webhookRef = Ref{admissionv1.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"), client.ObjectKey{Name: manifests.WebhookConfiguration}}

// webhook returns nil if there is no configuration of that name.
func (c *Cluster) webhook(ctx context.Context) (*admissionv1.MutatingWebhookConfiguration, error) {
	webhook := &admissionv1.MutatingWebhookConfiguration{}
	if err := c.Get(ctx, webhookRef.ObjectKey, webhook); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return webhook, nil
}

// isOurWebhook goes by content, since the controller makes it, and not from a manifest.
func isOurWebhook(c *admissionv1.MutatingWebhookConfiguration) bool {
	return len(c.Webhooks) == 0 || slices.ContainsFunc(c.Webhooks, func(w admissionv1.MutatingWebhook) bool { return w.Name == manifests.ProbeWebhook })
}

// leftovers are what the components make for themselves.
func (c *Cluster) leftovers() []Ref {
	lease := func(namespace string, of manifests.Account) Ref {
		return RefOf(&coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: string(of)}})
	}
	return []Ref{
		RefOf(&corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: manifests.WebhookSecret}}),
		lease(metav1.NamespaceSystem, manifests.Scheduler), lease(c.Namespace, manifests.Controller), lease(c.Namespace, manifests.Autoscaler),
	}
}

// Stage is a part of a removal.
type Stage int

// The stages, in order.
const (
	// Removed is when nothing is left.
	Removed Stage = iota
	// The controller loses the right to put its webhook back, while it still answers it.
	stageWebhookRights
	// A webhook without a controller would refuse pods.
	stageAdmission
	stageWorkloads
	stageRest
	// Until their rights are gone, the components would make these again.
	stageLeftovers
	stageData
)

func (s Stage) String() string {
	return [...]string{
		Removed: "nothing", stageWebhookRights: "admission", stageAdmission: "admission", stageWorkloads: "the components",
		stageRest: "their accounts, roles and Services", stageLeftovers: "their leases and certificates", stageData: "the definitions and their objects",
	}[s]
}

func (c *Cluster) stageOf(ref Ref) Stage {
	switch {
	case ref.Kind.Group == rbacv1.GroupName && ref.Name == manifests.WebhookRole:
		return stageWebhookRights
	case ref.Kind.Group == admissionv1.GroupName:
		return stageAdmission
	case ref.Kind.Group == appsv1.GroupName:
		return stageWorkloads
	case slices.Contains(c.leftovers(), ref):
		return stageLeftovers
	case ref.Kind == definitionKind:
		return stageData
	}
	return stageRest
}

// Remove deletes the first stage of Stowage that is still there, and returns it.
// Call it until that is [Removed]. The namespace stays, since users keep Secrets in it.
func (c *Cluster) Remove(ctx context.Context, deleteData bool) (Stage, error) {
	survey, err := c.Survey(ctx)
	if err != nil {
		return Removed, err
	}
	if err := c.lookUp(ctx, survey, c.leftovers()...); err != nil {
		return Removed, err
	}
	webhook, err := c.webhook(ctx)
	if err != nil {
		return Removed, err
	}
	known := installable(c.Namespace)
	refs := slices.DeleteFunc(survey.refs(), func(ref Ref) bool {
		switch {
		case ref == webhookRef:
			return webhook == nil || !isOurWebhook(webhook)
		case slices.Contains(c.leftovers(), ref):
			return false
		case ref.holdsUsersData():
			return !deleteData || ref.Kind == namespaceKind || !slices.Contains(known, ref)
		case isUnclaimed(survey[ref]):
			return !slices.Contains(known, ref)
		}
		return ownerOf(survey[ref]) != c.Owner
	})
	if len(refs) == 0 {
		return Removed, nil
	}
	first := c.stageOf(slices.MinFunc(refs, func(a, b Ref) int { return cmp.Compare(c.stageOf(a), c.stageOf(b)) }))
	refs = slices.DeleteFunc(refs, func(ref Ref) bool { return c.stageOf(ref) != first })
	for _, ref := range refs {
		if err := c.delete(ctx, ref, survey[ref]); err != nil {
			return Removed, err
		}
	}
	return first, nil
}

// RemoveAll deletes those of the objects that are Stowage's and no Installation's, the last first.
func (c *Cluster) RemoveAll(ctx context.Context, objects []client.Object) error {
	survey := Survey{}
	for _, obj := range slices.Backward(objects) {
		ref := RefOf(obj)
		if err := c.lookUp(ctx, survey, ref); err != nil {
			return err
		}
		if live := survey[ref]; live != nil && isUnclaimed(live) {
			if err := c.delete(ctx, ref, live); err != nil {
				return err
			}
		}
	}
	return nil
}
