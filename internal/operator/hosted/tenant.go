package hosted

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	storagev1 "k8s.io/api/storage/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/hosted/render"
	"stowage.dev/stowage/internal/operator/kubeconfig"
	"stowage.dev/stowage/internal/scheduler"
)

// identify asks the tenant what it is, and whom it takes the kubeconfig for.
func identify(ctx context.Context, given *kubeconfig.Kubeconfig) (*v1alpha1.Tenant, error) {
	version, err := kube.ServerVersion(ctx, given.REST)
	if err != nil {
		return nil, err
	}
	tenant, err := kubernetes.NewForConfig(given.REST)
	if err != nil {
		return nil, err
	}
	review, err := tenant.AuthenticationV1().SelfSubjectReviews().Create(ctx, &authenticationv1.SelfSubjectReview{}, metav1.CreateOptions{})
	if err != nil {
		return nil, err
	}
	return &v1alpha1.Tenant{Version: version.String(), User: review.Status.UserInfo.Username, KubeconfigHash: manifests.Hash(given.Data)}, nil
}

func unreachable(err error) *render.Refusal {
	return &render.Refusal{Reason: v1alpha1.ReasonUnreachable, Message: "The tenant cannot be reached: " + kubeconfig.Explain(err)}
}

// standIn returns what to assume of a tenant that does not answer. A first scheduler
// may start without knowing anything, since its pods wait for the tenant.
func standIn(status *v1alpha1.HostedSchedulerStatus, given *kubeconfig.Kubeconfig) (_ *v1alpha1.Tenant, ok bool) {
	return status.Tenant, status.Tenant == nil || status.Tenant.KubeconfigHash == manifests.Hash(given.Data)
}

// asksNothingNew reports whether a scheduler can replace the running one without a look at the tenant.
func asksNothingNew(status *v1alpha1.HostedSchedulerStatus, s *render.Scheduler) bool {
	return status.Tenant == nil || status.Lease == s.Lease.String() && slices.Equal(status.SchedulerNames, s.Names)
}

// checkPrepared tries the scheduler's own credentials. One that lacks a right
// may well become ready, take the place of a working one, and schedule nothing.
func checkPrepared(ctx context.Context, s *render.Scheduler, user string) error {
	own, err := kubeconfig.Parse(s.Kubeconfig)
	if err != nil {
		return err
	}
	tenant, err := kubernetes.NewForConfig(own.REST)
	if err != nil {
		return err
	}
	actingAs := cmp.Or(own.REST.Impersonate.UserName, user)

	var lacking []string
	for _, right := range rightsOf(s) {
		review, err := tenant.AuthorizationV1().SelfSubjectAccessReviews().Create(ctx, &authorizationv1.SelfSubjectAccessReview{
			Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right},
		}, metav1.CreateOptions{})
		switch {
		case apierrors.IsForbidden(err) && actingAs != user:
			return render.Refuse(v1alpha1.ReasonTenantNotPrepared,
				"Only %s may write grants, and %s may not impersonate it; allow that, or give a kubeconfig of that account", actingAs, user)
		case err != nil:
			return unreachable(err)
		case !review.Status.Allowed:
			lacking = append(lacking, describe(right))
		}
	}
	if s.Stowage {
		if _, err := tenant.ServerResourcesForGroupVersionWithContext(ctx, v1alpha1.GroupVersion.String()); apierrors.IsNotFound(err) {
			return render.Refuse(v1alpha1.ReasonTenantNotPrepared,
				"The tenant lacks Stowage; create an Installation for it with spec.scheduler.hosted, or choose a stock profile")
		} else if err != nil {
			return unreachable(err)
		}
	}
	if len(lacking) == 0 {
		return nil
	}
	remedy := "bind it to system:kube-scheduler, system:volume-scheduler and a role for its Lease"
	if s.Stowage {
		remedy = "an Installation with spec.scheduler.hosted allows all this, with the Lease " + v1alpha1.SchedulerName
	}
	return render.Refuse(v1alpha1.ReasonTenantNotPrepared, "In the tenant, %s may not %s; %s", actingAs, strings.Join(lacking, ", "), remedy)
}

// rightsOf returns a sample from each role that a scheduler needs.
func rightsOf(s *render.Scheduler) []authorizationv1.ResourceAttributes {
	rights := []authorizationv1.ResourceAttributes{
		{Verb: "create", Resource: "pods", Subresource: "binding"},
		{Verb: "watch", Resource: "nodes"},
		{Verb: "watch", Group: storagev1.GroupName, Resource: "storageclasses"},
		{Verb: "create", Group: authorizationv1.GroupName, Resource: "subjectaccessreviews"},
		{Verb: "update", Group: coordinationv1.GroupName, Resource: "leases", Namespace: s.Lease.Namespace, Name: s.Lease.Name},
	}
	if s.Stowage {
		rights = append(rights, authorizationv1.ResourceAttributes{Verb: "watch", Group: scheduler.Inventories.Group, Resource: scheduler.Inventories.Resource})
	}
	return rights
}

func describe(right authorizationv1.ResourceAttributes) string {
	return strings.TrimSpace(fmt.Sprint(right.Verb, " ", path.Join(right.Resource, right.Subresource), " ", path.Join(right.Namespace, right.Name)))
}
