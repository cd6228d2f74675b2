package magnum

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"stowage.dev/stowage/internal/cloud"
)

// extraSpecs are a flavor's free-form settings.
type extraSpecs map[string]string

// priceSpec is ours: Nova knows no prices.
const priceSpec = "stowage:hourly_price"

var (
	decimal = regexp.MustCompile(`^[0-9]{1,9}(\.[0-9]{1,9})?$`)
	// Requests to Placement can be in groups, such as resources1 and trait1.
	resourceSpec = regexp.MustCompile(`^resources[\w-]*:(\w+)$`)
	traitSpec    = regexp.MustCompile(`^trait[\w-]*:(CUSTOM_\w+)$`)
)

func (f flavor) machineType() cloud.MachineType {
	machine := cloud.MachineType{Name: f.Name, CPUs: f.CPUs, MemoryMiB: f.MemoryMiB, DiskGiB: f.DiskGiB}
	machine.NUMANodes, machine.ThreadsPerCore = f.Specs.layout()
	machine.GPUs, machine.OtherDevices = f.Specs.devices()
	if price := strings.TrimSpace(f.Specs[priceSpec]); decimal.MatchString(price) {
		machine.HourlyPrice = price
	}
	return machine
}

// count is 0 for anything but a plausible positive number.
func count(text string) int {
	n, err := strconv.ParseUint(strings.TrimSpace(text), 10, 10)
	if err != nil {
		return 0
	}
	return int(n)
}

func (s extraSpecs) layout() (numaNodes, threadsPerCore int) {
	numaNodes, threadsPerCore = count(s["hw:numa_nodes"]), count(s["hw:cpu_threads"])
	if s["hw:cpu_policy"] != "dedicated" {
		return numaNodes, threadsPerCore
	}
	if threadsPerCore == 0 && s["hw:cpu_thread_policy"] == "isolate" {
		threadsPerCore = 1
	}
	// Nova puts a pinned server on one NUMA node unless it is told otherwise.
	return max(numaNodes, 1), threadsPerCore
}

func (s extraSpecs) devices() (gpus cloud.GPUs, others []string) {
	var (
		// An alias, a custom class and PGPU may all ask for the same cards, so they are not added up.
		byAlias, byClass  cloud.GPUs
		physical, virtual int
		trait             string
	)
	attach := func(to *cloud.GPUs, name string, n int) {
		if card, ok := recognize(name); ok && n > 0 {
			*to = combine(*to, cloud.GPUs{Count: n, Model: card.model, MemoryMiB: card.memoryMiB()})
		} else if name != "" {
			others = append(others, name)
		}
	}
	for request := range strings.SplitSeq(s["pci_passthrough:alias"], ",") {
		alias, n, _ := strings.Cut(request, ":")
		attach(&byAlias, strings.TrimSpace(alias), count(n))
	}
	for _, key := range slices.Sorted(maps.Keys(s)) {
		if match := traitSpec.FindStringSubmatch(key); match != nil && s[key] == "required" {
			if _, ok := recognize(match[1]); ok {
				trait = match[1]
			}
		}
		switch match, n := resourceSpec.FindStringSubmatch(key), count(s[key]); {
		case match == nil || n == 0:
		case match[1] == "PGPU":
			physical += n
		case match[1] == "VGPU":
			virtual += n
		case strings.HasPrefix(match[1], "CUSTOM_"):
			attach(&byClass, match[1], n)
		}
	}
	if profile := s["accel:device_profile"]; profile != "" {
		others = append(others, profile)
	}

	hinted, _ := recognize(trait)
	switch {
	case byAlias.Count > 0:
		gpus = byAlias
	case byClass.Count > 0:
		gpus = byClass
	case physical > 0:
		gpus = cloud.GPUs{Count: physical, Model: hinted.model, MemoryMiB: hinted.memoryMiB()}
	}
	// A virtual GPU is a slice, so the memory of the whole card says nothing.
	return combine(gpus, cloud.GPUs{Count: virtual, Model: hinted.model, MemoryMiB: hinted.statedGiB << 10}), others
}

// combine claims only what holds for every card.
func combine(a, b cloud.GPUs) cloud.GPUs {
	switch {
	case b.Count == 0:
		return a
	case a.Count == 0:
		return b
	case a.Model != b.Model:
		a.Model = ""
	}
	return cloud.GPUs{Count: a.Count + b.Count, Model: a.Model, MemoryMiB: min(a.MemoryMiB, b.MemoryMiB)}
}
