package audit

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"
)

// story writes to a history as etcd would, and keeps what it is told off for.
type story struct {
	*History
	t      *testing.T
	now    time.Time
	faults error
}

// newStory has the nodes a and b, which have been there for a while. Each has a T4 named as it is.
func newStory(t *testing.T) *story {
	s := &story{History: NewHistory(), t: t, now: time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)}
	for _, name := range []string{"a", "b"} {
		s.node(name, "", "")
		s.card(name, true)
	}
	s.wait(4 * raceWindow) // not so long that a start mistaken for an outage would be forgotten
	return s
}

func (s *story) card(node string, healthy bool) {
	s.put("stowage.dev/nodeinventories/"+node, "status: {gpus: [{uuid: %s, model: T4, memoryMiB: 1000, healthy: %t}]}", node, healthy)
}

func (s *story) put(key, format string, args ...any) {
	s.t.Helper()
	value, err := yaml.YAMLToJSON(fmt.Appendf(nil, format, args...))
	if err != nil {
		s.t.Fatal(err)
	}
	s.faults = errors.Join(s.faults, s.apply(s.revision+1, "/registry/"+key, value))
}

func (s *story) remove(key string) {
	s.faults = errors.Join(s.faults, s.apply(s.revision+1, "/registry/"+key, nil))
}

func (s *story) renew(after time.Duration, holder string) {
	s.now = s.now.Add(after)
	s.put("leases/ns/stowage-x", "{metadata: {name: stowage-x}, spec: {holderIdentity: %q, renewTime: %q}}", holder, s.now.Format("2006-01-02T15:04:05.000000Z"))
}

func (s *story) wait(d time.Duration) {
	for range d / time.Second {
		s.renew(time.Second, "first")
	}
}

const closed = "{key: ToBeDeletedByClusterAutoscaler}"

func (s *story) node(name, annotation, taint string) {
	s.put("minions/"+name, "{metadata: {name: %s, uid: %[1]s, labels: {stowage.dev/node-group: g}, annotations: {%s}}, spec: {providerID: 'openstack:///%[1]s', taints: [%[3]s]}}", name, annotation, taint)
}

type pod struct {
	name, node string
	percent    int
	cpus       string
	// metadata, condition and phase are added as they stand.
	metadata, condition, phase string
}

const (
	ofRollout = "ownerReferences: [{name: r, uid: r, controller: true}]"
	ready     = "{type: Ready, status: 'True'}"
	evicted   = ready + ", {type: DisruptionTarget, status: 'True', reason: EvictionByEvictionAPI}"
)

func (s *story) pod(p pod) {
	var limits, granted []string
	if p.percent > 0 {
		limits = append(limits, fmt.Sprint("stowage.dev/gpu-percent: ", p.percent))
		granted = append(granted, fmt.Sprintf(`"gpus":[{"uuid":%q,"model":"T4","percent":%d,"memoryMiB":%[2]d0}]`, p.node, p.percent))
	}
	if p.cpus != "" {
		running, _, _ := strings.Cut(p.cpus, ",")
		limits = append(limits, "cores.stowage.dev/radio: 1")
		granted = append(granted, fmt.Sprintf(`"exclusive":[{"cpus":%q,"held":%q}]`, running, p.cpus))
	}
	s.put("pods/ns/"+p.name, `
metadata: {namespace: ns, name: %q, annotations: {stowage.dev/grant: '{"containers":{"app":{%s}}}'}, %s}
spec: {nodeName: %q, containers: [{name: app, image: v1, resources: {limits: {%s}}}]}
status: {phase: %q, conditions: [%s]}`, p.name, strings.Join(granted, ","), p.metadata, p.node, strings.Join(limits, ","), p.phase, p.condition)
}

func (s *story) quota(generation int, limit, status string) {
	s.put("stowage.dev/gpuquotas/ns/q", "{metadata: {namespace: ns, generation: %d}, spec: {limits: [%s]}, status: {observedGeneration: %[1]d, used: [%[3]s]}}", generation, limit, status)
}

