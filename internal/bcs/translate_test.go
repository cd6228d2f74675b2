package bcs

import (
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
)

func wantSame(t *testing.T, want, got any) {
	t.Helper()
	if diff := cmp.Diff(want, got, cmpopts.EquateEmpty()); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestStrategyAndRestart(t *testing.T) {
	const fixed = "progressDeadline: 6m, onFailure: Pause"
	for patch, want := range map[string]string{
		"": "strategy: {order: Auto, maxSurge: 1, maxUnavailable: 1, " + fixed + "}, restart: {policy: OnFailure}",
		`restartPolicy: {policy: Always, interval: 5, backoff: 999999, maxtimes: 3},
		 spec: {strategy: {rollingupdate: {rollingOrder: DeleteFirst, maxUnavilable: 3, maxSurge: -1, upgradeDuration: 90, rollingManually: true}}}`: `
		 restart: {policy: Always, interval: 5s, backoff: 85920s, maxTimes: 3},
		 strategy: {order: DeleteFirst, maxSurge: 1, maxUnavailable: 3, stepInterval: 90s, manual: true, ` + fixed + "}",
	} {
		rollout, err := Translate(document(t, patch), application)
		must(t, err)
		rollout.Spec.Template = nil
		wantSame(t, parse[v1alpha1.RolloutSpec](t, "replicas: 2, selector: {matchLabels: {bcs.stowage.dev/deployment: web}}, "+want), rollout.Spec)
	}
}

func TestWithoutATemplateTheCallerSaysWhatToAdopt(t *testing.T) {
	rollout, err := Translate(document(t, "spec: {template: null, instance: 0, selector: {app: web}}"), "web")
	must(t, err)
	if spec := rollout.Spec; spec.Template != nil || spec.Selector != nil || spec.Replicas != nil || rollout.Namespace != "defaultgroup" {
		t.Errorf("got %+v", rollout)
	}
}

func TestLabelsAndAnnotationsPassDown(t *testing.T) {
	got := template(t, `metadata: {labels: {tier: Front, team: a, owner: "Li Wei"}, annotations: {stowage.dev/gpu-models: T4}},
		spec: {selector: {other: thing}, template: {metadata: {labels: {team: b}}, spec: {netLimit: {egressLimit: 100}}}}`)
	wantSame(t, map[string]string{"tier": "Front", "team": "b", "owner": KubernetesName("Li Wei"), LabelDeployment: "web", labelApplication: application}, got.Labels)
	wantSame(t, map[string]string{v1alpha1.AnnotationGPUModels: "T4", AnnotationApplication: application, egressBandwidth: "100M"}, got.Annotations)
}

func TestContainers(t *testing.T) {
	const probe = "initialDelaySeconds: 10, periodSeconds: 60, timeoutSeconds: 20, failureThreshold: 1"
	for name, c := range map[string]struct{ patch, want string }{
		"the command keeps the entrypoint": {container("command: run, args: [a, '$(b) $$', $c], workingDir: /x"), "args: [run, a, '$$(b) $$$$', $c]"},
		"always pulls":                     {container("imagePullPolicy: Always"), "imagePullPolicy: Always"},
		"never is if not present":          {container("imagePullPolicy: Never"), ""},
		"privileged":                       {container("privileged: true"), "securityContext: {privileged: true}"},

		"limits become the requests": {
			container("resources: {limits: {cpu: '1.1', memory: '512', storage: '0.5'}, requests: {memory: '64'}}"),
			"resources: {limits: {cpu: 1100m, memory: 512Mi, ephemeral-storage: 512Ki}, requests: {cpu: 1100m, memory: 512Mi, ephemeral-storage: 512Ki}}",
		},
		"a memory request is the limit too": {
			container("resources: {requests: {cpu: '0.0001', memory: '64'}}"), "resources: {limits: {memory: 64Mi}, requests: {cpu: 1m, memory: 64Mi}}",
		},
		"zero and tiny limits are none": {
			container("resources: {limits: {cpu: '0', memory: '2'}}"), "resources: {requests: {memory: 2Mi}}",
		},
		"a zero request stays beside a limit": {
			container("resources: {limits: {cpu: '2'}, requests: {cpu: '0'}}"), "resources: {limits: {cpu: 2}, requests: {cpu: 0}}",
		},
		"a share, in MiB": {
			container("resources: {extendedResources: [{name: stowage.dev/gpu-percent, value: 30}, {name: stowage.dev/gpu-memory, value: 6144}]}"),
			"resources: {limits: {stowage.dev/gpu-percent: 30, stowage.dev/gpu-memory: 6Gi}}",
		},
		"a share, in bytes": {
			container("resources: {extendedResources: [{name: stowage.dev/gpu-memory, value: 6442450944}]}"), "resources: {limits: {stowage.dev/gpu-memory: 6Gi}}",
		},
		"dialects add up, and cpuset is a pool": {
			container("resources: {extendedResources: [{Name: nvidia.com/gpu, Value: 1}, {Name: nvidia.com/gpu, Value: 1}, {Name: bkbcs.tencent.com/cpuset, Value: 4}, {Name: a.b/c}]}"),
			"resources: {limits: {nvidia.com/gpu: 2, cores.stowage.dev/cpuset: 4}}",
		},

		"bridged ports": {
			onNetwork("BRIDGE", "ports: [{name: a, protocol: HTTP, containerPort: 80}, {name: b_b, protocol: udp, containerPort: 53, hostPort: 5353}, {name: a, containerPort: 81, hostPort: -1}]"),
			"ports: [{name: a, protocol: TCP, containerPort: 80}, {protocol: UDP, containerPort: 53, hostPort: 5353}, {protocol: TCP, containerPort: 81}]",
		},
		"the host's ports": {
			onNetwork("HOST", "ports: [{name: a, containerPort: 80, hostPort: 9}, {containerPort: -1}], env: [{name: AT, value: '${bcs.hostip}:${bcs.ports.a}'}]"),
			"ports: [{name: a, protocol: TCP, containerPort: 80, hostPort: 80}], env: [{name: PORT_a, value: '80'}, {name: AT, value: '$(BCS_NODE_IP):80'}]",
		},

		"placeholders": {
			container("env: [{name: A, value: '${bcs.namespace} ${bcs.appname} $${bcs.instanceid} ${bcs.taskgroupid} ${bcs.taskgroupname} ${bcs.other} $(A)'}]"),
			"env: [{name: A, value: 'defaultGroup web-v7 $$$(STOWAGE_INSTANCE) $(BCS_POD_ID) web-v7-$(STOWAGE_INSTANCE) $${bcs.other} $$(A)'}]",
		},
		"copies, repeats and amounts": {
			container(`env: [{name: A, value: $BCS_CONTAINER_IP}, {name: B, value: x}, {name: B, value: $none}, {name: BCS_POD_ID, value: mine},
				{name: limits.cpu, valueFrom: {resourceFieldRef: {resource: limits.cpu}}}]`),
			`env: [{name: A, valueFrom: {fieldRef: {fieldPath: status.podIP}}}, {name: B, value: $none},
				{name: limits.cpu, valueFrom: {resourceFieldRef: {resource: limits.cpu, divisor: 1m}}}]`,
		},
		"variables from objects": {
			container("configmaps: [{name: a.b, items: [{type: env, dataKey: k, keyOrPath: A}]}], secrets: [{secretName: mySecret, items: [{type: env, dataKey: k, keyOrPath: B}]}]"),
			"env: [{name: A, valueFrom: {configMapKeyRef: {name: a.b, key: k}}}, {name: B, valueFrom: {secretKeyRef: {name: mysecret, key: k}}}]",
		},

		"a check that never kills": {
			container("healthChecks: [{protocol: tcp}, {type: COMMAND, command: {value: 'ls  /'}}, {type: TCP, tcp: {port: 1}}]"),
			"readinessProbe: {exec: {command: [ls, /]}, " + probe + "}",
		},
		"a check that kills": {
			onNetwork("BRIDGE", "ports: [{name: a_a, containerPort: 80}], healthChecks: [{type: TCP, tcp: {portName: a_a}, intervalSeconds: 9, timeoutSeconds: 2, consecutiveFailures: 3}]"),
			`ports: [{containerPort: 80, protocol: TCP}],
			 readinessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 10, periodSeconds: 9, timeoutSeconds: 2, failureThreshold: 1},
			 livenessProbe: {tcpSocket: {port: 80}, initialDelaySeconds: 300, periodSeconds: 9, timeoutSeconds: 2, failureThreshold: 4}`,
		},
		"a remote check": {
			container("healthChecks: [{type: REMOTE_HTTP, consecutiveFailures: 3, http: {port: 443, portName: x, scheme: https, headers: {Host: a}}}]"),
			"readinessProbe: {httpGet: {port: 443, scheme: HTTPS, path: /, httpHeaders: [{name: Host, value: a}]}, " + probe + "}",
		},
		"one target, checked from both sides": {
			container("healthChecks: [{type: REMOTE_TCP, delaySeconds: 1, tcp: {port: 1}}, {type: TCP, tcp: {port: 1}}]"), "readinessProbe: {tcpSocket: {port: 1}, " + probe + "}",
		},
	} {
		t.Run(name, func(t *testing.T) {
			want := parse[corev1.Container](t, c.want)
			want.Name, want.Image, want.Env = "container-0", "app", append(builtInEnv(), want.Env...)
			if want.ImagePullPolicy == "" {
				want.ImagePullPolicy = corev1.PullIfNotPresent
			}
			wantSame(t, want, template(t, c.patch).Spec.Containers[0])
		})
	}
}

func TestPods(t *testing.T) {
	const peers = "labelSelector: {matchLabels: {bcs.stowage.dev/deployment: web, bcs.stowage.dev/application: web-v7, bcs.stowage.dev/template: DIGEST}}"
	nodes := func(expressions string) string {
		return "nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" + expressions + "]}]}}"
	}
	for name, c := range map[string]struct{ patch, want string }{
		"a grace period":     {"killPolicy: {gracePeriod: 30}", "terminationGracePeriodSeconds: 30"},
		"the host's network": {onNetwork("HOST", "hostname: a, parameters: [{key: ipc, value: host}]"), "hostNetwork: true, dnsPolicy: ClusterFirstWithHostNet, hostIPC: true"},
		"a hostname":         {onNetwork("BRIDGE", "hostname: Box, parameters: [{key: rm, value: 'true'}, {key: ip, value: 10.0.0.1}]"), "hostname: box"},
		"a CNI network":      {pod("networkMode: macvlan, networktype: cni"), ""},
		"a login":            {container("imagePullUser: a, imagePullPasswd: b"), "imagePullSecrets: [{name: web-v7.bcs-pull}]"},
		"CLUSTER": {
			constrained("{name: hostname, operate: CLUSTER, type: 4, set: {item: [b, a]}}, {name: hostname, operate: CLUSTER, type: 3, text: {value: c}}, {operate: NEAR}",
				"{name: rack, operate: LIKE}"),
			"affinity: {" + nodes("{key: kubernetes.io/hostname, operator: In, values: [a, b, c]}, {key: rack, operator: Exists}") + "}",
		},
		"UNIQUE": {
			constrained("{name: rack, operate: UNIQUE}"),
			"affinity: {" + nodes("{key: rack, operator: Exists}") + ", podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: rack, " + peers + "}]}}",
		},
		"GROUPBY": {
			constrained("{name: zone, operate: GROUPBY, type: 4, set: {item: [a, b, a]}}"),
			"affinity: {" + nodes("{key: zone, operator: In, values: [a, b]}") + "}, topologySpreadConstraints: [{topologyKey: zone, maxSkew: 1, minDomains: 2, whenUnsatisfiable: DoNotSchedule, " + peers + "}]",
		},
		"TOLERATION satisfies its union": {
			constrained("{name: rack, operate: UNIQUE}, {name: team, operate: TOLERATION, type: 3, text: {value: a}}"),
			"tolerations: [{key: team, operator: Equal, value: a, effect: NoSchedule}]",
		},
	} {
		t.Run(name, func(t *testing.T) {
			got := template(t, c.patch)
			want := parse[corev1.PodSpec](t, strings.ReplaceAll(c.want, "DIGEST", strconv.Quote(got.Labels[labelTemplate])))
			if want.Containers = got.Spec.Containers; want.TerminationGracePeriodSeconds == nil {
				want.TerminationGracePeriodSeconds = new(int64(1))
			}
			wantSame(t, want, got.Spec)
			wantSame(t, "", got.Annotations[v1alpha1.AnnotationConstraints])
		})
	}
}

func TestOtherConstraintsGoIntoTheAnnotation(t *testing.T) {
	got := template(t, constrained(
		"{name: InnerIP, operate: CLUSTER, type: 3, text: {value: '::1'}}",
		"{name: rack, operate: MAXPER, type: 3, text: {value: '2'}}",
		"{name: disk, operate: GREATER, type: 1, scalar: {value: 1.5}}, {name: rack, operate: UNIQUE}, {name: hostname, operate: UNLIKE, type: 3, text: {value: 'a*'}}",
		"{name: label, operate: EXCLUDE, type: 4, set: {item: ['app:db', bare]}}",
	))
	want := parse[v1alpha1.Constraints](t, `v: 1, workload: {bcs.stowage.dev/deployment: web},
		peers: {bcs.stowage.dev/deployment: web, bcs.stowage.dev/application: web-v7}, allOf: [
		{anyOf: [{address: true, operator: In, values: ['::1']}]},
		{anyOf: [{label: rack, operator: MaxPods, number: 2}]},
		{anyOf: [{label: disk, operator: Above, number: 1.5}, {label: rack, operator: MaxPods, number: 1}, {label: kubernetes.io/hostname, operator: Unlike, values: ['a*']}]},
		{anyOf: [{operator: Avoid, values: [app=db]}]}]`)
	want.Peers[labelTemplate] = got.Labels[labelTemplate]
	annotation := got.Annotations[v1alpha1.AnnotationConstraints]
	wantSame(t, want, parse[v1alpha1.Constraints](t, annotation[1:len(annotation)-1]))
	wantSame(t, (*corev1.Affinity)(nil), got.Spec.Affinity)
}

func TestAnotherTemplateHasOtherPeersUnderOneApplicationName(t *testing.T) {
	digest := func(patch string) string {
		return template(t, constrained("{name: rack, operate: UNIQUE}")+", "+patch).Labels[labelTemplate]
	}
	for patch, same := range map[string]bool{
		container("command: other"):                                false,
		"metadata: {labels: {a: b}}":                               false,
		"killPolicy: {gracePeriod: 9}":                             false,
		container("resources: {limits: {cpu: '2', memory: '64'}}"): true,
		"spec: {instance: 9, strategy: {rollingupdate: {}}}":       true,
		"restartPolicy: {maxtimes: 3}":                             true,
	} {
		if got := digest(patch) == digest(""); got != same {
			t.Errorf("%s keeps the peers: %t, want %t", patch, got, same)
		}
	}
}

func TestVolumes(t *testing.T) {
	got := template(t, pod(`containers: [
		{image: a, name: App, parameters: [{key: shm-size, value: '128'}],
		 volumes: [{name: v, volume: {mountPath: /shared}}, {name: v, volume: {hostPath: /logs/pod-$BCS_POD_ID/x, mountPath: /log}}],
		 configmaps: [{name: conf, items: [{type: file, dataKey: a, keyOrPath: /etc/a.ini}, {type: file, dataKey: b, keyOrPath: /etc/}]}]},
		{image: b, name: app,
		 volumes: [{name: other, volume: {mountPath: /shared/}}, {volume: {mountPath: /own}}, {name: v, volume: {hostPath: /data, mountPath: /data, readOnly: true}}],
		 secrets: [{secretName: tls, items: [{type: file, dataKey: key, keyOrPath: /key}]}]}]`)).Spec
	for i, c := range got.Containers {
		got.Containers[i] = corev1.Container{Name: c.Name, VolumeMounts: c.VolumeMounts}
	}
	wantSame(t, parse[corev1.PodSpec](t, `terminationGracePeriodSeconds: 1,
		containers: [
		{name: app, volumeMounts: [{name: v, mountPath: /shared}, {name: v-2, mountPath: /log, subPathExpr: pod-$(BCS_POD_ID)/x},
		 {name: configmap-conf, mountPath: /etc/a.ini, subPath: a, readOnly: true}, {name: configmap-conf, mountPath: /etc/b, subPath: b, readOnly: true},
		 {name: shm, mountPath: /dev/shm}]},
		{name: app-2, volumeMounts: [{name: v, mountPath: /shared/}, {name: volume, mountPath: /own}, {name: v-3, mountPath: /data, readOnly: true},
		 {name: secret-tls, mountPath: /key, subPath: key, readOnly: true}]}],
		volumes: [{name: v, emptyDir: {}}, {name: v-2, hostPath: {path: /logs, type: DirectoryOrCreate}}, {name: configmap-conf, configMap: {name: conf}},
		 {name: shm, emptyDir: {medium: Memory, sizeLimit: 128Mi}}, {name: volume, emptyDir: {}}, {name: v-3, hostPath: {path: /data}},
		 {name: secret-tls, secret: {secretName: tls}}]`), got)
}

// refusals maps a patch to words of its refusal, which has CodeInvalid.
var refusals = map[string]string{
	"metadata: {name: ''}":                                                           "metadata.name: is required",
	"metadata: {name: a.b}":                                                          "metadata.name: cannot contain a dot",
	"spec: {instance: 0}":                                                            "spec.instance: is 0",
	"spec: {instance: 4294967297}":                                                   "spec.instance: is 4294967297",
	"spec: {instance: 2000000000}":                                                   "spec.instance: is 2000000000",
	"metadata: {name: " + strings.Repeat("a", 254) + "}":                             "metadata.name: takes 254 bytes",
	"metadata: {namespace: " + strings.Repeat("a", 254) + "}":                        "metadata.namespace: takes 254 bytes",
	"restartPolicy: {hostRetainTime: 9}":                                             "restartPolicy.hostRetainTime",
	"metadata: {labels: {bcs.stowage.dev/deployment: db}}":                           "is set by Stowage",
	"metadata: {annotations: {io.tencent.bcs.netsvc.requestip.0: 10.0.0.1}}":         "requestip.0: a pod cannot be given a fixed address",
	"metadata: {annotations: {long: " + strings.Repeat("x", maxDocumentBytes) + "}}": "may take 102400",

	pod("containers: null, processes: [{procName: a}]"):                                           "spec.template.spec.processes: Kubernetes runs no programs",
	pod("containers: [{image: 'a b'}]"):                                                           "containers[0].image",
	pod("containers: [{image: a, hostname: a}, {image: b, hostname: b}]"):                         "containers[1].hostname",
	pod("networkMode: NONE"):                                                                      "networkMode: every pod has a network",
	pod("networkMode: NONE, networktype: cni"):                                                    "networkMode: every pod has a network",
	pod("networkMode: overlay, networktype: cnm"):                                                 `no Docker network "overlay"`,
	pod("networkMode: HOST, netLimit: {egressLimit: 1}"):                                          "netLimit",
	onNetwork("HOST", "ports: [{containerPort: 0}]"):                                              "ports[0].containerPort: Kubernetes picks no free port",
	container("ports: [{containerPort: 4294967376}]"):                                             "ports[0].containerPort: is 4294967376",
	container("ports: [{containerPort: 1, hostPort: 70000}]"):                                     "ports[0].hostPort",
	container("ports: [{containerPort: 1, protocol: quic}]"):                                      "ports[0].protocol",
	container("ports: [{containerPort: 1, hostPort: 1}, {containerPort: 2, hostPort: 1}]"):        "hostPort: Duplicate value",
	container("ports: [{name: a, containerPort: 80}], env: [{name: P, value: '${bcs.ports.a}'}]"): "env[0].value: ${bcs.ports.a} is a port of the host",

	container("resources: {limits: {cpu: 500m}}"):                                            `limits.cpu: is "500m"`,
	container("resources: {requests: {memory: 1Gi}}"):                                        `requests.memory: is "1Gi"`,
	container("resources: {limits: {storage: NaN}}"):                                         `limits.storage: is "NaN"`,
	container("resources: {requests: {cpu: '2'}, limits: {cpu: '1'}}"):                       "cpu is 2, above its limit of 1",
	container("resources: {extendedResources: [{name: gpu, value: 1}]}"):                     `"gpu" is not the name of an extended resource`,
	container("resources: {extendedResources: [{name: nvidia.com/gpu, value: 0.5}]}"):        "use stowage.dev/gpu-percent",
	container("resources: {extendedResources: [{name: tencent.com/vcuda-core, value: 30}]}"): "extendedResources: tencent.com/vcuda-core is 30, a share, which needs memory",

	container("env: [{name: 'a=b'}]"): "env[0].name",
	container("env: [{name: a, valueFrom: {resourceFieldRef: {resource: limits.storage}}}]"):     "env[0].valueFrom",
	container("parameters: [{key: ulimit, value: core=-1}]"):                                     "parameters[0]: Kubernetes has no ulimit",
	container("parameters: [{key: oom-kill-disable, value: 'true'}]"):                            "no oom-kill-disable",
	container("parameters: [{key: shm-size, value: 1g}]"):                                        `shm-size is "1g"`,
	container("parameters: [{key: cap-add, value: ALL}]"):                                        `"cap-add"`,
	container("volumes: [{volume: {hostPath: data, mountPath: /a}}]"):                            "volumes[0].volume.hostPath",
	container("volumes: [{volume: {mountPath: /a}}, {volume: {mountPath: /a/}}]"):                "volumes[1].volume.mountPath: something else",
	container("secrets: [{secretName: a, items: [{type: file, dataKey: k}]}]"):                   "secrets[0].items[0].keyOrPath",
	container("configmaps: [{name: a, items: [{type: file, dataKey: ../k, keyOrPath: /a}]}]"):    "items[0].dataKey",
	container("configmaps: [{name: a, items: [{type: File, dataKey: k}]}]"):                      "items[0].type",
	container("healthChecks: [{type: http}]"):                                                    "healthChecks[0].type",
	container("healthChecks: [{type: HTTP}]"):                                                    "healthChecks[0].http: a check of type HTTP needs it",
	container("healthChecks: [{type: TCP, tcp: {portName: a}}]"):                                 `no port named "a"`,
	container("healthChecks: [{type: TCP, tcp: {port: 1}}, {type: REMOTE_TCP, tcp: {port: 2}}]"): "healthChecks[1]: a container has one readiness probe",

	constrained(""): "intersectionItem[0].unionData: no host can satisfy it: it has no rule",
	constrained("{name: a, operate: cluster}"):                                                              `"cluster" is none of`,
	constrained("{name: a, operate: CLUSTER, type: 4}"):                                                     "unionData[0]: type 4 needs its value",
	constrained("{name: a, operate: CLUSTER, type: 4, set: {}}"):                                            "the set of CLUSTER is empty",
	constrained("{name: a, operate: MAXPER, type: 3, text: {value: two}}"):                                  "MAXPER needs",
	constrained("{name: a, operate: GREATER, type: 3, text: {value: '1'}}"):                                 "GREATER needs",
	constrained("{operate: UNIQUE}"):                                                                        "needs the name of an attribute",
	constrained("{name: a, operate: LIKE, type: 3, text: {value: '" + strings.Repeat("a{999}", 30) + "'}}"): "too complex",
}

func TestRefusalsNameTheField(t *testing.T) {
	for patch, words := range refusals {
		_, err := Translate(document(t, patch), application)
		wantRefusal(t, err, CodeInvalid, words)
	}
	for patch, words := range map[string]string{
		"restartPolicy: {policy: always}": "restartPolicy.policy",
		pod("containers: []"):             "containers: the template needs one",
		pod("processes: [{}]"):            "processes: cannot stand beside containers",
	} {
		_, err := Translate(document(t, patch), application)
		wantRefusal(t, err, CodeBadTemplate, words)
	}
}
