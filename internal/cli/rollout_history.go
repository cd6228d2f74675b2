package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/duration"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/revision"
	"stowage.dev/stowage/internal/rollout/summary"
)

// rolloutHistory is the output of `stowage rollout history -o json`.
type rolloutHistory struct {
	// Revisions are oldest first.
	Revisions []historyEntry `json:"revisions"`
}

// historyEntry is also the whole output with --revision.
type historyEntry struct {
	Number        int64                   `json:"number"`
	Name          string                  `json:"name"`
	Role          summary.Role            `json:"role,omitempty"`
	Replicas      int32                   `json:"replicas"`
	ReadyReplicas int32                   `json:"readyReplicas"`
	Created       metav1.Time             `json:"created"`
	ChangeCause   string                  `json:"changeCause,omitempty"`
	Template      *corev1.PodTemplateSpec `json:"template"`
}

func newRolloutHistory() *cobra.Command {
	var number uint32
	cmd := &cobra.Command{
		Use:   "history NAME",
		Short: "List the revisions that undo can go back to",
		Long: `Current is the last revision that was rolled out in full, and Update the one in
the spec, unless that was Cancelled or RolledBack. The change cause is the
Rollout's annotation ` + revision.ChangeCause + ` at the time.`,
		Example: `  stowage rollout history asr
  stowage rollout history asr --revision 3`,
	}
	cmd.Flags().Uint32Var(&number, "revision", 0, "Show this revision with its template")
	return onRollout(cmd, func(ctx context.Context, call *rolloutCall) error {
		rollout, err := call.get(ctx)
		if err != nil {
			return err
		}
		revisions, err := revision.List(ctx, call.client, rollout)
		if err != nil {
			return err
		}
		history := historyOf(revisions, &rollout.Status)
		if number == 0 {
			return call.output.print(call.stdout, history, func(w io.Writer) { history.print(w, call.output == formatWide, time.Now()) })
		}
		at := slices.IndexFunc(history.Revisions, func(e historyEntry) bool { return e.Number == int64(number) })
		if at < 0 {
			return fmt.Errorf("there is no revision %d; `%s` lists those that are kept", number, call.suggest("history"))
		}
		output := formatYAML // which is how people read templates
		if call.output == formatJSON {
			output = formatJSON
		}
		return output.print(call.stdout, history.Revisions[at], nil)
	})
}

func historyOf(revisions revision.History, status *v1alpha1.RolloutStatus) rolloutHistory {
	pods := map[string]v1alpha1.RevisionStatus{}
	for _, counted := range status.Revisions {
		pods[counted.Name] = counted
	}
	history := rolloutHistory{Revisions: []historyEntry{}}
	for _, r := range revisions {
		history.Revisions = append(history.Revisions, historyEntry{
			Number: r.Revision, Name: r.Name, Role: summary.RoleOf(r.Name, status),
			Replicas: pods[r.Name].Replicas, ReadyReplicas: pods[r.Name].ReadyReplicas,
			Created: r.CreationTimestamp, ChangeCause: r.Annotations[revision.ChangeCause], Template: r.Template,
		})
	}
	return history
}

func (h rolloutHistory) print(w io.Writer, wide bool, now time.Time) {
	var rows [][]string
	add := func(name string, cells ...string) {
		if wide {
			cells = slices.Insert(cells, 1, name)
		}
		rows = append(rows, cells)
	}
	add("NAME", "REVISION", "ROLE", "READY", "AGE", "IMAGES", "CHANGE-CAUSE")
	for _, e := range h.Revisions {
		var images []string
		for _, container := range e.Template.Spec.Containers {
			images = append(images, container.Image)
		}
		add(printable(e.Name), strconv.FormatInt(e.Number, 10), string(cmp.Or(e.Role, "-")), fmt.Sprintf("%d/%d", e.ReadyReplicas, e.Replicas),
			duration.HumanDuration(now.Sub(e.Created.Time)), printable(strings.Join(images, ",")), printable(cmp.Or(e.ChangeCause, "-")))
	}
	printTable(w, rows)
}
