package doctor

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	kubeletv1beta1 "k8s.io/kubelet/config/v1beta1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

func (r reader) readPreflight(ctx context.Context, config *rest.Config) (*Preflight, error) {
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return nil, err
	}
	preflight := &Preflight{}
	preflight.CPUManagers, preflight.KubeletErr = askKubelets(ctx, core.RESTClient(), r.Nodes)
	preflight.Forbidden, err = r.askToInstall(ctx)
	return preflight, err
}

// askToInstall asks for the rights to apply the operator and an Installation. The operator makes the rest.
func (r reader) askToInstall(ctx context.Context) (forbidden []string, _ error) {
	objects := slices.Concat(manifests.OperatorDefinitions(), manifests.OperatorObjects(r.Namespace, &v1alpha1.Release{}), []client.Object{
		manifests.Namespace(r.Namespace), &v1alpha1.Installation{ObjectMeta: metav1.ObjectMeta{Namespace: r.Namespace}},
	})
	for _, obj := range objects {
		kind, err := r.client.GroupVersionKindFor(obj)
		if err != nil {
			return nil, err
		}
		resource, _ := meta.UnsafeGuessKindToResource(kind) // the cluster may not serve it yet
		verbs := []string{"create", "patch"}
		if kind.Group == rbacv1.GroupName && (kind.Kind == "Role" || kind.Kind == "ClusterRole") {
			verbs = append(verbs, "escalate", "bind")
		}
		for _, verb := range verbs {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &authorizationv1.ResourceAttributes{
				Verb: verb, Group: resource.Group, Resource: resource.Resource, Namespace: obj.GetNamespace(), Name: obj.GetName(),
			}}}
			if err := r.client.Create(ctx, review); err != nil {
				return nil, err
			}
			if right := verb + " " + resource.Resource; !review.Status.Allowed && !slices.Contains(forbidden, right) {
				forbidden = append(forbidden, right)
			}
		}
	}
	return forbidden, nil
}

// askKubelets returns the CPU managers' policies that it could learn in a few seconds, and the first failure.
func askKubelets(ctx context.Context, core rest.Interface, nodes []corev1.Node) (policies map[string]string, failure error) {
	const atOnce, patience = 16, 10 * time.Second
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	var (
		asking errgroup.Group
		mu     sync.Mutex
	)
	asking.SetLimit(atOnce)
	policies = map[string]string{}
	for i := range nodes {
		if node := &nodes[i]; runsAgents(node) && kube.IsNodeReady(node) {
			asking.Go(func() error {
				policy, err := askKubelet(ctx, core, node.Name)
				mu.Lock()
				defer mu.Unlock()
				if failure = cmp.Or(failure, err); err == nil {
					policies[node.Name] = policy
				} else if apierrors.IsForbidden(err) {
					cancel() // the rest would only fill the audit log
				}
				return nil
			})
		}
	}
	_ = asking.Wait() // none fails
	return policies, failure
}

func askKubelet(ctx context.Context, core rest.Interface, node string) (policy string, _ error) {
	result := core.Get().Resource("nodes").Name(node).SubResource("proxy").Suffix("configz").Do(ctx)
	body, err := result.Raw()
	if err != nil {
		return "", result.Error() // which has the server's own words
	}
	var configz struct {
		Kubelet kubeletv1beta1.KubeletConfiguration `json:"kubeletconfig"`
	}
	err = json.Unmarshal(body, &configz)
	return configz.Kubelet.CPUManagerPolicy, err
}
