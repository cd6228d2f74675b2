package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"math/rand/v2"
	"net/http"
	"slices"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/sandbox"
	"stowage.dev/stowage/internal/sandbox/openstack"
)

type faultKind struct {
	name string
	// weight is how many there are in a round.
	weight int
	// Faults of one target take turns, and all others may overlap.
	target sandbox.Component
	// cause returns once the fault is over.
	cause func(fault, context.Context) error
}

var faultKinds = []faultKind{
	{"kill the leading scheduler", 3, sandbox.Scheduler, fault.killLeader},
	{"kill the leading controller", 3, sandbox.Controller, fault.killLeader},
	{"kill the leading autoscaler", 2, sandbox.Autoscaler, fault.killLeader},
	{"freeze the leading scheduler", 4, sandbox.Scheduler, fault.freezeLeader},
	{"freeze the leading controller", 2, sandbox.Controller, fault.freezeLeader},
	{"freeze the leading autoscaler", 2, sandbox.Autoscaler, fault.freezeLeader},
	{"kill the API server", 1, sandbox.APIServer, fault.killServer},
	{"kill etcd", 1, sandbox.Etcd, fault.killServer},
	{"fail a card", 18, "", fault.failCard},
	{"delete a node that returns", 7, sandbox.Nodes, fault.bounceNode},
	{"delete a node for good", 3, "", fault.loseNode},
	{"lose the reply to a resize", 4, "", fault.loseReply},
}

// fault is one of a kind, with dice of its own, since it runs beside others.
type fault struct {
	*cluster
	faultKind
	dice *rand.Rand
}

func (f fault) lasting(ctx context.Context, least, most time.Duration) {
	pause(ctx, least+time.Duration(f.dice.Int64N(int64(most-least))))
}

func (f fault) signalLeader(ctx context.Context, signal syscall.Signal) (leader sandbox.Component, pid int, err error) {
	err = eventually(ctx, func(ctx context.Context) (err error) {
		if leader, err = f.leaderAmong(ctx, f.target, f.target.Replicas()); err == nil {
			pid, err = f.signal(leader, signal)
		}
		return err
	})
	if err == nil {
		log.Printf("Sent %q to %s", signal, leader)
	}
	return leader, pid, err
}

func (f fault) killLeader(ctx context.Context) error {
	leader, pid, err := f.signalLeader(ctx, syscall.SIGKILL)
	if err != nil {
		return err
	}
	return f.awaitRestart(ctx, leader, pid)
}

// freezeLeader wakes it once its successor has been at work for a moment.
func (f fault) freezeLeader(ctx context.Context) error {
	leader, pid, err := f.signalLeader(ctx, syscall.SIGSTOP)
	if err != nil {
		return err
	}
	standbys := slices.DeleteFunc(f.target.Replicas(), func(replica sandbox.Component) bool { return replica == leader })
	err = eventually(ctx, func(ctx context.Context) error {
		_, err := f.leaderAmong(ctx, f.target, standbys)
		return err
	})
	f.lasting(ctx, 200*time.Millisecond, 2*time.Second)
	log.Printf("Waking %s", leader)
	if now, _ := f.pidOf(leader); now == pid { // unless it was ending anyway
		err = errors.Join(err, syscall.Kill(pid, syscall.SIGCONT))
	}
	if err != nil {
		return err
	}
	return f.awaitRestart(ctx, leader, pid)
}

func (f fault) killServer(ctx context.Context) error {
	var pid int
	if err := eventually(ctx, func(context.Context) (err error) {
		pid, err = f.signal(f.target, syscall.SIGKILL)
		return err
	}); err != nil {
		return err
	}
	if err := f.awaitRestart(ctx, f.target, pid); err != nil {
		return err
	}
	return eventually(ctx, f.apiServerReady)
}

func (f fault) failCard(ctx context.Context) error {
	// A patch whose answer is lost may have landed, so each that was tried is mended.
	var mends []func(context.Context) error
	err := eventually(ctx, func(ctx context.Context) error {
		var inventories v1alpha1.NodeInventoryList
		if err := f.List(ctx, &inventories); err != nil {
			return err
		}
		inventory, err := pickIf(f.dice, inventories.Items, func(i v1alpha1.NodeInventory) bool { return len(i.Status.GPUs) > 0 })
		if err != nil {
			return err
		}
		card := f.dice.IntN(len(inventory.Status.GPUs))
		setHealth := func(ctx context.Context, healthy bool) error {
			patch := fmt.Appendf(nil, `[{"op": "add", "path": "/status/gpus/%d/healthy", "value": %t}]`, card, healthy)
			return f.Status().Patch(ctx, &inventory, client.RawPatch(types.JSONPatchType, patch))
		}
		mends = append(mends, func(ctx context.Context) error { return client.IgnoreNotFound(setHealth(ctx, true)) })
		return setHealth(ctx, false)
	})
	f.lasting(ctx, time.Second, 20*time.Second)
	for _, mend := range mends {
		err = errors.Join(err, eventually(ctx, mend))
	}
	return err
}

// bounceNode leaves the pods where they are, so the node comes back with cards that are taken.
func (f fault) bounceNode(ctx context.Context) error {
	if _, err := f.deleteNode(ctx, func(node corev1.Node) bool { return node.Spec.ProviderID == "" }); err != nil {
		return err
	}
	f.lasting(ctx, 200*time.Millisecond, 3*time.Second)
	return eventually(ctx, f.registerMetal)
}

// loseNode leaves its server running. It deletes the pods a minute before Kubernetes would.
func (f fault) loseNode(ctx context.Context) error {
	name, err := f.deleteNode(ctx, func(node corev1.Node) bool { return node.Spec.ProviderID != "" && node.Name != protectedNode })
	if err != nil {
		return err
	}
	f.lasting(ctx, time.Second, 4*time.Second)
	return eventually(ctx, func(ctx context.Context) error {
		return f.deletePods(ctx, client.MatchingFields{"spec.nodeName": name})
	})
}

func (f fault) deleteNode(ctx context.Context, eligible func(corev1.Node) bool) (name string, _ error) {
	var node corev1.Node
	if err := eventually(ctx, func(ctx context.Context) (err error) {
		var nodes corev1.NodeList
		if err = f.List(ctx, &nodes); err == nil {
			node, err = pickIf(f.dice, nodes.Items, eligible)
		}
		return err
	}); err != nil {
		return "", err
	}
	f.history.ExpectLoss(node.UID)
	log.Printf("Deleting %s", node.Name)
	return node.Name, eventually(ctx, func(ctx context.Context) error { return client.IgnoreNotFound(f.Delete(ctx, &node)) })
}

// loseReply has the cloud carry out its next resize, and answer with an error.
func (f fault) loseReply(ctx context.Context) error {
	return f.cloud.Fail(ctx, openstack.Outage{Path: "/resize", Status: http.StatusGatewayTimeout, AfterEffect: true})
}

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

func pickIf[T any](dice *rand.Rand, choices []T, eligible func(T) bool) (chosen T, _ error) {
	choices = slices.DeleteFunc(choices, func(choice T) bool { return !eligible(choice) })
	if len(choices) == 0 {
		return chosen, fmt.Errorf("there is no %T to break", chosen)
	}
	return pick(dice, choices...), nil
}
