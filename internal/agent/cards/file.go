package cards

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/yaml"
	"tags.cncf.io/container-device-interface/pkg/parser"
	"tags.cncf.io/container-device-interface/specs-go"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/request"
	"stowage.dev/stowage/internal/textfile"
)

// File is a [Source] of stand-in cards, for trying a node that has no GPU.
type File string

type standIn struct {
	UUID        string `json:"uuid"`
	Model       string `json:"model"`
	Memory      amount `json:"memory"`
	NUMANode    *int32 `json:"numaNode"`
	Unhealthy   bool   `json:"unhealthy"`
	MIG         bool   `json:"mig"`
	DeviceNodes []struct {
		Path     string `json:"path"`
		HostPath string `json:"hostPath"`
	} `json:"deviceNodes"`
	Processes []struct {
		PID     uint32 `json:"pid"`
		Memory  amount `json:"memory"`
		Percent uint8  `json:"percent"`
	} `json:"processes"`
}

// amount is a quantity without a long exponent, for which the parser would write out every digit.
type amount struct{ resource.Quantity }

var longExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

func (a *amount) UnmarshalJSON(data []byte) error {
	if longExponent.Match(data) {
		return fmt.Errorf("%.40s is out of range; give an amount such as 16Gi", data)
	}
	return a.Quantity.UnmarshalJSON(data)
}

// Read implements [Source].
func (f File) Read(_ context.Context, withSpec bool) (Report, error) {
	data, err := textfile.ReadDocument(string(f))
	if err != nil {
		return Report{}, err
	}
	name := textfile.Name(string(f))
	var listed struct {
		Cards []standIn `json:"cards"`
	}
	if err := yaml.UnmarshalStrict(data, &listed); err != nil {
		return Report{}, fmt.Errorf("%s: %w", name, err)
	}
	if listed.Cards == nil || len(listed.Cards) > v1alpha1.MaxGPUs { // an empty file may be half written
		return Report{}, fmt.Errorf("%s must have a list of up to %d cards; write \"cards: []\" for none", name, v1alpha1.MaxGPUs)
	}
	var report Report
	var devices []specs.Device
	for i, given := range listed.Cards {
		if err := given.check(listed.Cards[:i]); err != nil {
			return Report{}, fmt.Errorf("%s: card %d: %w", name, i, err)
		}
		report.Cards = append(report.Cards, given.card(int32(i)))
		if !given.MIG {
			devices = append(devices, given.device())
		}
	}
	if withSpec && len(devices) > 0 {
		report.Spec = &specs.Spec{Devices: devices}
	}
	return report, nil
}

func (s *standIn) check(earlier []standIn) error {
	switch model, mib := request.Model(s.Model), s.Memory.Value()>>20; {
	case parser.ValidateDeviceName(s.UUID) != nil || len(s.UUID) > 128:
		return fmt.Errorf("uuid is %q; give one such as GPU-0", s.UUID)
	case slices.ContainsFunc(earlier, func(other standIn) bool { return other.UUID == s.UUID }):
		return fmt.Errorf("an earlier card has the uuid %q", s.UUID)
	case model == "" || len(model) > validation.LabelValueMaxLength:
		return fmt.Errorf("model is %q; give one such as T4", s.Model)
	case mib < 1 || mib > v1alpha1.MaxGPUMemoryMiB:
		return fmt.Errorf("memory is %s; give an amount such as 16Gi", &s.Memory)
	case s.NUMANode != nil && *s.NUMANode < 0:
		return errors.New("numaNode is negative; leave it out if it is unknown")
	case len(s.DeviceNodes) == 0 && !s.MIG:
		return errors.New("it has no deviceNodes; give one such as {path: /dev/fakegpu0, hostPath: /dev/null}")
	}
	for _, node := range s.DeviceNodes {
		if !filepath.IsAbs(node.Path) || node.HostPath != "" && !filepath.IsAbs(node.HostPath) {
			return fmt.Errorf("a device node has the path %q and the hostPath %q; give absolute ones", node.Path, node.HostPath)
		}
	}
	return nil
}

func (s *standIn) card(index int32) Card {
	card := Card{MeasuresCompute: true, GPU: v1alpha1.GPU{
		UUID: s.UUID, Index: index, Model: request.Model(s.Model), MemoryMiB: s.Memory.Value() >> 20,
		NUMANode: s.NUMANode, Healthy: !s.Unhealthy, MIG: s.MIG,
	}}
	if s.Unhealthy {
		card.Fault = "the file of stand-in cards says so"
	}
	for _, process := range s.Processes {
		card.Processes = append(card.Processes, Process{process.PID, uint64(max(0, process.Memory.Value())), float64(process.Percent)})
	}
	return card
}

func (s *standIn) device() specs.Device {
	device := specs.Device{Name: s.UUID}
	for _, node := range s.DeviceNodes {
		device.ContainerEdits.DeviceNodes = append(device.ContainerEdits.DeviceNodes, &specs.DeviceNode{Path: node.Path, HostPath: node.HostPath})
	}
	return device
}