func (s *story) rollout(generation, replicas int, image string) {
	s.put("stowage.dev/rollouts/ns/r", `
metadata: {uid: r, generation: %d}
spec: {replicas: %d, strategy: {maxSurge: 1, maxUnavailable: 1}, template: {spec: {containers: [{image: %s}]}}}
status: {observedGeneration: %[1]d, phase: Running}`, generation, replicas, image)
}

// deploy gives a Rollout three pods, of which it may be without one.
func (s *story) deploy() {
	s.rollout(1, 3, "v1")
	for _, name := range []string{"0", "1", "2"} {
		s.pod(pod{name: name, node: "a", metadata: ofRollout, condition: ready})
	}
	s.wait(time.Minute)
}

func (s *story) group(status string) {
	s.put("stowage.dev/nodegroups/g", "{spec: {minSize: 1, maxSize: 3}, status: {%s}}", status)
}

func (s *story) lowerQuota() {
	s.quota(1, "{model: T4, cards: 2}", "")
	s.pod(pod{name: "p", node: "a", percent: 60})
	s.quota(2, "{model: T4, cards: '0.5'}", "")
}

func (s *story) evict(name string) {
	s.pod(pod{name: name, node: "a", metadata: ofRollout, condition: evicted})
	s.remove("pods/ns/" + name)
}

func wantFault(t *testing.T, got error, want string) {
	t.Helper()
	if (got == nil) != (want == "") || got != nil && !strings.Contains(got.Error(), want) {
		t.Errorf("got %v, want %q", got, want)
	}
}

