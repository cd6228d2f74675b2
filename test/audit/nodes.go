package audit

import (
	"path"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

type nodeRecord struct {
	*corev1.Node
	joined time.Duration
	// closedAt is the revision at which a drain closed it, and 0 while it is open.
	closedAt int64
}

func (n *nodeRecord) server() string { return path.Base(n.Spec.ProviderID) }

// nodeGroup has both limits in its spec.
type nodeGroup struct {
	Metadata metav1.ObjectMeta
	Spec     struct{ MinSize, MaxSize int }
	Status   struct {
		Size   int
		Resize *struct {
			From, To int
			Remove   []string
			Since    string
		}
		Orders, Removals []struct{}
	}
}

// ExpectLoss says that a node is about to be deleted as a fault, and not by Stowage.
func (h *History) ExpectLoss(node types.UID) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.lost[node] = true
}

func (h *History) nodeChanged(name string, now *corev1.Node) {
	record := h.nodes[name]
	if now == nil {
		switch delete(h.nodes, name); {
		case h.lost[record.UID]:
		case h.stillborn[record.server()]:
			h.checkLatecomer(record)
		default:
			h.checkRemoval(record)
		}
		return
	}
	if record == nil {
		record = &nodeRecord{joined: h.clock.now}
		if h.nodes[name] = record; h.hasGrown && now.Spec.ProviderID != "" {
			h.tally.NodesBought++
		}
	}
	record.Node = now
	if !slices.ContainsFunc(now.Spec.Taints, func(t corev1.Taint) bool { return t.Key == "ToBeDeletedByClusterAutoscaler" }) {
		record.closedAt = 0
	} else if record.closedAt == 0 {
		record.closedAt = h.revision
	}
}

// checkRemoval judges the node that has really gone, whichever the autoscaler meant.
func (h *History) checkRemoval(node *nodeRecord) {
	h.tally.NodesRemoved++
	if node.closedAt == 0 {
		h.violated("the node was removed without being closed")
	}
	if node.Annotations["cluster-autoscaler.kubernetes.io/scale-down-disabled"] == "true" {
		h.violated("the node was removed although it is protected")
	}
	for key, pod := range h.pods {
		// A scheduler that has yet to hear of the taint can bind a pod up to the last moment.
		if pod.Spec.NodeName == node.Name && holds(pod.Pod) && pod.boundAt < node.closedAt {
			h.violated("the node was removed with pod %s on it", key)
		}
	}
}

// checkLatecomer allows for a server that joined while the request to remove it was on its way.
func (h *History) checkLatecomer(node *nodeRecord) {
	for key, pod := range h.pods {
		if pod.Spec.NodeName == node.Name && holds(pod.Pod) && h.clock.now-pod.boundSince > raceWindow {
			h.violated("the node was given up on, and removed although pod %s has long been on it", key)
		}
	}
}

func (h *History) groupChanged(name string, now *nodeGroup) {
	before := h.groups[name]
	if h.groups[name] = now; now == nil {
		delete(h.groups, name)
		return
	}
	resize := now.Status.Resize
	if resize == nil || before != nil && before.Status.Resize != nil && before.Status.Resize.Since == resize.Since {
		return
	}
	working := map[string]bool{}
	for _, node := range h.nodes {
		working[node.server()] = node.closedAt != 0 || h.clock.now-node.joined > raceWindow
	}
	for _, server := range resize.Remove {
		h.stillborn[server] = !working[server]
	}
	switch {
	case resize.To > resize.From:
		if h.hasGrown = true; resize.To > now.Spec.MaxSize {
			h.violated("the group is to grow to %d, above its maximum of %d", resize.To, now.Spec.MaxSize)
		}
	case len(resize.Remove) != resize.From-resize.To:
		h.violated("the group is to shrink by %d, and %d servers are named", resize.From-resize.To, len(resize.Remove))
	case resize.To < now.Spec.MinSize && slices.ContainsFunc(resize.Remove, func(server string) bool { return working[server] }):
		h.violated("the group is to shrink to %d, below its minimum of %d", resize.To, now.Spec.MinSize)
	}
}
