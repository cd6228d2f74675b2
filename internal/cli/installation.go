package cli

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/distribution/reference"
	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	semver "k8s.io/apimachinery/pkg/util/version"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/version"
)

const installationNamespaceUsage = "The Installation's namespace, which for this cluster is Stowage's own (default " + manifests.DefaultNamespace + ")"

// releaseFlags say what install installs, and what diff compares with.
type releaseFlags struct {
	file, version, registry string
	pullSecrets             []string
}

func (f *releaseFlags) add(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.StringVarP(&f.file, "filename", "f", "", "An Installation whose spec replaces the present one, or - for standard input")
	flags.StringVar(&f.version, "version", "", "The images' tag (default: the file's, or this program's, "+version.Tag()+")")
	flags.StringVar(&f.registry, "registry", "", "Where the images are, such as registry.example/stowage (default: as before, or images that were loaded onto the nodes)")
	flags.StringSliceVar(&f.pullSecrets, "image-pull-secret", nil, "A Secret in Stowage's namespace to pull them with; repeatable (default: as before)")
}

// installationRequest is an Installation as a command line asks for it.
type installationRequest struct {
	// key has no name if the command means this cluster's Installation, whatever it is called.
	key      client.ObjectKey
	fromFile *v1alpha1.Installation
	flags    releaseFlags
}

func (f *releaseFlags) read(cmd *cobra.Command, cluster *clusterFlags, args []string) (*installationRequest, error) {
	r := &installationRequest{key: installationKey(cluster, args), flags: *f}
	if f.file != "" {
		found, notes, err := input.ReadInstallation(f.file, stdinOf(cmd))
		if err != nil {
			return nil, err
		}
		printNotes(cmd.ErrOrStderr(), notes)
		if r.key.Name != "" && found.Name != "" && r.key.Name != found.Name || cluster.namespace != "" && found.Namespace != "" && cluster.namespace != found.Namespace {
			return nil, usagef("the file has the Installation %s, and the command line names another; leave out one of the two", client.ObjectKeyFromObject(found))
		}
		if found.Spec.KubeconfigSecret != nil && found.Name == "" && r.key.Name == "" {
			return nil, usagef("an Installation for another cluster needs a name; set metadata.name")
		}
		r.fromFile, r.key = found, client.ObjectKey{Namespace: cmp.Or(found.Namespace, r.key.Namespace), Name: cmp.Or(found.Name, r.key.Name)}
	}
	if faults := validation.IsDNS1123Label(r.key.Namespace); len(faults) > 0 {
		return nil, usagef("no namespace can be called %q: %s", r.key.Namespace, faults[0])
	}
	spec := r.over(nil).Spec
	if r.key.Namespace == metav1.NamespaceDefault && spec.KubeconfigSecret == nil && (r.fromFile != nil || len(args) == 0) {
		return nil, usagef("Stowage's namespace admits privileged pods, and whoever may create pods there is an administrator; choose another than default")
	}
	if image := manifests.ControlProgram.Image(spec.Registry, spec.Version); !isTaggedImage(image) {
		return nil, usagef("the image would be %q, which is no valid name; give a --registry such as registry.example/stowage, and a --version such as v0.1.0", image)
	}
	if _, err := semver.ParseSemantic(version.String()); err == nil && spec.Version != version.Tag() && spec.KubeconfigSecret == nil && len(args) == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "Note: this program is %s, and knows only its own definitions and roles. To install %s, use the stowage of that version.\n", version.Tag(), spec.Version)
	}
	return r, nil
}

func isTaggedImage(image string) bool {
	parsed, err := reference.Parse(image)
	_, digested := parsed.(reference.Digested)
	return err == nil && !digested
}

func installationKey(cluster *clusterFlags, args []string) client.ObjectKey {
	key := client.ObjectKey{Namespace: cluster.ownNamespace()}
	if len(args) > 0 {
		key.Name = args[0]
	}
	return key
}

// over returns the Installation that results from the present one, which may be nil.
func (r *installationRequest) over(present *v1alpha1.Installation) *v1alpha1.Installation {
	wanted := present.DeepCopy()
	if wanted == nil {
		wanted = &v1alpha1.Installation{ObjectMeta: metav1.ObjectMeta{Namespace: r.key.Namespace, Name: cmp.Or(r.key.Name, manifests.DefaultInstallation)}}
	}
	wanted.Spec.Version = ""
	if file := r.fromFile; file != nil {
		wanted.Spec = *file.Spec.DeepCopy()
		wanted.Labels, wanted.Annotations = labels.Merge(wanted.Labels, file.Labels), labels.Merge(wanted.Annotations, file.Annotations)
	}
	spec := &wanted.Spec
	spec.Version, spec.Registry = cmp.Or(r.flags.version, spec.Version, version.Tag()), cmp.Or(r.flags.registry, spec.Registry)
	if r.flags.pullSecrets != nil {
		spec.ImagePullSecrets = nil
		for _, name := range r.flags.pullSecrets {
			spec.ImagePullSecrets = append(spec.ImagePullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
	return wanted
}

// operatorManifests returns what install applies beside the Installation.
func operatorManifests(namespace string, release *v1alpha1.Release) []client.Object {
	return slices.Concat(manifests.OperatorDefinitions(), []client.Object{manifests.Namespace(namespace)}, manifests.OperatorObjects(namespace, release))
}

// everything has the operator, and then all that it would install.
func everything(namespace string, release *v1alpha1.Release) []client.Object {
	return withOperator(namespace, release, manifests.Installed(namespace, release))
}

func withOperator(namespace string, release *v1alpha1.Release, installed []client.Object) []client.Object {
	installed = slices.DeleteFunc(installed, func(obj client.Object) bool {
		_, again := obj.(*corev1.Namespace)
		return again
	})
	return append(operatorManifests(namespace, release), installed...)
}