// Each planted violation stands beside the nearest story that is none.
func TestEachRuleFiresOnAViolationAlone(t *testing.T) {
	for name, c := range map[string]struct {
		tell func(*story)
		want string
	}{
		"a card granted twice, if only for a moment": {func(s *story) {
			s.pod(pod{name: "p", node: "a", percent: 60})
			s.pod(pod{name: "p", node: "a", percent: 60, metadata: "deletionTimestamp: '2026-01-01T00:00:00Z'"})
			s.pod(pod{name: "q", node: "a", percent: 60})
			s.remove("pods/ns/p")
		}, "overbooked: 120%"},
		"a card granted again": {func(s *story) {
			s.pod(pod{name: "p", node: "a", percent: 60, cpus: "4"})
			s.pod(pod{name: "p", node: "a", percent: 60, cpus: "4", phase: "Succeeded"})
			s.pod(pod{name: "q", node: "a", percent: 60, cpus: "4"})
		}, ""},
		"an idle sibling granted": {func(s *story) {
			s.pod(pod{name: "p", node: "a", cpus: "4,12"})
			s.pod(pod{name: "q", node: "a", cpus: "12"})
		}, "CPU 12 of a is held by"},
		"the same core of another node": {func(s *story) {
			s.pod(pod{name: "p", node: "a", cpus: "4,12"})
			s.pod(pod{name: "q", node: "b", cpus: "4,12"})
		}, ""},
		"no core for a pod that asks": {func(s *story) {
			s.put("pods/ns/p", "spec: {nodeName: a, containers: [{name: app, resources: {limits: {cores.stowage.dev/radio: 1}}}]}")
		}, "granted 0 CPUs"},
		"a grant rewritten": {func(s *story) {
			s.pod(pod{name: "p", node: "a", cpus: "4"})
			s.pod(pod{name: "p", node: "a", cpus: "5"})
		}, "has changed"},

		"a quota passed": {func(s *story) {
			s.quota(1, "{model: '*', cards: 1}", "")
			s.pod(pod{name: "p", node: "a", percent: 60})
			s.pod(pod{name: "q", node: "b", percent: 41})
		}, "1.010 of 1 T4"},
		"a quota met": {func(s *story) {
			s.quota(1, "{model: t4, cards: 1}", "")
			s.pod(pod{name: "p", node: "a", percent: 60})
			s.pod(pod{name: "q", node: "b", percent: 40})
		}, ""},
		"a forbidden model": {func(s *story) {
			s.quota(1, "{model: A100, cards: 1}", "")
			s.pod(pod{name: "p", node: "a", percent: 10})
		}, "of 0 T4"},
		"a quota lowered below its use": {func(s *story) { s.lowerQuota(); s.wait(2 * watchLag) }, ""},
		"a grant just after that":       {func(s *story) { s.lowerQuota(); s.pod(pod{name: "q", node: "b", percent: 10}) }, ""},
		"a grant long after that": {func(s *story) {
			s.lowerQuota()
			s.wait(2 * raceWindow)
			s.pod(pod{name: "q", node: "b", percent: 10})
		}, "passes GPUQuota ns/q"},
		"a grant while a watch may still be down": {func(s *story) {
			s.renew(time.Minute, "first")
			s.lowerQuota()
			s.wait(watchLag / 2)
			s.pod(pod{name: "q", node: "b", percent: 10})
		}, ""},
		"a grant long after an outage": {func(s *story) {
			s.renew(time.Minute, "first")
			s.lowerQuota()
			s.wait(watchLag)
			s.pod(pod{name: "q", node: "b", percent: 10})
		}, "passes GPUQuota ns/q"},

		"a card that has just failed": {func(s *story) { s.card("a", false); s.pod(pod{name: "p", node: "a", percent: 10}) }, ""},
		"a card that has long failed": {func(s *story) {
			s.card("a", false)
			s.wait(2 * raceWindow)
			s.pod(pod{name: "p", node: "a", percent: 10})
		}, "granted 10s after it failed"},
		"a card that was mended": {func(s *story) {
			s.card("a", false)
			s.wait(2 * raceWindow)
			s.card("a", true)
			s.pod(pod{name: "p", node: "a", percent: 10})
		}, ""},

		"a budget spent":       {func(s *story) { s.deploy(); s.remove("pods/ns/0") }, ""},
		"a budget spent twice": {func(s *story) { s.deploy(); s.remove("pods/ns/0"); s.remove("pods/ns/1") }, "1 ready pods, and must keep 2"},
		"pods lost to others":  {func(s *story) { s.deploy(); s.evict("0"); s.evict("1") }, ""},
		"a removal that races with a loss, across an outage": {func(s *story) {
			s.deploy()
			s.evict("0")
			s.renew(time.Minute, "first")
			s.remove("pods/ns/1")
		}, ""},
		"a removal that ignores a loss": {func(s *story) { s.deploy(); s.evict("0"); s.wait(2 * raceWindow); s.remove("pods/ns/1") }, "must keep 2"},
		"scaling down":                  {func(s *story) { s.deploy(); s.rollout(2, 1, "v1"); s.remove("pods/ns/0"); s.remove("pods/ns/1") }, ""},
		"a removal that ignores scaling up": {func(s *story) {
			s.deploy()
			s.rollout(2, 5, "v1")
			s.wait(2 * raceWindow)
			s.remove("pods/ns/0")
		}, "must keep 4"},

		"an empty node, closed": {func(s *story) {
			s.node("a", "", closed)
			s.group("resize: {from: 2, to: 1, remove: [a]}")
			s.remove("minions/a")
		}, ""},
		"another node than the one named": {func(s *story) {
			s.node("a", "", closed)
			s.group("resize: {from: 2, to: 1, remove: [a]}")
			s.remove("minions/b")
		}, "without being closed"},
		"a working node taken for stillborn": {func(s *story) { s.group("resize: {from: 2, to: 1, remove: [a]}"); s.remove("minions/a") }, "without being closed"},
		"a server that joins after it was given up": {func(s *story) {
			s.group("resize: {from: 3, to: 2, remove: [c]}")
			s.node("c", "", "")
			s.remove("minions/c")
		}, ""},
		"such a server, removed under its pod": {func(s *story) {
			s.group("resize: {from: 3, to: 2, remove: [c]}")
			s.node("c", "", "")
			s.pod(pod{name: "p", node: "c"})
			s.wait(2 * raceWindow)
			s.remove("minions/c")
		}, "has long been on it"},
		"a node lost as a fault": {func(s *story) { s.ExpectLoss("a"); s.remove("minions/a") }, ""},
		"a node with a pod":      {func(s *story) { s.pod(pod{name: "p", node: "a"}); s.node("a", "", closed); s.remove("minions/a") }, "with pod ns/p on it"},
		"a protected node": {func(s *story) {
			s.node("a", "cluster-autoscaler.kubernetes.io/scale-down-disabled: 'true'", closed)
			s.remove("minions/a")
		}, "protected"},
		"a bare pod evicted": {func(s *story) { s.pod(pod{name: "p", node: "a", condition: evicted}) }, "nothing brings back"},
		"no server named":    {func(s *story) { s.group("resize: {from: 2, to: 1}") }, "0 servers are named"},
		"below the minimum":  {func(s *story) { s.group("resize: {from: 2, to: 0, remove: [a, b]}") }, "below its minimum"},
		"above the maximum":  {func(s *story) { s.group("resize: {from: 2, to: 4}") }, "above its maximum"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newStory(t)
			c.tell(s)
			wantFault(t, s.faults, c.want)
		})
	}
}

