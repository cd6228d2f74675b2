package render

import (
	"k8s.io/apiserver/pkg/authentication/serviceaccount"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/kubeconfig"
)

// credentials returns the current context alone. Stowage's plugin acts as its
// ServiceAccount, since the tenant takes a grant from nobody else, not even an administrator.
func credentials(given *kubeconfig.Kubeconfig, tenant *v1alpha1.Tenant, stowage bool) ([]byte, error) {
	config := given.Config.DeepCopy()
	if err := clientcmdapi.MinifyConfig(config); err != nil {
		return nil, Refuse(v1alpha1.ReasonBadKubeconfig, "Correct the kubeconfig's current context: %v", err)
	}
	if stowage && (tenant == nil || !isSchedulerAccount(tenant.User)) {
		for _, user := range config.AuthInfos {
			user.Impersonate = manifests.Scheduler.UserName(manifests.DefaultNamespace)
			user.ImpersonateUID, user.ImpersonateGroups, user.ImpersonateUserExtra = "", nil, nil
		}
	}
	return clientcmd.Write(*config)
}

// isSchedulerAccount takes any namespace, since a tenant with an operator of its own may have Stowage in another.
func isSchedulerAccount(user string) bool {
	_, name, err := serviceaccount.SplitUsername(user)
	return err == nil && name == string(manifests.Scheduler)
}
