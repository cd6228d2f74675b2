package e2e

import (
	"fmt"
	"os"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"stowage.dev/stowage/api/v1alpha1"
)

const (
	soundSelector = "selector: {matchLabels: {app: a}}"
	soundTemplate = "template: {metadata: {labels: {app: a}}, spec: {containers: [{name: app, image: app}]}}"
	soundSpec     = soundSelector + ", " + soundTemplate
)

// written is an object as a person writes it, without what Go's types would add or refuse.
func (l *lab) written(kind, spec string) *unstructured.Unstructured {
	l.Helper()
	obj := &unstructured.Unstructured{}
	must(l.T, yaml.Unmarshal(fmt.Appendf(nil, "{apiVersion: %s, kind: %s, metadata: {name: a, namespace: %s}, spec: {%s}}", v1alpha1.GroupVersion, kind, l.name, spec), obj))
	return obj
}

// wantVerdicts tries each spec. It must be invalid with that text, or admitted if there is none.
func (l *lab) wantVerdicts(kind string, verdicts map[string]string) {
	l.Helper()
	for spec, want := range verdicts {
		wantVerdict(l.T, spec, l.Create(l.Context(), l.written(kind, spec), client.DryRunAll), want)
	}
}

func wantVerdict(t *testing.T, what string, err error, want string) {
	t.Helper()
	switch {
	case want == "" && err == nil:
	case want != "" && apierrors.IsInvalid(err):
		wantText(t, err.Error(), want)
	default:
		t.Errorf("%s: got %v, want %q", what, err, want)
	}
}

func TestRolloutDefaults(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 0, "")
	fresh := l.written("Rollout", "adopt: {name: old}")
	l.create(fresh)
	_, behind, _ := unstructured.NestedInt64(fresh.Object, "status", "observedGeneration")
	wantEqual(t, "a new Rollout says that it has not been seen", behind, true)
	wantEqual(t, "workload", l.rollout("a").Spec.Adopt, &v1alpha1.Workload{Kind: v1alpha1.KindDeployment, Name: "old"})

	stored := l.newRollout("b", 1, 0, percent(10))
	stored.Spec.Replicas, stored.Spec.Strategy = nil, v1alpha1.RolloutStrategy{}
	want := *stored.Spec.DeepCopy()
	want.RevisionHistoryLimit, want.Restart.Policy = new(int32(10)), corev1.RestartPolicyAlways
	want.Strategy = v1alpha1.RolloutStrategy{
		Order: v1alpha1.OrderAuto, MaxSurge: new(intstr.FromString("25%")), ProgressDeadline: &metav1.Duration{Duration: 10 * time.Minute},
		OnFailure: v1alpha1.OnFailurePause, Resize: v1alpha1.ResizePreferInPlace,
	}
	must(t, l.Create(t.Context(), stored, client.DryRunAll))
	wantEqual(t, "spec", stored.Spec, want)
}

func TestRolloutSchema(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 0, "")
	verdicts := map[string]string{
		soundSpec:                        "",
		soundSelector:                    "give selector and template",
		soundTemplate:                    "give selector and template",
		"adopt: {name: d}":               "",
		"adopt: {name: ''}":              "spec.adopt.name",
		"adopt: {kind: Job, name: d}":    `supported values: "Deployment", "ReplicaSet"`,
		soundSelector + ", template: []": "spec.template",
	}
	for fields, want := range map[string]string{
		"replicas: 100000":         "",
		"replicas: 100001":         "spec.replicas",
		"replicas: -1":             "spec.replicas",
		"minReadySeconds: -1":      "spec.minReadySeconds",
		"revisionHistoryLimit: -1": "spec.revisionHistoryLimit",

		"strategy: {maxSurge: 0}":                            "",
		"strategy: {maxSurge: 200%, maxUnavailable: 100%}":   "",
		"strategy: {maxSurge: -1}":                           "must be a number of pods",
		"strategy: {maxSurge: '1'}":                          "must be a number of pods",
		"strategy: {maxUnavailable: 101%}":                   "a percentage up to 100%",
		"strategy: {maxSurge: 0%, maxUnavailable: 0}":        "both 0",
		"strategy: {order: CreateFirst, maxSurge: 0}":        "needs a maxSurge above 0",
		"strategy: {order: DeleteFirst, maxUnavailable: 0%}": "needs a maxUnavailable above 0",
		"strategy: {order: Random}":                          "spec.strategy.order",
		"strategy: {onFailure: Retry}":                       "spec.strategy.onFailure",
		"strategy: {resize: Never}":                          "spec.strategy.resize",

		"strategy: {stepInterval: 1h30m0.5s, progressDeadline: '0'}": "",
		"strategy: {stepInterval: 1d}":                               "must be a duration",
		"strategy: {progressDeadline: -1s}":                          "must be a duration",
		"strategy: {progressDeadline: 9999999h}":                     "must be a duration",

		"restart: {policy: Never, interval: 5s, backoff: 500ms, maxTimes: 3}": "",

		"restart: {policy: Sometimes}": "spec.restart.policy",
		"restart: {interval: '5'}":     "must be a duration",
		"restart: {backoff: soon}":     "must be a duration",
		"restart: {maxTimes: -1}":      "spec.restart.maxTimes",
	} {
		verdicts[soundSpec+", "+fields] = want
	}
	l.wantVerdicts("Rollout", verdicts)
}

