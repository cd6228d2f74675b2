package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/input"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/operator/target"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/simnode"
)

// plainCluster is a lab in a cluster that has never seen Stowage. Each node has two cards.
type plainCluster struct {
	*lab
	machines []input.Machine
}

func newPlainCluster(t *testing.T, config sandbox.Config, nodes int) *plainCluster {
	t.Helper()
	config.Dir, config.WithoutStowage = sandbox.Dir(t.TempDir()), true
	running, err := sandbox.Start(t.Context(), config)
	must(t, err)
	t.Cleanup(running.Stop)
	p := &plainCluster{lab: namespaceIn(t, running.Dir)}
	p.machines, _, err = input.ReadNodes(input.Stdin, strings.NewReader(
		fmt.Sprintf("nodeGroups: [{name: %s, count: %d, gpus: {count: 2, model: T4, memory: 16Gi}}]", p.name, nodes)))
	must(t, err)
	for _, machine := range p.machines {
		delete(machine.Node.Labels, v1alpha1.LabelManageGPUs)
		must(t, simnode.RegisterNode(t.Context(), p, machine, sandbox.KubernetesVersion))
	}
	return p
}

// reportCards does what the agents would, whose pods are only simulated.
func (p *plainCluster) reportCards() {
	p.Helper()
	for _, machine := range p.machines {
		must(p.T, simnode.RegisterInventory(p.Context(), p, p.nodeNamed(machine.Node.Name), machine))
	}
}

func (l *lab) setManageGPUs(node, value string) {
	l.Helper()
	object := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: node}}
	l.edit(object, func() { object.Labels = map[string]string{v1alpha1.LabelManageGPUs: value} })
}

func own(name manifests.Account) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: manifests.DefaultNamespace, Name: string(name)}
}

// exists also reads the object.
func (l *lab) exists(obj client.Object) bool {
	l.Helper()
	err := l.Get(l.Context(), client.ObjectKeyFromObject(obj), obj)
	if apierrors.IsNotFound(err) || meta.IsNoMatchError(err) {
		return false
	}
	must(l.T, err)
	return true
}

// remaining names those of the objects that exist.
func (l *lab) remaining(objects []client.Object) (names []string) {
	l.Helper()
	for _, obj := range objects {
		if l.exists(obj) {
			names = append(names, target.RefOf(obj).String())
		}
	}
	return names
}

// usersData is what a removal keeps.
var usersData = []string{
	"CustomResourceDefinition cpuprofiles.stowage.dev", "CustomResourceDefinition gpuquotas.stowage.dev", "CustomResourceDefinition nodegroups.stowage.dev",
	"CustomResourceDefinition nodeinventories.stowage.dev", "CustomResourceDefinition rollouts.stowage.dev", "Namespace stowage-system",
}

// versions returns the tags that a component's pods run, each once.
func (l *lab) versions(of manifests.Account) (tags []string) {
	l.Helper()
	var pods corev1.PodList
	must(l.T, l.List(l.Context(), &pods, client.InNamespace(manifests.DefaultNamespace), client.MatchingLabels{manifests.LabelName: string(of)}))
	for _, pod := range pods.Items {
		if image := pod.Spec.Containers[0].Image; pod.DeletionTimestamp == nil {
			tags = append(tags, image[strings.LastIndex(image, ":")+1:])
		}
	}
	slices.Sort(tags)
	return slices.Compact(tags)
}

func (l *lab) wantVersion(tag string, of ...manifests.Account) {
	l.Helper()
	for _, account := range of {
		if got := l.versions(account); !slices.Equal(got, []string{tag}) {
			l.Errorf("%s runs %v, want %s", account, got, tag)
		}
	}
}

func (l *lab) deployment(of manifests.Account) *appsv1.Deployment {
	l.Helper()
	deployment := &appsv1.Deployment{ObjectMeta: own(of)}
	must(l.T, l.Get(l.Context(), client.ObjectKeyFromObject(deployment), deployment))
	return deployment
}

// installation is one in a lab's namespace.
type installation struct {
	*lab
	key client.ObjectKey
}

// brisk is for pods that are ready as soon as they are bound.
func brisk() v1alpha1.UpgradePolicy {
	return v1alpha1.UpgradePolicy{Soak: &metav1.Duration{}, ProgressDeadline: &metav1.Duration{Duration: patience}}
}

func (l *lab) installIn(name, kubeconfig string, release v1alpha1.Release) *installation {
	l.Helper()
	i := &installation{l, client.ObjectKey{Namespace: l.name, Name: name}}
	if kubeconfig != "" {
		i.setKubeconfig(kubeconfig)
	}
	l.create(&v1alpha1.Installation{
		ObjectMeta: metav1.ObjectMeta{Namespace: l.name, Name: name},
		Spec:       v1alpha1.InstallationSpec{KubeconfigSecret: &v1alpha1.KubeconfigSecret{Name: v1alpha1.ObjectName(name)}, Release: release, Upgrade: brisk()},
	})
	return i
}

func (i *installation) setKubeconfig(text string) {
	i.Helper()
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Namespace: i.key.Namespace, Name: i.key.Name}}
	i.create(secret)
	i.edit(secret, func() { secret.Data = map[string][]byte{"kubeconfig": []byte(text)} })
}

func (i *installation) stub() *v1alpha1.Installation {
	return &v1alpha1.Installation{ObjectMeta: metav1.ObjectMeta{Namespace: i.key.Namespace, Name: i.key.Name}}
}

func (i *installation) change(change func(*v1alpha1.Installation)) {
	i.Helper()
	object := i.stub()
	must(i.T, i.Get(i.Context(), i.key, object))
	i.edit(object, func() { change(object) })
}

// reaches waits for a phase of the present spec, whose message has the words.
func (i *installation) reaches(phase v1alpha1.InstallationPhase, words ...string) (object *v1alpha1.Installation) {
	i.Helper()
	eventually(i.T, func() error {
		object = i.stub()
		must(i.T, i.Get(i.Context(), i.key, object))
		ready := meta.FindStatusCondition(object.Status.Conditions, v1alpha1.ConditionReady)
		return unless(object.Status.Phase == phase && object.Status.ObservedGeneration == object.Generation &&
			!slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(ready.Message, word) }),
			fmt.Sprintf("%s is %s, want %s with %q: %v", i.key.Name, object.Status.Phase, phase, words, ready))
	})
	return object
}

func (i *installation) awaitGone() {
	i.Helper()
	eventually(i.T, func() error {
		object := i.stub()
		return unless(!i.exists(object), fmt.Sprint(i.key.Name, " is still there: ", object.Status.Conditions))
	})
}

func seconds(n time.Duration) *metav1.Duration { return &metav1.Duration{Duration: n * time.Second} }

// wantOrder checks that each write is there, and first comes after the one before it.
func wantOrder(t *testing.T, writes []string, order ...string) {
	t.Helper()
	last := -1
	for _, prefix := range order {
		at := slices.IndexFunc(writes, func(write string) bool { return strings.HasPrefix(write, prefix) })
		if at <= last {
			t.Fatalf("want %q in this order, and %q is not, in:\n%s", order, prefix, strings.Join(writes, "\n"))
		}
		last = at
	}
}
