package demo

import (
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/manifests"
	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/rollout/summary"
	"stowage.dev/stowage/internal/whatif"
	"stowage.dev/stowage/internal/why"
	"stowage.dev/stowage/internal/words"
)

func (s *story) pack(ctx context.Context) error {
	for _, a := range []app{train, llm, notebook, vision} {
		if _, err := s.deploy(ctx, a); err != nil {
			return err
		}
	}
	if err := s.Create(ctx, speech.among(s.models).rollout()); err != nil {
		return err
	}
	if _, err := s.awaitRollout(ctx, func(*v1alpha1.Rollout) {}); err != nil {
		return err
	}
	if _, err := s.deploy(ctx, embed); err != nil {
		return err
	}
	cluster, err := s.occupancy(ctx)
	if err != nil {
		return err
	}
	pods, cards, whole := map[occupancy.PodName]bool{}, 0, 0
	for _, node := range cluster.Nodes {
		for _, card := range node.Cards {
			cards, whole = cards+min(1, len(card.Pods)), whole+len(card.Pods)
			for _, holder := range card.Pods {
				pods[holder.PodName] = true
			}
		}
	}
	s.say("Pods ask for anything from 20%% of a card to two whole ones, by compute or by memory.")
	s.say("That puts %s on %s. Without sharing they would take %d.", words.Count(len(pods), "pod"), words.Count(cards, "card"), whole)
	if len(cluster.Waiting) > 0 {
		s.say("These nodes have no room for %s more.", words.Count(len(cluster.Waiting), "pod"))
	}
	return nil
}

func (s *story) occupancy(ctx context.Context) (*occupancy.Cluster, error) {
	snapshot, err := whatif.ReadOccupancy(ctx, s)
	if err != nil {
		return nil, err
	}
	return occupancy.Of(snapshot, ""), nil
}

func (s *story) pin(ctx context.Context) error {
	cluster, err := s.occupancy(ctx)
	if err != nil {
		return err
	}
	if !slices.ContainsFunc(cluster.Nodes, func(n occupancy.Node) bool {
		return slices.ContainsFunc(n.Pools, func(p occupancy.Pool) bool { return p.HasName(pool) })
	}) {
		s.say("Not here: no node has the CPU pool %s. examples/pools.yaml has such a profile.", pool)
		return nil
	}
	s.say("%s asks for a share and two exclusive cores, which are chosen together.", beamform.name)
	pods, err := s.deploy(ctx, beamform)
	if err != nil {
		return err
	}
	return s.explain(ctx, &pods[0])
}

func (s *story) buy(ctx context.Context) error {
	began := time.Now()
	pods, err := s.deploy(ctx, ocr)
	if err != nil {
		return err
	}
	at := slices.IndexFunc(pods, func(pod corev1.Pod) bool { return !runs(pod) })
	if at < 0 {
		s.say("Not here: the nodes have room for %s.", ocr.name)
		return nil
	}
	if err := s.explain(ctx, &pods[at]); err != nil {
		return err
	}
	var groups v1alpha1.NodeGroupList
	if err := s.List(ctx, &groups); err != nil {
		return err
	} else if !slices.ContainsFunc(groups.Items, canGrow) {
		s.say("Not here: no node group can grow.")
		return nil
	}
	return s.followPurchase(ctx, &pods[at], began)
}

// bootPatience keeps the story short where a group's nodes take minutes.
const bootPatience = 30 * time.Second

// followPurchase passes on the autoscaler's first word. It has none for a pod whose node was on its way already.
func (s *story) followPurchase(ctx context.Context, pod *corev1.Pod, began time.Time) error {
	var events corev1.EventList
	err := await(ctx, "a node for "+pod.Name, func(ctx context.Context) (bool, error) {
		if len(events.Items) == 0 {
			if err := s.List(ctx, &events, client.MatchingFields{"involvedObject.uid": string(pod.UID), "reportingComponent": string(manifests.Autoscaler)}); err != nil {
				return false, err
			} else if len(events.Items) > 0 {
				s.say("The autoscaler: %s.", events.Items[0].Message)
			}
		}
		err := s.Get(ctx, client.ObjectKeyFromObject(pod), pod)
		refused := len(events.Items) > 0 && events.Items[0].Reason != "TriggeredScaleUp"
		return runs(*pod) || refused || time.Since(began) > bootPatience, err
	})
	if runs(*pod) {
		s.say("After %.1f s it runs on %s.", time.Since(began).Seconds(), pod.Spec.NodeName)
	} else if err == nil {
		s.say("It is still waiting.")
	}
	return err
}

