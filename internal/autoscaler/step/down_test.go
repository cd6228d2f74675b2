package step_test

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/autoscaler/decide"
	"stowage.dev/stowage/internal/cloud"
)

// halfEmpty has one pod on cheap-1 and one on dear-1.
func halfEmpty(t *testing.T) *lab {
	l := newLab(t)
	l.addGroup("cheap", "1", 1)
	l.addGroup("dear", "2", 1)
	l.addPod("cheap-1")
	l.addPod("dear-1")
	return l
}

func (l *lab) closed(node string) bool { return tainted(l.node(node), corev1.TaintEffectNoSchedule) }

func TestEmptyNodesGoTogetherOnceTheirTimeIsUp(t *testing.T) {
	l := newLab(t)
	l.addGroup("only", "", 4)
	l.addPods(2, "only-2")
	l.run(l.config.Timers.Unneeded)
	l.wantResizes()
	l.want(!l.closed("only-1") && tainted(l.node("only-1"), corev1.TaintEffectPreferNoSchedule), "the node marked, and still open")
	l.until("three have gone", func() bool { return len(l.nodes) == 1 && l.atRest() })
	l.wantResizes("only 4>1")
	l.want(l.node("only-2") != nil && len(l.evicted) == 0, "the busy node kept")
}

func TestTheDearerNodeIsDrained(t *testing.T) {
	l := halfEmpty(t)
	l.wantText(l.untilDecided(v1alpha1.ActionScaleDown), "Shrunk from 1 to 0, by removing dear-1")
	l.run(10 * time.Minute)
	l.wantResizes("dear 1>0")
	l.want(slices.Equal(l.evicted, []string{"pod-2"}) && len(l.podsOn("cheap-1")) == 2 && l.atRest(), "one pod moved")
}

func TestADrainThatCannotFinishIsUndone(t *testing.T) {
	for cause, obstruct := range map[string]func(*lab){
		"default/pod-2 could not be evicted in 1m0s": func(l *lab) { l.refusesEvictions = true },
		"default/pod-2 did not end in 2m0s":          func(l *lab) { l.pods[1].Finalizers = []string{"example.com/hold"} },
	} {
		t.Run(cause, func(t *testing.T) {
			l := halfEmpty(t)
			obstruct(l)
			l.wantText(l.untilDecided(v1alpha1.ActionScaleDownFailed), cause)
			for range l.config.Timers.AfterFailure/tick - 1 {
				l.want(!l.closed("dear-1"), "the node open for a while")
				l.run(tick)
			}
			l.wantResizes()
		})
	}
}

func TestADrainIsCancelled(t *testing.T) {
	for name, interrupt := range map[string]func(*lab){
		"when the room is taken":     func(l *lab) { l.addPod("cheap-1") },
		"when a pod has to wait":     func(l *lab) { l.addPods(2, "") },
		"when the pod objects":       func(l *lab) { l.pods[1].Annotations[decide.AnnotationSafeToEvict] = "false" },
		"when the minimum is raised": func(l *lab) { l.group("dear").Spec.MinSize = new(int32(1)) },
		"when it is switched off":    func(l *lab) { l.config.ScaleDown = false },
		"when a rival shows":         func(l *lab) { l.rival = "its Lease" },
		"when the cloud stays down":  func(l *lab) { l.cloudDown, l.config.Eviction = true, time.Hour },
	} {
		t.Run(name, func(t *testing.T) {
			l := halfEmpty(t)
			l.untilDecided(v1alpha1.ActionDrain)
			l.want(l.closed("dear-1"), "the node closed")
			interrupt(l)
			l.untilDecided(v1alpha1.ActionDrainCancelled)
			l.want(!l.closed("dear-1") && len(l.evicted) == 0, "the node open, with its pod")
			l.run(time.Minute)
			l.wantResizes()
		})
	}
}

func TestAPodThatIsBoundAsTheNodeClosesIsNotLost(t *testing.T) {
	l := newLab(t)
	l.addGroup("only", "", 1)
	l.until("the node is closed", func() bool { return l.closed("only-1") })
	l.addPod("only-1")
	l.run(5 * time.Minute)
	l.wantResizes()
	l.want(l.atRest(), "the node open again")
}

