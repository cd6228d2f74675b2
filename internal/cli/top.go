package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"

	"stowage.dev/stowage/internal/occupancy"
	"stowage.dev/stowage/internal/placement"
	"stowage.dev/stowage/internal/whatif"
	"stowage.dev/stowage/internal/words"
)

func newTop() *cobra.Command {
	var cluster clusterFlags
	var output format
	cmd := &cobra.Command{
		Use:   "top [NODE...]",
		Short: "Show the nodes, their cards and CPU pools, and who holds what",
		Long: `Draws each card and CPU pool with the pods that hold a part of it, and names the
pods that wait. The amounts are what was granted, not what is being used.
-o wide adds the cards' UUIDs, and the nodes' CPU and memory.`,
		Example: `  stowage top
  stowage top t4-1 t4-2 -o wide
  stowage top -n speech -o json`,
		ValidArgsFunction: nodeNames.each,
		RunE: func(cmd *cobra.Command, nodes []string) error {
			c, _, err := cluster.connect()
			if err != nil {
				return err
			}
			snapshot, err := whatif.ReadOccupancy(cmd.Context(), c)
			if err != nil {
				return err
			}
			for i := range nodes {
				nodes[i] = nodeName(nodes[i])
			}
			for _, name := range nodes {
				if !slices.ContainsFunc(snapshot.Nodes, func(n *corev1.Node) bool { return n.Name == name }) {
					return fmt.Errorf("there is no node %q; `stowage top` lists them all", name)
				}
			}
			u, out := occupancy.Of(snapshot, cluster.namespace, nodes...), cmd.OutOrStdout()
			return output.print(out, u, func(w io.Writer) { printOccupancy(w, u, styleFor(out, output)) })
		},
	}
	cluster.add(cmd, "List only this namespace's pods; the bars still count all")
	output.addFlag(cmd)
	return cmd
}

const (
	computeBarWidth = 20
	memoryBarWidth  = 10
	waitingShown    = 5
)

func printOccupancy(w io.Writer, u *occupancy.Cluster, s style) {
	header := []string{"NODE", "CARD", "MODEL", "COMPUTE", "MEMORY"}
	if s.wide {
		header = append(header, "UUID", "NODE-CPU", "NODE-MEMORY")
	}
	rows := [][]string{append(header, "PODS")}
	var problems []string
	for _, node := range u.Nodes {
		rows = append(rows, nodeRows(&node, s)...)
		for _, problem := range node.Problems {
			problems = append(problems, printable(node.Name+": "+problem))
		}
	}
	var table strings.Builder
	printTable(&table, rows)
	waitingFor := "cards"
	if pools := poolTable(u); len(pools) > 0 {
		table.WriteString("\n")
		printTable(&table, pools)
		waitingFor = "cards or CPU pools"
	}
	fmt.Fprint(w, s.paint(table.String()))

	fmt.Fprintf(w, "\n%.2f of %s allocated (%.1f%%).\n", u.AllocatedCards, words.Count(u.Cards, "card"), 100*u.AllocatedCards/float64(max(1, u.Cards)))
	if len(u.Waiting) > 0 {
		var names []string
		for _, pod := range u.Waiting {
			names = append(names, pod.String())
		}
		fmt.Fprintf(w, "%s waiting for %s: %s\n", words.Count(len(u.Waiting), "pod"), waitingFor, words.Some(names, waitingShown))
	}
	for _, problem := range problems {
		fmt.Fprintln(w, "Warning:", problem)
	}
}

// nodeRows has a row for each card, and more for a card's further pods.
func nodeRows(n *occupancy.Node, s style) (rows [][]string) {
	add := func(card [5]string, uuid, pod string) {
		row, cpu, memory := card[:], "", ""
		if len(rows) == 0 {
			row[0] = n.Name
			cpu = fmt.Sprintf("%.4g/%.4g", float64(n.RequestedMilliCPU)/1000, float64(n.MilliCPU)/1000)
			memory = words.Gibibytes(n.RequestedMemoryMiB, n.MemoryMiB)
		}
		if s.wide {
			row = append(row, printable(uuid), cpu, memory)
		}
		rows = append(rows, append(row, pod))
	}
	if n.DevicePlugin {
		add([5]string{1: "-"}, "", "(its cards belong to a device plugin)")
	} else if len(n.Cards) == 0 {
		add([5]string{1: "-"}, "", "")
	}
	for _, card := range n.Cards {
		var percents, memories []int64
		pods := []string{""}
		for i, pod := range card.Pods {
			percents, memories = append(percents, pod.Percent), append(memories, pod.MemoryMiB)
			pods = append(pods[:i], describeHolder(pod, fills[i%len(fills)]))
		}
		model := printable(card.Model)
		if !card.Healthy {
			model += " (unhealthy)"
		}
		add([5]string{
			1: fmt.Sprintf("#%d", card.Index),
			2: model,
			3: fmt.Sprintf("%s %3d%%", bar(computeBarWidth, placement.WholeCard, card.UsedPercent, percents), card.UsedPercent),
			4: bar(memoryBarWidth, card.MemoryMiB, card.UsedMemoryMiB, memories) + " " + words.Gibibytes(card.UsedMemoryMiB, card.MemoryMiB),
		}, card.UUID, pods[0])
		for _, pod := range pods[1:] {
			add([5]string{}, "", pod)
		}
	}
	return rows
}

func describeHolder(h occupancy.Holder, fill string) string {
	text := fmt.Sprintf("%s %s %d%% %s", fill, h.PodName, h.Percent, placement.FormatMiB(h.MemoryMiB))
	if h.Terminating {
		text += " (terminating)"
	}
	return text
}
