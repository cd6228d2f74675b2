package input

import (
	"strconv"
	"strings"

	"github.com/go-logr/logr"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corev1helpers "k8s.io/component-helpers/scheduling/corev1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	coredefaults "k8s.io/kubernetes/pkg/apis/core/v1"
	daemonutil "k8s.io/kubernetes/pkg/controller/daemon/util"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
)

const podKind = "Pod"

// Ref names an object.
type Ref struct {
	Kind      string `json:"kind"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

func (r Ref) String() string { return r.Kind + " " + r.Namespace + "/" + r.Name }

// OwnersOf returns an object's controller and, behind a ReplicaSet, its Deployment.
func OwnersOf(obj metav1.Object) []Ref {
	owner := metav1.GetControllerOfNoCopy(obj)
	if owner == nil {
		return nil
	}
	owners := []Ref{{owner.Kind, obj.GetNamespace(), owner.Name}}
	if name, ok := strings.CutSuffix(owner.Name, "-"+obj.GetLabels()[appsv1.DefaultDeploymentUniqueLabelKey]); ok && owner.Kind == "ReplicaSet" {
		owners = append(owners, Ref{"Deployment", obj.GetNamespace(), name})
	}
	return owners
}

// Declared is a workload, or a lone pod, as its manifest has it.
type Declared struct {
	Ref
	From Position
	// Pod is the model of its pods, with the API server's defaults and nothing of
	// admission's. It is nil for a Rollout that adopts a template which is not given.
	Pod *corev1.Pod
	// Replicas is nil for a DaemonSet, and where the manifest leaves the number to the cluster.
	Replicas *int32
	// Adopts is the workload whose pods a Rollout takes over, or zero.
	Adopts Ref
	// Claims are a StatefulSet's claim templates.
	Claims []corev1.PersistentVolumeClaim

	object       client.Object
	firstOrdinal int
	// countField gives the replicas.
	countField string
	countAt    Position
}

// OnEachNode reports whether it is a DaemonSet.
func (d *Declared) OnEachNode() bool { return d.Kind == "DaemonSet" }

// PodName names the workload's nth pod, from 0. It is the real name only for a lone pod and a StatefulSet.
func (d *Declared) PodName(n int) string {
	if d.Kind == podKind {
		return d.Name
	}
	return d.Name + "-" + strconv.Itoa(d.firstOrdinal+n)
}

// DaemonRunsOn reports whether a DaemonSet with such pods puts one on the node.
func DaemonRunsOn(pod *corev1.Pod, node *corev1.Node) bool {
	matches, _ := nodeaffinity.GetRequiredNodeAffinity(pod).Match(node) // checkPod has refused what cannot be parsed
	_, untolerated := corev1helpers.FindMatchingUntoleratedTaint(logr.Discard(), node.Spec.Taints, pod.Spec.Tolerations,
		func(taint *corev1.Taint) bool { return taint.Effect != corev1.TaintEffectPreferNoSchedule }, false)
	return matches && !untolerated
}

// Pinned returns a pending copy of the pod that only that node will take.
func Pinned(pod *corev1.Pod, node string) *corev1.Pod {
	pinned := *pod
	pinned.Spec.Affinity = pod.Spec.Affinity.DeepCopy()
	pinTo(&pinned, node)
	return &pinned
}

// pinTo turns a node name into an affinity, as the DaemonSet controller does,
// so that the pod is still checked and given cards.
func pinTo(pod *corev1.Pod, node string) {
	pod.Spec.NodeName = ""
	pod.Spec.Affinity = daemonutil.ReplaceDaemonSetPodNodeNameNodeAffinity(pod.Spec.Affinity, node)
}

// makeNew rids a pod of its life in a cluster, and gives it the API server's defaults.
func makeNew(pod *corev1.Pod) {
	pod.ManagedFields, pod.DeletionTimestamp, pod.Status = nil, nil, corev1.PodStatus{}
	delete(pod.Annotations, v1alpha1.AnnotationGrant)
	coredefaults.SetObjectDefaults_Pod(pod)
}