func TestARemovalIsNotSentAgainOverAPodThatHasComeSince(t *testing.T) {
	l := newLab(t)
	l.addGroup("only", "", 1)
	l.loses = requestLost
	l.until("the removal is in doubt", func() bool { return l.group("only").Status.Resize != nil })
	pod := l.addPod("only-1")
	l.loses = nothingLost
	l.wantText(l.untilDecided(v1alpha1.ActionScaleDownFailed), "since it would remove default/"+pod.Name)
	l.run(10 * time.Minute)
	l.wantResizes()
	l.want(l.atRest(), "the node open again")
}

func TestNodesThatAreNeverRemoved(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*lab)
		reason string
	}{
		"where the driver ignores names": {func(l *lab) { l.pool("only").ignoresNames = true }, v1alpha1.ReasonRemovalUnsafe},
		"beside a Node without a server": {func(l *lab) { l.register(l.pool("only"), "ghost") }, v1alpha1.ReasonRemovalUnsafe},
		"at the cloud's minimum":         {func(l *lab) { l.pool("only").Min = 1 }, v1alpha1.ReasonAtLimit},
		"when switched off":              {func(l *lab) { l.config.ScaleDown = false }, v1alpha1.ReasonDisabled},
		"without a provider id":          {change: func(l *lab) { l.node("only-1").Spec.ProviderID = "" }},
		"of no known group":              {change: func(l *lab) { delete(l.node("only-1").Labels, labelPool) }},
	} {
		t.Run(name, func(t *testing.T) {
			l := newLab(t)
			l.addGroup("only", "", 1)
			c.change(l)
			l.run(10 * time.Minute)
			l.wantResizes()
			l.want(len(l.node("only-1").Spec.Taints) == 0, "no taint")
			if c.reason != "" {
				l.wantFalse("only", v1alpha1.ConditionCanShrink, c.reason)
			}
		})
	}
}

func TestANodeThatOutlivesItsServerIsDeleted(t *testing.T) {
	l := halfEmpty(t)
	l.keepsNodes = true
	l.until("the Node has gone", func() bool { return l.node("dear-1") == nil && l.atRest() })
	l.wantResizes("dear 1>0")
}

// Such a server keeps the group's state from ever saying that a removal is done.
func TestARemovalEndsBesideAServerThatNeverJoins(t *testing.T) {
	for _, fate := range []fate{errs, neverJoins} {
		l := newLab(t)
		only := l.addGroup("only", "", 1)
		l.keepsNodes, only.fate, only.listsNoServers = true, fate, true
		l.untilDecided(v1alpha1.ActionScaleDown)
		only.add(1, l.now.Add(bootTime))
		l.until("the Node has gone", func() bool { return len(l.nodes) == 0 })
		l.run(10 * time.Minute)
		l.wantResizes("only 1>0")
		l.wantFalse("only", v1alpha1.ConditionReady, v1alpha1.ReasonStillborn)
	}
}

func TestAServerThatCannotBeRemovedHoldsUpOnlyItsOwnGroup(t *testing.T) {
	l := newLab(t)
	stuck := l.addGroup("stuck", "", 1)
	stuck.fate, stuck.keepsAll = errs, true
	stuck.add(1, l.now.Add(tick+time.Second))
	l.config.Timers.AfterFailure = time.Hour
	l.untilDecided(v1alpha1.ActionCleanUpFailed)
	l.addGroup("other", "", 1)
	l.run(10 * time.Minute)
	l.wantResizes("other 1>0")
	l.wantFalse("stuck", v1alpha1.ConditionCanShrink, v1alpha1.ReasonStillborn)
}

func TestNoPodIsEvictedOntoANodeThatHasNotArrived(t *testing.T) {
	l := newLab(t)
	l.addGroup("dear", "2", 1)
	l.addPod("dear-1")
	l.addGroup("cheap", "1", 0).add(1, l.now)
	l.advance()
	l.node("cheap-1").Spec.Taints = []corev1.Taint{{Key: "startup-taint.cluster-autoscaler.kubernetes.io/driver", Effect: corev1.TaintEffectNoSchedule}}
	l.run(l.config.Provision - 2*tick)
	l.want(len(l.evicted) == 0 && l.group("cheap").Status.Coming == 1, "the pod left where it is")
}

