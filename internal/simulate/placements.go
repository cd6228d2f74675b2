package simulate

import (
	"encoding/csv"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/internal/request"
)

// WritePlacements writes a row of pod, node and card indexes for each pod.
func WritePlacements(w io.Writer, pods []*corev1.Pod) error {
	rows := csv.NewWriter(w)
	if err := rows.Write([]string{"pod", "node", "cards"}); err != nil {
		return err
	}
	for _, pod := range pods {
		cards, err := cardIndexes(pod)
		if err != nil {
			return err
		}
		name := pod.Name
		if pod.Namespace != metav1.NamespaceDefault {
			name = pod.Namespace + "/" + name
		}
		if err := rows.Write([]string{asText(name), asText(pod.Spec.NodeName), cards}); err != nil {
			return err
		}
	}
	rows.Flush()
	return rows.Error()
}

func cardIndexes(pod *corev1.Pod) (string, error) {
	grant, err := request.Grant(pod)
	var indexes []int
	for _, container := range grant {
		for _, card := range container.Cards {
			indexes = append(indexes, card.Index)
		}
	}
	slices.Sort(indexes)
	var texts []string
	for _, index := range slices.Compact(indexes) {
		texts = append(texts, strconv.Itoa(index))
	}
	return strings.Join(texts, "|"), err
}

// formula matches where one could begin. A spreadsheet may split cells at semicolons or tabs, and trim them.
var formula = regexp.MustCompile(`(^|[;\t\r\n])([ "]*[=+@-])`)

// asText keeps a spreadsheet from running a name as a formula.
func asText(cell string) string { return formula.ReplaceAllString(cell, "$1'$2") }
