package placement

import (
	"fmt"
	"strconv"
)

// FormatMiB writes an amount of memory exactly, as a Kubernetes quantity.
func FormatMiB(mib int64) string {
	if mib != 0 && mib%1024 == 0 {
		return fmt.Sprintf("%dGi", mib/1024)
	}
	return fmt.Sprintf("%dMi", mib)
}

// FormatBytesUp writes memory that is needed, rounded up to MiB.
func FormatBytesUp(bytes int64) string { return FormatMiB((bytes-1)>>20 + 1) }

// FormatBytesDown writes memory that is there, rounded down to MiB.
func FormatBytesDown(bytes int64) string { return FormatMiB(bytes >> 20) }

func formatCPU(milli int64) string { return strconv.FormatFloat(float64(milli)/1000, 'f', -1, 64) }
