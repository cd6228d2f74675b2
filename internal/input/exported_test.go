package input

import (
	"strings"
	"testing"

	"stowage.dev/stowage/internal/request"
)

func TestAnExportedNodesModelMayBeTheClouds(t *testing.T) {
	for labels, want := range map[string]string{
		request.LabelGKEAccelerator + ": nvidia-tesla-t4":                                   "t4",
		request.LabelMagnumGPU + ": nvidia-a100-80gb":                                       "a100-80gb",
		request.LabelMagnumGPU + ": ampere, " + request.LabelNvidiaProduct + ": NVIDIA-A10": "A10",
	} {
		machines, _, err := ReadNodes(Stdin, strings.NewReader(`{apiVersion: v1, kind: Node, status: {allocatable: {cpu: 1, memory: 1Gi}},
metadata: {name: a, labels: {nvidia.com/gpu.count: "1", nvidia.com/gpu.memory: "15360", `+labels+`}}}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := machines[0].Inventory.Status.GPUs[0].Model; got != want {
			t.Errorf("with %s the model is %q, want %q", labels, got, want)
		}
	}
}
