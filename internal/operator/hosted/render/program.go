package render

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/kube"
	"stowage.dev/stowage/internal/manifests"
)

const (
	stockProgram = "kube-scheduler"
	// emulationReach is how many minor releases a component can go back.
	emulationReach = 3
)

// program is what the image runs, and as which Kubernetes.
type program struct {
	command, args []string
	// waitImage is one of stowage-control.
	waitImage    string
	trialFlags   []string
	trialVersion *version.Version
}

func chooseProgram(in Input, stowage bool) (program, error) {
	image, own := cmp.Or(in.Owner.Spec.Image, in.Operator.Image), minorOf(in.Operator.Kubernetes)
	p, built := program{command: []string{string(manifests.ControlProgram)}, args: []string{"scheduler"}, waitImage: image}, own
	if !stowage {
		p.args, p.trialFlags = append(p.args, "--stock"), []string{"--stock"}
	}
	if name, tag := nameAndTag(image); strings.Contains(name, stockProgram) {
		if stowage {
			return p, Refuse(v1alpha1.ReasonInvalidSpec, "The image %s lacks Stowage's plugin; choose a stock profile, or an image of %s", image, manifests.ControlProgram)
		}
		release, err := version.ParseGeneric(tag)
		if err != nil || release.Major() != 1 || release.LessThan(kube.OldestKubernetes) {
			return p, Refuse(v1alpha1.ReasonInvalidSpec, "The tag of the image %s must be a Kubernetes release from %s on, such as v%[2]s.0", image, kube.OldestKubernetes)
		}
		p.command, p.args, p.waitImage, built = []string{stockProgram}, nil, in.Operator.Image, minorOf(release)
	}

	// The version is pinned, so that a restart in an upgraded tenant cannot meet gates that were never tried.
	emulated := built
	if in.Tenant != nil {
		tenant, err := version.ParseGeneric(in.Tenant.Version)
		switch {
		case err != nil:
			return p, fmt.Errorf("the tenant's version: %w", err)
		case tenant.LessThan(kube.OldestKubernetes):
			return p, Refuse(v1alpha1.ReasonClusterTooOld, "The tenant is Kubernetes %s, and a hosted scheduler needs %s or later; upgrade it", tenant, kube.OldestKubernetes)
		case tenant.AddMinor(emulationReach).LessThan(built):
			return p, Refuse(v1alpha1.ReasonClusterTooOld, "The image %s cannot act as the tenant's Kubernetes %s; choose an older one", image, tenant)
		}
		emulated = older(built, tenant)
		p.args = append(p.args, emulationFlag(emulated))
	}
	p.trialVersion = older(own, emulated)
	p.trialFlags = append(p.trialFlags, emulationFlag(p.trialVersion))
	return p, nil
}

// nameAndTag leaves out an image's registry, folders and digest.
func nameAndTag(image string) (name, tag string) {
	image, _, _ = strings.Cut(image, "@")
	name, tag, _ = strings.Cut(path.Base(image), ":")
	return name, tag
}

func minorOf(v *version.Version) *version.Version { return version.MajorMinor(v.Major(), v.Minor()) }

func older(a, b *version.Version) *version.Version {
	if b.LessThan(a) {
		return b
	}
	return a
}

func emulationFlag(v *version.Version) string { return "--emulated-version=" + v.String() }

func gateFlags(gates map[string]bool) (flags []string) {
	for _, name := range slices.Sorted(maps.Keys(gates)) {
		flags = append(flags, fmt.Sprintf("--feature-gates=%s=%t", name, gates[name]))
	}
	return flags
}
