package cli

import (
	"fmt"
	"slices"
	"strings"

	"stowage.dev/stowage/internal/occupancy"
)

// poolTable is empty if no node has pools.
func poolTable(u *occupancy.Cluster) (rows [][]string) {
	for _, node := range u.Nodes {
		name := node.Name
		for _, pool := range node.Pools {
			for _, row := range poolRows(&pool) {
				rows, name = append(rows, append([]string{name}, row...)), ""
			}
		}
	}
	if len(rows) == 0 {
		return nil
	}
	return slices.Insert(rows, 0, []string{"NODE", "POOL", "TYPE", "CPUS", "USED", "PODS"})
}

func poolRows(p *occupancy.Pool) [][]string {
	name := p.Name
	if len(p.Aliases) > 0 {
		name += " (" + strings.Join(p.Aliases, ", ") + ")"
	}
	var amounts []int64
	pods := []string{""}
	for i, pod := range p.Pods {
		text := fmt.Sprintf("%s %s %s", fills[i%len(fills)], pod.PodName, p.Kind().Format(pod.Amount))
		if pod.Held != "" {
			text += ", holding " + pod.Held
		}
		if pod.Terminating {
			text += " (terminating)"
		}
		amounts, pods = append(amounts, pod.Amount), append(pods[:i], text)
	}
	rows := [][]string{{printable(name), string(p.Type), p.CPUs, bar(memoryBarWidth, p.Size, p.Used, amounts) + " " + p.Fill(), pods[0]}}
	for _, pod := range pods[1:] {
		rows = append(rows, []string{4: pod})
	}
	return rows
}
