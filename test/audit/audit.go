// Package audit checks the grants that a cluster has stored and, with a [History],
// every change that it has gone through. It shares no code with Stowage, not even
// types, and works from the documented formats alone.
package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
)

// Report sums up a cluster in which nothing is wrong.
type Report struct {
	Cards, Grants int
	// AllocatedPercent is the part of all cards' compute that is granted.
	AllocatedPercent float64
}

type card struct {
	UUID      string `json:"uuid"`
	Index     int    `json:"index"`
	Model     string `json:"model"`
	Percent   int64  `json:"percent"`
	MemoryMiB int64  `json:"memoryMiB"`
	Healthy   bool   `json:"healthy"`
}

type grant struct {
	Containers map[string]struct {
		GPUs      []card `json:"gpus"`
		Exclusive []struct{ CPUs, Held string }
	} `json:"containers"`
}

func grantOf(pod *corev1.Pod) (given grant, err error) {
	if text, ok := pod.Annotations["stowage.dev/grant"]; ok {
		err = json.Unmarshal([]byte(text), &given)
	}
	return given, err
}

// holds reports whether a pod has a node, and has not ended. One that is being deleted still does.
func holds(pod *corev1.Pod) bool {
	return pod.Spec.NodeName != "" && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

type inventory struct {
	Metadata struct{ Name string }
	Status   struct{ GPUs []card }
}

type cardID struct{ node, uuid string }

type use struct{ percent, memoryMiB int64 }

// Cluster returns an error for every card or core that is overbooked, and for every
// bound pod whose grant is not what it asked for.
func Cluster(ctx context.Context, client kubernetes.Interface) (Report, error) {
	return Namespace(ctx, client, metav1.NamespaceAll)
}

// Namespace is [Cluster] for the pods of one namespace.
func Namespace(ctx context.Context, client kubernetes.Interface, namespace string) (Report, error) {
	cards, err := readCards(ctx, client)
	if err != nil {
		return Report{}, err
	}
	pods, err := client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return Report{}, err
	}
	return check(cards, pods.Items)
}

func readCards(ctx context.Context, client kubernetes.Interface) (map[cardID]card, error) {
	body, err := client.Discovery().RESTClient().Get().AbsPath("/apis/stowage.dev/v1alpha1/nodeinventories").
		SetHeader("Accept", "application/json").DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var list struct{ Items []inventory }
	if err := json.Unmarshal(body, &list); err != nil {
		return nil, err
	}
	cards := map[cardID]card{}
	for _, inventory := range list.Items {
		for _, c := range inventory.Status.GPUs {
			cards[cardID{inventory.Metadata.Name, c.UUID}] = c
		}
	}
	return cards, nil
}

func check(cards map[cardID]card, pods []corev1.Pod) (Report, error) {
	report := Report{Cards: len(cards)}
	var problems []error
	booked, cores := map[cardID]use{}, coreHolders{}
	for _, pod := range pods {
		if !holds(&pod) {
			continue
		}
		peaks, err := peaksOf(&pod, cards)
		if err := errors.Join(err, cores.book(&pod)); err != nil {
			problems = append(problems, fmt.Errorf("pod %s/%s: %w", pod.Namespace, pod.Name, err))
		}
		if len(peaks) > 0 {
			report.Grants++
		}
		for id, peak := range peaks {
			booked[id] = use{booked[id].percent + peak.percent, booked[id].memoryMiB + peak.memoryMiB}
		}
	}
	for id, used := range booked {
		if used.percent > 100 || used.memoryMiB > cards[id].MemoryMiB {
			problems = append(problems, fmt.Errorf("card %s of %s is overbooked: %d%%, %d of %d MiB",
				id.uuid, id.node, used.percent, used.memoryMiB, cards[id].MemoryMiB))
		}
		report.AllocatedPercent += float64(used.percent) / float64(len(cards))
	}
	return report, errors.Join(problems...)
}

// peaksOf plays the pod's life through, and returns the most that it uses of each card.
func peaksOf(pod *corev1.Pod, cards map[cardID]card) (map[cardID]use, error) {
	given, err := grantOf(pod)
	if err != nil {
		return nil, err
	}
	var moments [][]corev1.Container
	var sidecars []corev1.Container
	for _, c := range pod.Spec.InitContainers {
		moments = append(moments, append([]corev1.Container{c}, sidecars...))
		if c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			sidecars = append(sidecars, c)
		}
	}
	moments = append(moments, append(sidecars, pod.Spec.Containers...))

	peaks := map[cardID]use{}
	for _, running := range moments {
		now := map[cardID]use{}
		for _, container := range running {
			gpus := given.Containers[container.Name].GPUs
			if err := matches(container.Resources.Limits, gpus, pod, cards); err != nil {
				return nil, fmt.Errorf("container %s: %w", container.Name, err)
			}
			for _, gpu := range gpus {
				id := cardID{pod.Spec.NodeName, gpu.UUID}
				now[id] = use{now[id].percent + gpu.Percent, now[id].memoryMiB + gpu.MemoryMiB}
				peaks[id] = use{max(peaks[id].percent, now[id].percent), max(peaks[id].memoryMiB, now[id].memoryMiB)}
			}
		}
	}
	return peaks, nil
}

func accepts(pod *corev1.Pod, model string) bool {
	names := strings.FieldsFunc(strings.ToLower(pod.Annotations["stowage.dev/gpu-models"]), func(r rune) bool { return r == ',' || r == ' ' })
	return len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return covers(name, model) })
}

func covers(name, model string) bool {
	return strings.HasPrefix(strings.ToLower(model)+"-", strings.ToLower(name)+"-")
}

// asked returns the number of cards that the limits ask for, and how much of each if it has that memory.
func asked(limits corev1.ResourceList, cardMiB int64) (count int64, each use) {
	limit := func(name corev1.ResourceName) int64 { return limits.Name(name, resource.DecimalSI).Value() }
	count, percent := limit("stowage.dev/gpu"), limit("stowage.dev/gpu-percent")
	memoryMiB := (limit("stowage.dev/gpu-memory") + 1<<20 - 1) >> 20
	switch {
	case percent+memoryMiB == 0:
		return count, use{100, cardMiB}
	case percent == 0:
		percent = max(1, 100*memoryMiB/cardMiB)
	case memoryMiB == 0:
		memoryMiB = cardMiB * percent / 100
	}
	return max(count, 1), use{percent, memoryMiB}
}

func matches(limits corev1.ResourceList, gpus []card, pod *corev1.Pod, cards map[cardID]card) error {
	node := pod.Spec.NodeName
	count, _ := asked(limits, 1)
	distinct := map[string]bool{}
	for _, gpu := range gpus {
		distinct[gpu.UUID] = true
		whole, ok := cards[cardID{node, gpu.UUID}]
		if !ok {
			return fmt.Errorf("%s has no card %s", node, gpu.UUID)
		}
		if gpu.Index != whole.Index || gpu.Model != whole.Model || !accepts(pod, whole.Model) {
			return fmt.Errorf("granted %s as #%d, a %s; it is #%d, a %s, which the pod may not accept", gpu.UUID, gpu.Index, gpu.Model, whole.Index, whole.Model)
		}
		_, want := asked(limits, whole.MemoryMiB)
		if got := (use{gpu.Percent, gpu.MemoryMiB}); got != want {
			return fmt.Errorf("granted %+v, asked for %+v", got, want)
		}
	}
	if int64(len(gpus)) != count || len(distinct) != len(gpus) {
		return fmt.Errorf("granted %d distinct cards of %d, asked for %d", len(distinct), len(gpus), count)
	}
	return nil
}