func TestDaemonsThatAskAreEvictedLastHoweverLongThatTakes(t *testing.T) {
	l := halfEmpty(t)
	slow, daemon := l.pods[1], l.addPod("dear-1")
	slow.Finalizers = []string{"example.com/hold"}
	daemon.OwnerReferences[0].Kind, daemon.Annotations["cluster-autoscaler.kubernetes.io/enable-ds-eviction"] = "DaemonSet", "true"
	l.untilDecided(v1alpha1.ActionDrain)
	l.run(l.config.Eviction + tick)
	l.want(slices.Equal(l.evicted, []string{slow.Name}), "the daemon left for now")
	slow.Finalizers = nil
	l.run(3 * tick)
	l.want(slices.Equal(l.evicted, []string{slow.Name, daemon.Name}), "the daemon evicted")
	l.wantResizes("dear 1>0")
}

func TestAnAnswerThatCannotChangeEndsARemovalAtOnce(t *testing.T) {
	for loses, want := range map[loss]string{forbidden: "from 1 to 0: 403", requestLost: "has not confirmed the resize in 4m0s: 503"} {
		l := halfEmpty(t)
		l.loses = loses
		l.wantText(l.untilDecided(v1alpha1.ActionScaleDownFailed), want)
	}
}

func TestItStandsBack(t *testing.T) {
	for reason, hold := range map[string]func(*lab){
		v1alpha1.ReasonDryRun:            func(l *lab) { l.config.DryRun = true },
		v1alpha1.ReasonAnotherAutoscaler: func(l *lab) { l.rival = "its Lease" },
		v1alpha1.ReasonClusterFrozen:     func(l *lab) { l.frozen = "it is CREATE_FAILED" },
		v1alpha1.ReasonTooManyUnready: func(l *lab) {
			l.addGroup("down", "3", 4)
			for _, node := range l.nodes[2:] {
				node.Status.Conditions[0].Status = corev1.ConditionUnknown
				node.Spec.Taints = []corev1.Taint{{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoSchedule}}
			}
		},
	} {
		t.Run(reason, func(t *testing.T) {
			l := halfEmpty(t)
			hold(l)
			l.run(5 * time.Minute)
			l.addPods(3, "")
			l.run(time.Minute)
			l.wantResizes()
			l.want(l.atRest() && len(l.evicted) == 0 && l.group("cheap").Status.Headroom == 0, "nothing done, and nothing promised")
			l.wantText(l.notices["pod-5"].Message, "NodeGroup cheap would grow for the pod, but")
			l.wantFalse("dear", v1alpha1.ConditionCanGrow, reason)
			l.wantFalse("dear", v1alpha1.ConditionCanShrink, reason)
		})
	}
}

func TestADryRunSaysEachThingOnceAndEditsNoNode(t *testing.T) {
	l := halfEmpty(t)
	l.config.DryRun = true
	l.run(time.Minute)
	l.addPods(3, "")
	l.run(time.Minute)
	l.want(len(l.news) == 2, "two decisions")
	l.wantText(l.news[0].Message, "Would remove dear-1")
	l.wantText(l.news[1].Message, "Would grow from 1 to 2 for default/pod-5")
	l.want(l.node("dear-1").Labels[v1alpha1.LabelNodeGroup] == "", "no label")
}

func TestAGroupThatIsNoLongerManagedGetsItsNodesBack(t *testing.T) {
	l := halfEmpty(t)
	l.untilDecided(v1alpha1.ActionDrain)
	l.pool("dear").Role = "ingress"
	l.run(tick)
	l.wantFalse("dear", v1alpha1.ConditionReady, string(cloud.NotFound))
	l.want(!l.closed("dear-1") && l.group("dear").Status.Headroom == 0, "the node open, and nothing promised")
}
