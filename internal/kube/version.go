package kube

import (
	"cmp"
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"
	apiversion "k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
)

// OldestKubernetes is the first release that Stowage runs on.
var OldestKubernetes = version.MajorMinor(1, 34)

// ServerVersion returns the minor release that an API server acts as.
func ServerVersion(ctx context.Context, config *rest.Config) (*version.Version, error) {
	client, err := discovery.NewDiscoveryClientForConfig(config)
	if err != nil {
		return nil, err
	}
	info, err := client.ServerVersionWithContext(ctx)
	if err != nil {
		return nil, err
	}
	return VersionOf(info)
}

// VersionOf is [ServerVersion] for an answer that has been read already.
func VersionOf(info *apiversion.Info) (*version.Version, error) {
	// Vendors append to the minor, as in "34+".
	for _, text := range []string{cmp.Or(info.EmulationMajor, info.Major) + "." + cmp.Or(info.EmulationMinor, info.Minor), info.GitVersion} {
		if parsed, err := version.ParseGeneric(text); err == nil {
			return version.MajorMinor(parsed.Major(), parsed.Minor()), nil
		}
	}
	return nil, fmt.Errorf("cannot tell the API server's version from %q", info.GitVersion)
}
