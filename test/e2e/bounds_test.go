package e2e

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAbsurdNumbersAreRefused(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 0, "")
	l.wantVerdicts("Rollout", map[string]string{
		soundSpec + ", replicas: 2000000000":                   "less than or equal to 100000",
		soundSpec + ", strategy: {maxSurge: 2000000000}":       "from 0 to 100000",
		soundSpec + ", strategy: {maxSurge: 2000000000%}":      "spec.strategy.maxSurge",
		soundSpec + ", strategy: {maxUnavailable: 2000000000}": "from 0 to 100000",

		// Nothing is done that often, and an adopted Deployment may say "no limit" so.
		soundSpec + ", revisionHistoryLimit: 2147483647, minReadySeconds: 2147483647, restart: {maxTimes: 2147483647}": "",

		soundSpec + ", revisionHistoryLimit: 2147483648": "spec.revisionHistoryLimit",
		soundSpec + ", minReadySeconds: 2147483648":      "spec.minReadySeconds",
		soundSpec + ", restart: {maxTimes: 2147483648}":  "spec.restart.maxTimes",
	})

	cards := func(fields string) string { return "template: {gpus: {" + fields + "}}" }
	l.wantVerdicts("NodeGroup", map[string]string{
		"minSize: 100000, maxSize: 100000":     "",
		"minSize: 100001":                      "less than or equal to 100000",
		"maxSize: 2000000000":                  "less than or equal to 100000",
		"hourlyPrice: '1e308'":                 "must be a decimal number",
		cards("count: 2000000000"):             "less than or equal to 128",
		cards("count: 1, memory: 22.5Gi"):      "",
		cards("count: 1, memory: 17179869184"): "",
		cards("count: 1, memory: -16Gi"):       "must be an amount such as 16Gi",
		// Kubernetes' own pattern for a quantity takes these. No client could then list the NodeGroups.
		cards("count: 1, memory: '1e1.5'"):                  "must be an amount such as 16Gi",
		cards("count: 1, memory: '1e99999999999999999999'"): "must be an amount such as 16Gi",
	})

	pool := func(fields string) string {
		return "nodeSelector: {}, pools: [{name: default, type: Default, " + fields + "}]"
	}
	l.wantVerdicts("CPUProfile", map[string]string{
		pool("cpus: 0-9999"):       "",
		pool("cpus: 0-2000000000"): "must be a list of CPUs from 0 to 9999",
		pool("cores: 2000000000"):  "less than or equal to 8192",
	})

	quota := func(cards string) string { return "limits: [{model: T4, cards: " + cards + "}]" }
	l.wantVerdicts("GPUQuota", map[string]string{
		quota("999999999"):      "",
		quota("2000000000"):     "must be a number of cards",
		quota("'1e2000000000'"): "must be a number of cards",
	})
}

func TestScalingARolloutKeepsToTheSameBounds(t *testing.T) {
	t.Parallel()
	l := newLabOf(t, shared, 0, "")
	l.create(l.written("Rollout", soundSpec+", replicas: 0"))
	for replicas, want := range map[int]string{100_000: "", 2_000_000_000: "less than or equal to 100000", -1: "replicas"} {
		patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"spec":{"replicas":%d}}`, replicas))
		wantVerdict(t, fmt.Sprint(replicas), l.SubResource("scale").Patch(t.Context(), l.written("Rollout", ""), patch, client.DryRunAll), want)
	}
}
