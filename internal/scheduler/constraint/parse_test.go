package constraint

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	fwk "k8s.io/kube-scheduler/framework"

	"stowage.dev/stowage/api/v1alpha1"
)

func TestLimits(t *testing.T) {
	for name, c := range map[string]struct {
		operator v1alpha1.NodeOperator
		value    string
		times    int
		want     string
	}{
		"a thousand addresses":     {v1alpha1.OperatorLike, "10.100.200.250", 1000, ""},
		"any case":                 {v1alpha1.OperatorLike, "(?i)gpu-[a-z]", 1, ""},
		"a word that is not ASCII": {v1alpha1.OperatorLike, "gpu|显卡", 1, ""},
		"too long":                 {v1alpha1.OperatorIn, "a", 20_000, "over 64 KiB"},
		"too many to avoid":        {v1alpha1.OperatorAvoid, "a=b", 101, "more than 100 labels"},
		"too complex":              {v1alpha1.OperatorUnlike, "a{999}", 30, "too complex"},
		"a table of Unicode":       {v1alpha1.OperatorLike, `\pL`, 1, "class of Unicode"},
		"a range by number":        {v1alpha1.OperatorLike, `(?i)[B-\x{1E942}]`, 1, "class of Unicode"},
		"a range by character":     {v1alpha1.OperatorLike, "(?si:[B-\U0001E942])", 1, "class of Unicode"},
	} {
		rule := v1alpha1.NodeRule{Label: "a", Operator: c.operator, Values: slices.Repeat([]string{c.value}, c.times)}
		annotation, _ := json.Marshal(v1alpha1.Constraints{Version: 1, AllOf: []v1alpha1.Clause{{AnyOf: []v1alpha1.NodeRule{rule}}}})
		if err := Check(string(annotation)); (err == nil) != (c.want == "") || err != nil && !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %q", name, err, c.want)
		}
	}
}

// An annotation is refused as Check foresees, or gives every node a verdict. Other pods only ever stand in the way.
func FuzzConstraints(f *testing.F) {
	f.Add(`{"v":1,"peers":{"app":"web"},"allOf":[{"anyOf":[{"label":"zone","operator":"Spread","values":[]},{"label":"host","operator":"MaxPods","number":1}]}]}`)
	f.Add(`{"v":1,"allOf":[{"anyOf":[{"address":true,"operator":"Like","values":["[!a-","10.*"]},{"operator":"Avoid","values":["app=web"]}]}]}`)
	f.Add(`{"v":1,"allOf":[{}]}`)
	empty, busy := cluster(nil), cluster(map[int][]*corev1.Pod{0: {peer(), stopping(peer())}, 2: {peer()}})
	f.Fuzz(func(t *testing.T, annotation string) {
		pod := peer()
		pod.Annotations = map[string]string{v1alpha1.AnnotationConstraints: annotation}
		hopeless := func(nodes []fwk.NodeInfo) string {
			state, status := prepare(t, pod, nodes)
			if fault := Check(annotation); status.IsSuccess() != (fault == nil) {
				t.Fatalf("PreFilter says %v, and Check %v", status, fault)
			} else if fault != nil {
				return ""
			}
			got := verdicts(t, state, pod, nodes)
			if len(got) != len(nodes) {
				t.Errorf("the verdicts are %q", got)
			}
			return strings.ReplaceAll(got, "p", "y")
		}
		if without, with := hopeless(empty), hopeless(busy); without != with {
			t.Errorf("the nodes that could ever do are %s without pods, and %s with them", without, with)
		}
	})
}
