package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/rollout/summary"
)

const revisionBarWidth = 20

// rolloutView is a Rollout's status for people.
type rolloutView struct {
	*v1alpha1.Rollout
	// flags lead a suggested command to the Rollout.
	flags []string
}

func (c *rolloutCall) view(r *v1alpha1.Rollout) rolloutView { return rolloutView{r, c.cluster.given()} }

// print wraps the message to the width, unless that is 0.
func (v rolloutView) print(w io.Writer, s style, width int) {
	const indent = "         "
	fmt.Fprintf(w, "Rollout  %s/%s\nPhase    %s\nPods     %s\n", v.Namespace, v.Name, s.phase(printable(summary.Phase(v.Rollout)), v.Status.Phase), summary.Pods(v.Rollout))
	if message := printable(summary.Message(v.Rollout)); message != "" {
		fmt.Fprintln(w, "Message ", strings.Join(wrap(message, width-len(indent)), "\n"+indent))
	}
	var tables strings.Builder
	for _, rows := range [][][]string{v.revisionRows(s.wide), v.waysOn()} {
		if len(rows) > 0 {
			tables.WriteString("\n")
			printTable(&tables, rows)
		}
	}
	fmt.Fprint(w, s.paint(tables.String()))
}

// line is the view for a log.
func (v rolloutView) line() string {
	return strings.TrimSuffix(fmt.Sprintf("%s: %s. %s", printable(summary.Phase(v.Rollout)), summary.Pods(v.Rollout), printable(summary.Message(v.Rollout))), " ")
}

// revisionRows draw each revision's ready pods, and then its others, out of those wanted.
func (v rolloutView) revisionRows(wide bool) (rows [][]string) {
	add := func(name string, cells ...string) {
		if wide {
			cells = slices.Insert(cells, 1, name)
		}
		rows = append(rows, cells)
	}
	for i, r := range v.Status.Revisions {
		if i == 0 {
			add("NAME", "REVISION", "ROLE", "READY")
		}
		add(printable(r.Name), strconv.FormatInt(r.Number, 10), string(cmp.Or(summary.RoleOf(r.Name, &v.Status), "-")), fmt.Sprintf("%d/%d", r.ReadyReplicas, r.Replicas),
			bar(revisionBarWidth, int64(max(1, summary.Desired(v.Rollout))), int64(r.Replicas), []int64{int64(r.ReadyReplicas)}))
	}
	return rows
}

// waysOn has a row for each command that would get a halted Rollout moving.
func (v rolloutView) waysOn() (rows [][]string) {
	for _, way := range summary.WaysOn(v.Rollout, v.flags) {
		rows = append(rows, []string{way.Purpose + ":", printable(way.Command)})
	}
	return rows
}

// wrap breaks text between words. A width that is not positive means any.
func wrap(text string, width int) (lines []string) {
	for word := range strings.FieldsSeq(text) {
		if last := len(lines) - 1; last >= 0 && (width <= 0 || utf8.RuneCountInString(lines[last]+word) < width) {
			lines[last] += " " + word
		} else {
			lines = append(lines, word)
		}
	}
	return lines
}
