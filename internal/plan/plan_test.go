package plan_test

import (
	"cmp"
	"testing"

	"stowage.dev/stowage/internal/plan"
)

func TestAPlanForAFileOfNodes(t *testing.T) {
	const (
		whole    = "stowage.dev/gpu: 1"
		openb    = "sn,cpu_milli,memory_mib,gpu,model\nold,8000,1024,2,T4\n"
		claiming = "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]"
		twoZones = "nodeGroups: [{name: a, count: 0, max: 3, hourlyPrice: 1, labels: {zone: a}, " + t4s + "}, {name: b, count: 0, max: 3, hourlyPrice: 2, labels: {zone: b}, " + t4s + "}]"
	)
	priority := func(value string) string {
		return object("scheduling.k8s.io/v1", "PriorityClass", "class", "value: "+value)
	}
	for name, c := range map[string]struct {
		nodes, manifests string
		want             outcome
	}{
		"shares fill the cards that there are": {manifests: deployment("web", 10, percent(20)), want: outcome{summary: "web: 10 now"}},
		"room that is split over two cards is no room": {
			manifests: deployment("big", 2, percent(70)) + deployment("web", 1, percent(40)),
			want:      outcome{summary: "big: 2 now; web: 1 new; buy 1 t4; cost 1.2"},
		},
		"the cheaper group fills first": {
			nodes: twoZones, manifests: deployment("web", 7, whole), want: outcome{summary: "web: 7 new; buy 3 a; buy 1 b; cost 5"},
		},
		"a cost is exact": {
			nodes: "nodeGroups: [{name: t4, count: 0, max: 3, hourlyPrice: 1.2, " + t4s + "}]", manifests: deployment("web", 6, whole),
			want: outcome{summary: "web: 6 new; buy 3 t4; cost 3.6"},
		},
		"a node without a price is not free": {
			nodes:     "nodeGroups: [{name: a, count: 0, max: 1, hourlyPrice: 1, " + t4s + "}, {name: b, count: 0, max: 1, " + t4s + "}]",
			manifests: deployment("web", 4, whole), want: outcome{summary: "web: 4 new; buy 1 a; buy 1 b; cost 1; 1 unpriced"},
		},
		"a group stops at its maximum": {
			manifests: deployment("web", 2000, whole), want: outcome{"web: 2 now, 4 new, 1994 AtLimit; buy 2 t4; cost 2.4", "maximum of 3 nodes"},
		},
		"no node is large enough": {
			manifests: deployment("web", 1, "stowage.dev/gpu: 4"), want: outcome{"web: 1 FitsNoGroup", "needs 4 whole cards, and a node has 2"},
		},
		"without groups the nearest node is named": {
			nodes: openb, manifests: deployment("web", 3, percent(70)), want: outcome{"web: 2 now, 1 FitsNoGroup", "on the present nodes: needs 70%"},
		},
		"a Job counts the pods that run at one time": {
			manifests: controller("Job", "job", podSpec(whole), "parallelism: 9, completions: 2"), want: outcome{summary: "job: 2 now"},
		},
		"a GPUQuota stops the buying": {
			manifests: gpuQuota(3) + deployment("web", 6, whole), want: outcome{"web: 2 now, 1 new, 3 OverQuota; buy 1 t4; cost 1.2", "cards"},
		},
		"a ResourceQuota is shared in file order": {
			manifests: object("v1", "ResourceQuota", "q", "spec: {hard: {requests.cpu: 5}}") + deployment("a", 2, "cpu: 2") + deployment("b", 2, "cpu: 1"),
			want:      outcome{"a: 2 now; b: 1 now, 1 NotAdmitted", "ResourceQuota q allows 5 of requests.cpu, and another pod would make it 6"},
		},
		"a ResourceQuota wants a request": {
			manifests: object("v1", "ResourceQuota", "q", "spec: {hard: {requests.cpu: 5}}") + deployment("web", 2, whole),
			want:      outcome{"web: 2 NotAdmitted", "must specify requests.cpu"},
		},
		"a LimitRange's default takes room": {
			manifests: object("v1", "LimitRange", "r", "spec: {limits: [{type: Container, default: {cpu: 10}}]}") + deployment("web", 2, percent(10)),
			want:      outcome{summary: "web: 1 now, 1 new; buy 1 t4; cost 1.2"},
		},
		"a LimitRange refuses": {
			manifests: object("v1", "LimitRange", "r", "spec: {limits: [{type: Container, max: {cpu: 1}}]}") + deployment("web", 2, "cpu: 2"),
			want:      outcome{"web: 2 NotAdmitted", "LimitRange r: maximum cpu"},
		},
		"a RuntimeClass's overhead takes room": {
			manifests: object("node.k8s.io/v1", "RuntimeClass", "kata", "handler: kata, overhead: {podFixed: {cpu: 1}}") + deployment("web", 2, "cpu: 8", "runtimeClassName: kata"),
			want:      outcome{summary: "web: 1 now, 1 new; buy 1 t4; cost 1.2"},
		},
		"a higher priority goes first": {
			manifests: priority("5") + deployment("low", 2, whole) + deployment("high", 2, whole, "priorityClassName: class"),
			want:      outcome{summary: "low: 2 new; high: 2 now; buy 1 t4; cost 1.2"},
		},
		"an expendable pod gets what is left, and buys nothing": {
			manifests: priority("-20") + deployment("spare", 3, whole, "priorityClassName: class") + deployment("web", 3, whole),
			want:      outcome{"spare: 1 new, 2 Expendable; web: 2 now, 1 new; buy 1 t4; cost 1.2", "priority below -10"},
		},
		"an unknown class is no refusal": {
			manifests: deployment("web", 1, whole, "runtimeClassName: nvidia"), want: outcome{"web: 1 now", "RuntimeClass nvidia is not in the files"},
		},
		"a DaemonSet takes from old nodes and new": {
			manifests: controller("DaemonSet", "logs", podSpec("cpu: 1")) + deployment("web", 3, "cpu: 8"),
			want:      outcome{summary: "logs: 1 now; web: 1 now, 2 new; buy 2 t4; cost 2.4"},
		},
		"a DaemonSet buys no node": {
			manifests: controller("DaemonSet", "logs", podSpec("cpu: 20")), want: outcome{"logs: 1 FitsNoGroup", "does not fit its node: needs 20 CPU"},
		},
		"pods that keep apart get a node each": {
			manifests: deployment("web", 3, percent(10),
				"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: web}}}]}}"),
			want: outcome{summary: "web: 1 now, 2 new; buy 2 t4; cost 2.4"},
		},
		"an unknown namespace is taken as managed": {
			manifests: deployment("web", 2, "nvidia.com/gpu: 1"), want: outcome{"web: 2 now", "is assumed to be labelled"},
		},
		"an unmanaged namespace does not reach Stowage's cards": {
			manifests: object("v1", "Namespace", "default", "") + deployment("web", 2, "nvidia.com/gpu: 1"),
			want:      outcome{"web: 2 FitsNoGroup", "label namespace default with stowage.dev/managed=true"},
		},
		"nor does another scheduler": {
			manifests: deployment("web", 1, whole, "schedulerName: volcano"), want: outcome{"web: 1 FitsNoGroup", "remove its schedulerName, volcano"},
		},
		"a pod with a card cannot name its node": {
			manifests: deployment("web", 1, whole, "nodeName: t4-1"), want: outcome{"web: 1 NotAdmitted", "must be scheduled"},
		},
		"another pod can, and gets no other": {
			manifests: deployment("web", 2, "cpu: 10", "nodeName: t4-1"), want: outcome{"web: 1 now, 1 FitsNoGroup", "does not fit its node"},
		},
		"a CPUProfile gives new nodes their pools": {
			manifests: object("stowage.dev/v1alpha1", "CPUProfile", "p", "spec: {nodeSelector: {}, pools: [{name: default, type: Default}, {name: radio, type: Exclusive, cores: 4}]}") +
				deployment("web", 3, "cores.stowage.dev/radio: 2, cpu: 16"),
			want: outcome{summary: "web: 2 now, 1 new; buy 1 t4; cost 1.2"},
		},
		"a volume without a class suits any node": {
			nodes: twoZones, manifests: controller("StatefulSet", "db", podSpec(whole), "replicas: 3", claiming),
			want: outcome{"db: 3 new; buy 2 a; cost 2", "assumed to suit every node"},
		},
		"a volume's class chooses the zone": {
			nodes: twoZones,
			manifests: controller("StatefulSet", "db", podSpec(whole), "replicas: 3", claiming) +
				object("storage.k8s.io/v1", "StorageClass", `disk, annotations: {storageclass.kubernetes.io/is-default-class: "true"}`,
					"provisioner: disk, volumeBindingMode: WaitForFirstConsumer, allowedTopologies: [{matchLabelExpressions: [{key: zone, values: [b]}]}]"),
			want: outcome{summary: "db: 3 new; buy 2 b; cost 4"},
		},
		"a Rollout takes the place of what it adopts": {
			manifests: deployment("web", 1, "nvidia.com/gpu: 1") + object("v1", "Namespace", "default", "") +
				object("stowage.dev/v1alpha1", "Rollout", "adopter", "spec: {replicas: 2, adopt: {name: web}}"),
			want: outcome{summary: "adopter: 2 now"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			manifests := manifestsOf(t, c.manifests)
			cluster, err := plan.OfFleet(fleetOf(t, cmp.Or(c.nodes, oneT4Node)), manifests)
			must(t, err)
			got, err := plan.Make(t.Context(), cluster, manifests)
			must(t, err)
			c.want.check(t, got)
		})
	}
}
