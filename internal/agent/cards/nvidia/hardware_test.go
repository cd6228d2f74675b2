//go:build cgo

package nvidia

import (
	"encoding/csv"
	"flag"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"stowage.dev/stowage/internal/agent/cards"
	"stowage.dev/stowage/internal/request"
)

var (
	hardware   = flag.Bool("hardware", false, "Compare a reading of this machine's cards with nvidia-smi's. It changes nothing")
	driverRoot = flag.String("driver-root", "", "As the agent's, for -hardware")
)

// The processes on the cards must hold a steady amount of memory meanwhile.
func TestThisMachinesCardsAreThoseOfNvidiaSMI(t *testing.T) {
	if !*hardware {
		t.Skip("needs an NVIDIA card, and -hardware")
	}
	probe := &cards.Probe{
		Command: []string{os.Args[0], cards.ProbeCommand}, Timeout: time.Minute,
		Query: cards.Query{HostRoot: "/", Sysfs: "/sys", DriverRoot: *driverRoot, Window: 10 * time.Second},
	}
	report, err := probe.Read(t.Context(), false)
	if err != nil || len(report.Silent) > 0 {
		t.Fatalf("silent cards: %v; error: %v", report.Silent, err)
	}

	type card struct {
		Model, MemoryMiB string
		MIG              bool
		MiBByPID         map[string]string
	}
	got, want := map[string]card{}, map[string]card{}
	for _, c := range report.Cards {
		t.Logf("%+v", c)
		got[c.UUID] = card{c.Model, strconv.FormatInt(c.MemoryMiB, 10), c.MIG, map[string]string{}}
		for _, process := range c.Processes {
			got[c.UUID].MiBByPID[strconv.Itoa(int(process.PID))] = strconv.FormatUint(process.MemoryBytes>>20, 10)
		}
	}
	for _, row := range nvidiaSMI(t, "--query-gpu=uuid,name,memory.total,mig.mode.current") {
		want[row[0]] = card{request.Model(row[1]), row[2], row[3] == "Enabled", map[string]string{}}
	}
	for _, row := range nvidiaSMI(t, "--query-compute-apps=gpu_uuid,pid,used_memory") {
		if c := want[row[0]]; c.MiBByPID != nil && !c.MIG {
			c.MiBByPID[row[1]] = row[2]
		}
	}
	for uuid, c := range got {
		for pid := range c.MiBByPID {
			if _, listed := want[uuid].MiBByPID[pid]; !listed {
				delete(c.MiBByPID, pid) // nvidia-smi's list leaves out graphics
			}
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("cards (-nvidia-smi +probe):\n%s", diff)
	}
}

func nvidiaSMI(t *testing.T, query string) [][]string {
	t.Helper()
	output, err := exec.CommandContext(t.Context(), "nvidia-smi", query, "--format=csv,noheader,nounits").Output()
	if err != nil {
		t.Fatalf("nvidia-smi %s: %v: %s", query, err, output)
	}
	table := csv.NewReader(strings.NewReader(string(output)))
	table.TrimLeadingSpace = true
	rows, err := table.ReadAll()
	if err != nil {
		t.Fatal(err)
	}
	return rows
}
