package cloud

import "slices"

// MachineType is what the cloud knows of a kind of server.
type MachineType struct {
	Name               string
	CPUs               int
	MemoryMiB, DiskGiB int64
	// NUMANodes and ThreadsPerCore are 0 unless the cloud says.
	NUMANodes, ThreadsPerCore int
	GPUs                      GPUs
	// OtherDevices names what is attached and not known to be cards: it may be cards or network adapters.
	OtherDevices []string
	// HourlyPrice is a decimal number, or empty if the cloud has no prices.
	HourlyPrice string
}

// GPUs is a machine's cards. Model and MemoryMiB are zero where the cloud gives no hint.
type GPUs struct {
	Count     int
	Model     string
	MemoryMiB int64
}

// GPUTypes lists the known models of the machine types' cards, sorted.
func GPUTypes(types []MachineType) (models []string) {
	for _, machine := range types {
		if machine.GPUs.Model != "" {
			models = append(models, machine.GPUs.Model)
		}
	}
	slices.Sort(models)
	return slices.Compact(models)
}
