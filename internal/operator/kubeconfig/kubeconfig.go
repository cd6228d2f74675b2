// Package kubeconfig reads the kubeconfigs that Secrets hold. Whoever wrote one
// is not trusted with the operator's files or with running a program.
package kubeconfig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/bounded"
)

// Patience bounds each request to another cluster.
const Patience = 15 * time.Second

// Kubeconfig is one that holds its credentials itself.
type Kubeconfig struct {
	// Data is the file as it was stored.
	Data []byte
	// Config is Data, parsed.
	Config *clientcmdapi.Config
	// REST is for its current context.
	REST *rest.Config
}

// Error is a fault that only a change to the Secret mends.
type Error struct{ error }

// Read returns the kubeconfig of a Secret.
func Read(ctx context.Context, c client.Reader, namespace string, ref *v1alpha1.KubeconfigSecret) (*Kubeconfig, error) {
	name, key := client.ObjectKey{Namespace: namespace, Name: string(ref.Name)}, string(cmp.Or(ref.Key, "kubeconfig"))
	secret := &corev1.Secret{}
	if err := c.Get(ctx, name, secret); apierrors.IsNotFound(err) {
		return nil, &Error{fmt.Errorf("the Secret %s does not exist; create it with the kubeconfig under the key %s", name, key)}
	} else if err != nil {
		return nil, err
	}
	data, ok := secret.Data[key]
	if !ok {
		return nil, &Error{fmt.Errorf("the Secret %s has no key %s; set kubeconfigSecret.key to one of %q", name, key, slices.Sorted(maps.Keys(secret.Data)))}
	}
	parsed, err := Parse(data)
	if err != nil {
		return nil, &Error{fmt.Errorf("the kubeconfig in the Secret %s: %w", name, err)}
	}
	return parsed, nil
}

// Parse refuses what is unsafe in any entry, whether or not the current context uses it.
func Parse(data []byte) (*Kubeconfig, error) {
	if _, err := bounded.Tenant.YAML(data); errors.As(err, new(bounded.Excess)) {
		return nil, fmt.Errorf("it %w; keep only the cluster, user and context that are needed", err)
	}
	config, err := clientcmd.Load(data)
	if err != nil {
		// The parser's message may quote a key or a token, and ours ends up in a status.
		return nil, errors.New("it is not a kubeconfig; check it with `kubectl config view --kubeconfig FILE`")
	}
	if err := refuseOutsideReferences(config); err != nil {
		return nil, err
	}
	if config.Contexts[config.CurrentContext] == nil {
		return nil, errors.New("it has no current context; choose one with `kubectl config use-context`")
	}
	restConfig, err := clientcmd.NewNonInteractiveClientConfig(*config, "", &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("its current context cannot be used: %w", err)
	}
	if _, err := rest.TLSConfigFor(restConfig); err != nil {
		return nil, fmt.Errorf("its certificates cannot be used: %w", err)
	}
	restConfig.QPS, restConfig.Timeout = -1, Patience
	return &Kubeconfig{data, config, restConfig}, nil
}

// refuseOutsideReferences has to come before client-go's validation, which opens the files.
func refuseOutsideReferences(config *clientcmdapi.Config) error {
	const flatten = "embed it with `kubectl config view --minify --flatten`"
	const standalone = "give a token or a client certificate instead"
	for _, name := range slices.Sorted(maps.Keys(config.Clusters)) {
		if config.Clusters[name].CertificateAuthority != "" {
			return fmt.Errorf("cluster %q names a file in certificate-authority; %s", name, flatten)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(config.AuthInfos)) {
		switch user := config.AuthInfos[name]; {
		case user.Exec != nil:
			return fmt.Errorf("user %q has an exec plugin, which would run a program here; %s", name, standalone)
		case user.AuthProvider != nil:
			return fmt.Errorf("user %q has an auth-provider; %s", name, standalone)
		case user.TokenFile != "":
			return fmt.Errorf("user %q names a file in tokenFile; put the token itself in token", name)
		case user.ClientCertificate != "":
			return fmt.Errorf("user %q names a file in client-certificate; %s", name, flatten)
		case user.ClientKey != "":
			return fmt.Errorf("user %q names a file in client-key; %s", name, flatten)
		}
	}
	return nil
}

// Explain words an error of another cluster's for a status. It leaves out the
// answer of a server that is no API server, which the kubeconfig's author may have no right to read.
func Explain(err error) string {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok && apierrors.IsUnexpectedServerError(err) {
		return fmt.Sprintf("the server answers with the status %d, and not as Kubernetes does; check the kubeconfig's server", status.Status().Code)
	} else if apierrors.IsUnauthorized(err) {
		return "the server does not accept the kubeconfig's credentials; they may have expired"
	}
	return err.Error()
}
