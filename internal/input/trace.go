package input

import (
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var openbTrace = layout{required: slices.Concat(openbPods.required, []string{"creation_time", "deletion_time"}), optional: openbPods.optional}

// maxSeconds leaves room for Unix times, but not for milliseconds taken for seconds.
const maxSeconds = 1 << 32

// TimedPod is a pod of a trace.
type TimedPod struct {
	*corev1.Pod
	Created, Deleted time.Time
}

// ReadTrace reads an openb CSV with its timestamps. The pods are in file order.
func ReadTrace(path string, stdin io.Reader) ([]TimedPod, Notes, error) {
	files, err := readFiles(path, stdin)
	if err != nil {
		return nil, nil, err
	}
	r := &traceReader{workload: Workload{Notes: Notes{}}}
	for _, f := range files {
		if !openbTrace.isTable(f) {
			return nil, nil, f.at(1).errorf("found no timestamps; a replay takes a CSV with the columns %s", strings.Join(openbTrace.required, ","))
		}
		if err := openbTrace.eachRow(f, r.addRow); err != nil {
			return nil, nil, err
		}
	}
	if len(r.pods) == 0 {
		return nil, nil, files[0].at(1).errorf("found no pods; give a row for each below the header")
	}
	for i := range r.pods {
		if r.pods[i].Deleted.IsZero() {
			r.pods[i].Deleted = time.Unix(r.end, 0)
		}
	}
	return r.pods, r.workload.Notes, nil
}

type traceReader struct {
	workload Workload
	pods     []TimedPod
	end      int64
}

func (r *traceReader) addRow(row *row) error {
	created, deleted := row.amount("creation_time", maxSeconds), row.optionalAmount("deletion_time", maxSeconds)
	ends := row.text("deletion_time") != ""
	if ends && deleted < created {
		row.failf("deletion_time %d is before creation_time %d; leave it empty for a pod that is never deleted", deleted, created)
	}
	if err := r.workload.addRow(row); err != nil {
		return err
	}
	pod := TimedPod{Pod: r.workload.Pods[len(r.pods)], Created: time.Unix(created, 0)}
	if ends {
		pod.Deleted = time.Unix(deleted, 0)
	} else {
		r.workload.Notes.add(row.Position, "a pod without a deletion_time runs to the trace's last timestamp")
	}
	r.pods, r.end = append(r.pods, pod), max(r.end, created, deleted)
	return nil
}
