package step

import (
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

const (
	listedNames = 5
	// longestMessage is within an event's limit.
	longestMessage = 1000
)

func clip(message string) string {
	if len(message) <= longestMessage {
		return message
	}
	return strings.ToValidUTF8(message[:longestMessage], "") + "..."
}

// list gives the first few names in order, so that a message does not change from pass to pass.
func list(names []string) string {
	names = slices.Sorted(slices.Values(names))
	if len(names) > listedNames {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:listedNames], ", "), len(names)-listedNames)
	}
	return strings.Join(names, ", ")
}

func podList(pods []*corev1.Pod) string {
	names := make([]string, len(pods))
	for i, pod := range pods {
		names[i] = pod.Namespace + "/" + pod.Name
	}
	return list(names)
}
