// Package render turns a HostedScheduler, and what it refers to, into files, a
// command line and the objects that run them. It does no I/O.
package render

import (
	"cmp"
	"fmt"
	"path"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/utils/ptr"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/kubeconfig"
)

const (
	filesDir       = "/etc/stowage/scheduler"
	configFile     = "config.yaml"
	kubeconfigFile = "kubeconfig"
	port           = manifests.SchedulerPort
)

func mounted(file string) string { return path.Join(filesDir, file) }

// Operator is the program that does the hosting.
type Operator struct {
	Image string
	// Kubernetes is the release that it is built from.
	Kubernetes *version.Version
}

// Input is all that decides what runs.
type Input struct {
	Owner      *v1alpha1.HostedScheduler
	Operator   Operator
	Kubeconfig *kubeconfig.Kubeconfig
	// Document is the spec's configuration or policy, if it has one.
	Document []byte
	// Certificate and Key are for a spec that names a Secret of them.
	Certificate, Key []byte
	// Tenant is nil if it has never answered.
	Tenant *v1alpha1.Tenant
}

// Scheduler is a HostedScheduler, worked out.
type Scheduler struct {
	// Profile, Names, Lease and Notes are for the status.
	Profile string
	Names   []string
	Lease   types.NamespacedName
	Notes   []string

	// Stowage is whether it has Stowage's plugin, and so needs Stowage in the tenant.
	Stowage bool
	// Kubeconfig is the one that it runs with.
	Kubeconfig []byte
	// Trial has to pass before it is rolled out.
	Trial Trial

	owner            *v1alpha1.HostedScheduler
	image, waitImage string
	command, args    []string
	files            map[string][]byte
	hash             string
}

// Trial is a run of the operator's own `scheduler --check`.
type Trial struct {
	Config []byte
	Flags  []string
	// Kubernetes is the version that the flags emulate.
	Kubernetes string
}

// Refusal is why a spec is not rolled out. Its reason is one of [v1alpha1.ConditionAccepted].
type Refusal struct{ Reason, Message string }

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a [Refusal].
func Refuse(reason, format string, args ...any) error {
	return &Refusal{reason, fmt.Sprintf(format, args...)}
}

// New works a scheduler out, or returns a [Refusal].
func New(in Input) (*Scheduler, error) {
	spec := &in.Owner.Spec
	config, err := configure(spec, in.Document)
	if err != nil {
		return nil, err
	}
	stowage := config.hasStowage()
	program, err := chooseProgram(in, stowage)
	if err != nil {
		return nil, err
	}
	serving, servingNotes, err := servingFlags(spec.TLS, in.Certificate, in.Key)
	if err != nil {
		return nil, err
	}
	gates := gateFlags(spec.FeatureGates)

	s := &Scheduler{
		Profile: config.source, Names: config.names(), Lease: config.lease(), Notes: slices.Concat(config.notes, servingNotes), Stowage: stowage,
		Trial: Trial{Flags: slices.Concat(program.trialFlags, gates), Kubernetes: program.trialVersion.String()},
		owner: in.Owner, image: cmp.Or(spec.Image, in.Operator.Image), waitImage: program.waitImage, command: program.command,
		files: map[string][]byte{},
	}
	s.args = slices.Concat(program.args, []string{
		"--config=" + mounted(configFile),
		fmt.Sprint("--secure-port=", port),
		"--authentication-kubeconfig=" + mounted(kubeconfigFile),
		"--authorization-kubeconfig=" + mounted(kubeconfigFile),
	}, serving, gates, []string{fmt.Sprint("-v=", ptr.Deref(spec.Verbosity, 2))})

	if s.Kubeconfig, err = credentials(in.Kubeconfig, in.Tenant, stowage); err != nil {
		return nil, err
	}
	if s.Trial.Config, err = config.encode(""); err != nil {
		return nil, err
	}
	if s.files[configFile], err = config.encode(mounted(kubeconfigFile)); err != nil {
		return nil, err
	}
	s.files[kubeconfigFile] = s.Kubeconfig
	if spec.TLS.CertificateSecret != "" {
		s.files[corev1.TLSCertKey], s.files[corev1.TLSPrivateKeyKey] = in.Certificate, in.Key
	}
	s.hash = manifests.Hash(s.files, in.Kubeconfig.Data)
	return s, nil
}
