package hosted

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/operator/hosted/render"
	"stowage.dev/stowage/internal/operator/kubeconfig"
)

// documentOf returns the spec's configuration or policy and its key, or nil.
func documentOf(spec *v1alpha1.HostedSchedulerSpec) (*v1alpha1.ConfigMapKey, string) {
	switch {
	case spec.Configuration != nil:
		return spec.Configuration, string(cmp.Or(spec.Configuration.Key, "config.yaml"))
	case spec.Policy != nil:
		return spec.Policy, string(cmp.Or(spec.Policy.Key, "policy.cfg"))
	}
	return nil, ""
}

func usesConfigMap(spec *v1alpha1.HostedSchedulerSpec, name v1alpha1.ObjectName) bool {
	document, _ := documentOf(spec)
	return document != nil && document.Name == name
}

func usesSecret(spec *v1alpha1.HostedSchedulerSpec, name v1alpha1.ObjectName) bool {
	return spec.KubeconfigSecret.Name == name || spec.TLS.CertificateSecret == name
}

func readKubeconfig(ctx context.Context, c client.Reader, owner *v1alpha1.HostedScheduler) (*kubeconfig.Kubeconfig, error) {
	found, err := kubeconfig.Read(ctx, c, owner.Namespace, &owner.Spec.KubeconfigSecret)
	if _, bad := errors.AsType[*kubeconfig.Error](err); bad {
		return nil, render.Refuse(v1alpha1.ReasonBadKubeconfig, "%v", err)
	}
	return found, err
}

func readDocument(ctx context.Context, c client.Reader, owner *v1alpha1.HostedScheduler) ([]byte, error) {
	document, key := documentOf(&owner.Spec)
	if document == nil {
		return nil, nil
	}
	configMap := &corev1.ConfigMap{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: string(document.Name)}, configMap); apierrors.IsNotFound(err) {
		return nil, render.Refuse(v1alpha1.ReasonBadConfiguration, "The ConfigMap %s does not exist; create it with the key %s", document.Name, key)
	} else if err != nil {
		return nil, err
	}
	text, ok := configMap.Data[key]
	if !ok {
		return nil, render.Refuse(v1alpha1.ReasonBadConfiguration, "The ConfigMap %s has no key %s; add it, or set key to one of %q",
			document.Name, key, slices.Sorted(maps.Keys(configMap.Data)))
	}
	return []byte(text), nil
}

func readCertificate(ctx context.Context, c client.Reader, owner *v1alpha1.HostedScheduler) (certificate, key []byte, _ error) {
	name := string(owner.Spec.TLS.CertificateSecret)
	if name == "" {
		return nil, nil, nil
	}
	secret := &corev1.Secret{}
	if err := c.Get(ctx, client.ObjectKey{Namespace: owner.Namespace, Name: name}, secret); client.IgnoreNotFound(err) != nil {
		return nil, nil, err
	}
	if certificate, key = secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]; certificate == nil || key == nil {
		return nil, nil, render.Refuse(v1alpha1.ReasonInvalidSpec, "There is no Secret %s with %s and %s; create it with `kubectl create secret tls`",
			name, corev1.TLSCertKey, corev1.TLSPrivateKeyKey)
	}
	return certificate, key, nil
}
