package template

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/kubernetes/pkg/util/taints"

	"stowage.dev/stowage/api/v1alpha1"
)

// Furnish gives a new node the spec's labels and taints. It does so once, so
// that what an administrator takes off later stays off.
func Furnish(node *corev1.Node, spec v1alpha1.NodeTemplate) {
	if metav1.HasAnnotation(node.ObjectMeta, v1alpha1.AnnotationFromTemplate) {
		return
	}
	spec, _ = valid(spec)
	var given []string
	for key, value := range spec.Labels {
		if had, ok := node.Labels[key]; !ok || had != value {
			metav1.SetMetaDataLabel(&node.ObjectMeta, key, value)
			given = append(given, key)
		}
	}
	for _, taint := range spec.Taints {
		if !taints.TaintExists(node.Spec.Taints, &taint) {
			given = append(given, taintID(taint))
		}
	}
	node.Spec.Taints = withTaints(node.Spec.Taints, spec.Taints)
	slices.Sort(given)
	metav1.SetMetaDataAnnotation(&node.ObjectMeta, v1alpha1.AnnotationFromTemplate, strings.Join(given, ","))
}

// taintID cannot be taken for a label's key, which has no colon.
func taintID(taint corev1.Taint) string { return taint.Key + ":" + string(taint.Effect) }

func withTaints(had, added []corev1.Taint) []corev1.Taint {
	for _, taint := range added {
		had = append(slices.DeleteFunc(slices.Clone(had), func(t corev1.Taint) bool { return t.MatchTaint(&taint) }), taint)
	}
	return had
}

// valid leaves out the labels and taints that no node could have, and names the first.
func valid(spec v1alpha1.NodeTemplate) (_ v1alpha1.NodeTemplate, flaw string) {
	kept := v1alpha1.NodeTemplate{Labels: map[string]string{}}
	for _, key := range slices.Sorted(maps.Keys(spec.Labels)) {
		value := spec.Labels[key]
		if problems := slices.Concat(validation.IsQualifiedName(key), validation.IsValidLabelValue(value)); len(problems) > 0 {
			flaw = cmp.Or(flaw, fmt.Sprintf("the label %q of spec.template is ignored: %s", key+"="+value, problems[0]))
		} else {
			kept.Labels[key] = value
		}
	}
	for _, taint := range spec.Taints {
		if err := taints.CheckTaintValidation(taint); err != nil || taint.Effect == "" {
			flaw = cmp.Or(flaw, fmt.Sprintf("the taint %q of spec.template is ignored: it needs the key and value of a label, "+
				"and an effect of NoSchedule, PreferNoSchedule or NoExecute", taint.ToString()))
		} else {
			kept.Taints = append(kept.Taints, taint)
		}
	}
	return kept, flaw
}