func TestAClusterHasConvergedOnlyWithNothingLeftToDo(t *testing.T) {
	for want, disturb := range map[string]func(*story){
		"":                       func(*story) {},
		"no quota holds it back": func(s *story) { s.pod(pod{name: "fits", percent: 40}) },
		"still stopping": func(s *story) {
			s.pod(pod{name: "x", node: "a", metadata: "deletionTimestamp: '2026-01-01T00:00:00Z'"})
		},
		"does not run on gone":    func(s *story) { s.pod(pod{name: "x", node: "gone", condition: ready}) },
		"just its 3 pods":         func(s *story) { s.rollout(2, 3, "v2") },
		"just its 4 pods":         func(s *story) { s.rollout(2, 4, "v1") },
		"shows 1 T4 cards":        func(s *story) { s.quota(1, "{model: T4, cards: 1}", "{model: T4, cards: 1}") },
		"still closed":            func(s *story) { s.node("b", "", closed) },
		"still changing":          func(s *story) { s.group("size: 2, orders: [{}]") },
		"3 servers, 2 nodes":      func(s *story) { s.group("size: 3") },
		"has not reached all its": func(s *story) { s.put("stowage.dev/cpuprofiles/p", "status: {nodes: 2, appliedNodes: 1}") },
	} {
		s := newStory(t)
		s.deploy()
		s.group("size: 2")
		s.quota(1, "{model: T4, cards: 1}", "{model: T4, cards: '0.6'}")
		s.pod(pod{name: "runs", node: "a", percent: 60, condition: ready})
		s.pod(pod{name: "over-quota", percent: 41})
		disturb(s)
		wantFault(t, errors.Join(s.faults, s.Converged()), want)
	}

	s := newStory(t)
	s.group("size: 2")
	wantFault(t, s.Emptied(), "has 2 nodes, and needs 1")
	s.node("b", "", closed)
	s.remove("minions/b")
	s.group("size: 1")
	wantFault(t, s.Emptied(), "")
	s.pod(pod{name: "x", node: "a", condition: ready})
	wantFault(t, s.Emptied(), "1 pods are left")
}

func TestOnlyANewHolderIsATakeover(t *testing.T) {
	s := newStory(t)
	for _, holder := range []string{"first", "", "second", "second"} {
		s.renew(time.Second, holder)
	}
	if _, tally := s.Progress(); tally.Takeovers["stowage-x"] != 1 {
		t.Errorf("got %v, want 1", tally.Takeovers)
	}
}