func TestARolloutsSelectorIsSetOnce(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 0, "")
	rollout := l.written("Rollout", "adopt: {name: missing}")
	l.create(rollout)
	for _, c := range [][2]string{{`{"matchLabels":{"app":"a"}}`, ""}, {`{"matchLabels":{"app":"b"}}`, "selector cannot change"}, {"null", "selector cannot change"}} {
		wantVerdict(t, c[0], l.Patch(t.Context(), rollout, client.RawPatch(types.MergePatchType, []byte(`{"spec":{"selector":`+c[0]+`}}`))), c[1])
	}
}

func TestNodeGroupSchema(t *testing.T) {
	t.Parallel()
	newLabOf(t, shared, 0, "").wantVerdicts("NodeGroup", map[string]string{
		"": "",
		"minSize: 2, maxSize: 2, hourlyPrice: '1.20', template: {gpus: {count: 2, model: T4, memory: 16Gi}}": "",

		"minSize: 3, maxSize: 2":         "minSize is above maxSize",
		"maxSize: -1":                    "spec.maxSize",
		"hourlyPrice: $1":                "must be a decimal number",
		"template: {gpus: {count: 129}}": "spec.template.gpus.count",
	})
}

func TestAdmissionNamesTheFaultInARollout(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 0, "")
	pod := func(metadata, spec, container string) string {
		return fmt.Sprintf("%s, template: {metadata: {labels: {app: a}, %s}, spec: {containers: [{name: first, image: a}, {name: app, image: a, %s}], %s}}",
			soundSelector, metadata, container, spec)
	}
	container := func(fields string) string { return pod("", "", fields) }
	const second = "spec.template.spec.containers[1]."
	l.wantVerdicts("Rollout", map[string]string{
		container("resources: {limits: {stowage.dev/gpu-memory: 1.2Gi}}"): "",
		container("resources: {limits: {stowage.dev/gpu-percent: 101}}"):  second + "resources.limits[stowage.dev/gpu-percent]",
		container("resources: {limits: {tencent.com/vcuda-core: 150}}"):   second + "resources.limits[tencent.com/vcuda-core]",
		container("resources: {limits: {cpu: lots}}"):                     second + `resources.limits.cpu: Invalid value: "lots": must be a quantity`,
		container("env: [{name: A, value: 1}]"):                           second + "env[0].value: Invalid value: 1: must be a string",
		container("args: run"):                                            "must be a list",
		container("comand: [run]"):                                        second + "comand: Forbidden: unknown field",
		container("ports: [{containerPort: 70000}]"):                      second + "ports[0].containerPort: Invalid value: 70000",
		container("volumeMounts: [{name: v, mountPath: /v}]"):             second + "volumeMounts[0].name: Not found",

		pod("", "nodeName: node", ""):                                                "use a nodeSelector",
		pod("", "activeDeadlineSeconds: 5", ""):                                      "use a Job",
		pod("", "restartPolicy: Never", ""):                                          "spec.restart.policy decides, and is Always",
		pod("", "restartPolicy: Never", "") + ", restart: {policy: Never}":           "",
		pod("", "restartPolicy: Always", "") + ", restart: {policy: Never}":          "",
		pod("annotations: {stowage.dev/grant: '{}'}", "", ""):                        "only Stowage's scheduler may set it",
		pod("annotations: {'a b': c}", "", ""):                                       "spec.template.metadata.annotations",
		soundSelector + ", template: {metadata: {labels: {app: a}}}":                 "spec.template.spec.containers: Required value",
		soundTemplate + ", selector: {}":                                             "would match every pod",
		soundTemplate + ", selector: {matchLabels: {app: b}}":                        "must match spec.selector, which is app=b",
		soundTemplate + ", selector: {matchExpressions: [{key: app, operator: Is}]}": "spec.selector.matchExpressions[0].operator",
	})

	example, err := os.ReadFile("../../examples/rollout.yaml")
	must(t, err)
	rollout := &unstructured.Unstructured{}
	must(t, yaml.Unmarshal(example, rollout))
	rollout.SetNamespace(l.name)
	must(t, l.Create(t.Context(), rollout, client.DryRunAll, client.FieldValidation(metav1.FieldValidationStrict)))

	l.create(l.written("Rollout", soundSpec+", replicas: 0"))
	edited := l.rollout("a")
	before := client.MergeFrom(edited.DeepCopy())
	edited.Spec.Template.Labels["app"] = "b"
	wantVerdict(t, "an edit", l.Patch(t.Context(), edited, before), "must match spec.selector")
}