func canGrow(group v1alpha1.NodeGroup) bool { return group.Status.Headroom+group.Status.Coming > 0 }

func (s *story) roll(ctx context.Context) (err error) {
	rollout, err := s.awaitRollout(ctx, func(*v1alpha1.Rollout) {})
	if err != nil || !isReady(rollout) {
		s.say("Not here: the Rollout %s is %s.", speech.name, summary.Phase(rollout))
		return err
	}
	release, err := s.holdGroups(ctx)
	defer func() { err = errors.Join(err, release()) }()
	if err != nil {
		return err
	}
	extra := &corev1.Pod{ObjectMeta: rollout.Spec.Template.ObjectMeta, Spec: rollout.Spec.Template.Spec}
	extra.UID, extra.Namespace, extra.Spec.SchedulerName = "extra", rollout.Namespace, v1alpha1.SchedulerName
	if explained, err := why.Explain(ctx, s, extra); err != nil {
		return err
	} else if explained.State == why.Unschedulable {
		s.say("One more pod of %s fits nowhere, and for now no group may grow. A Deployment's update would hang.", speech.name)
	} else {
		s.say("These nodes are not full, so this is an ordinary update.")
	}

	began, fewest := time.Now(), speech.replicas
	if err := s.edit(ctx, rollout, func() { rollout.Spec.Template.Spec.Containers[0].Image = speech.name + ":v2" }); err != nil {
		return err
	}
	if rollout, err = s.awaitRollout(ctx, func(r *v1alpha1.Rollout) { fewest = min(fewest, r.Status.AvailableReplicas) }); err != nil {
		return err
	} else if !isReady(rollout) {
		s.say("The Rollout is %s: %s", summary.Phase(rollout), summary.Message(rollout))
		return nil
	}
	if fewest < speech.replicas {
		s.say("The Rollout stops one old pod at a time, and holds its room for the new one.")
	}
	s.say("After %.1f s all %d pods are new, and at least %d were seen available throughout.", time.Since(began).Seconds(), speech.replicas, fewest)
	return nil
}

// holdGroups keeps each group from growing until release, which is never nil.
func (s *story) holdGroups(ctx context.Context) (release func() error, _ error) {
	var groups v1alpha1.NodeGroupList
	var undo []func() error
	release = func() (err error) {
		for _, step := range undo {
			err = errors.Join(err, step())
		}
		return err
	}
	if err := s.List(ctx, &groups); err != nil {
		return release, err
	}
	for _, group := range groups.Items {
		if group.Status.Headroom == 0 {
			continue
		}
		most := group.DeepCopy().Spec.MaxSize
		undo = append(undo, func() error { return s.edit(context.WithoutCancel(ctx), &group, func() { group.Spec.MaxSize = most }) })
		if err := s.edit(ctx, &group, func() { group.Spec.MaxSize = new(group.Status.Size) }); err != nil {
			return release, err
		}
	}
	return release, await(ctx, "the groups to be held", func(ctx context.Context) (bool, error) {
		var now v1alpha1.NodeGroupList
		err := s.List(ctx, &now)
		return !slices.ContainsFunc(now.Items, func(group v1alpha1.NodeGroup) bool { return group.Status.Headroom > 0 }), err
	})
}

// awaitRollout returns speech once it is ready, stalled or waits for a node. It shows each state to see.
func (s *story) awaitRollout(ctx context.Context, see func(*v1alpha1.Rollout)) (rollout *v1alpha1.Rollout, err error) {
	err = await(ctx, "the Rollout "+speech.name, func(ctx context.Context) (bool, error) {
		rollout = &v1alpha1.Rollout{ObjectMeta: speech.meta()}
		err := s.Get(ctx, client.ObjectKeyFromObject(rollout), rollout)
		see(rollout)
		held := meta.IsStatusConditionTrue(rollout.Status.Conditions, v1alpha1.ConditionStalled) || summary.Reason(&rollout.Status) == v1alpha1.ReasonNodeComing
		return !summary.IsBehind(rollout) && (isReady(rollout) || held), err
	})
	return rollout, err
}

func isReady(rollout *v1alpha1.Rollout) bool {
	return meta.IsStatusConditionTrue(rollout.Status.Conditions, v1alpha1.ConditionReady)
}
