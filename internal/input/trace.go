package input

import (
	"io"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

var openbTrace = layout{
	required: slices.Concat(openbPods.required, []string{"creation_time", "deletion_time"}),
	optional: openbPods.optional, maxRows: maxPods,
}

// TimedPod is a pod of a trace.
type TimedPod struct {
	*corev1.Pod
	Created, Deleted time.Time
}

// ReadTrace reads an openb CSV with its timestamps. The pods are in file order.
func ReadTrace(path string, stdin io.Reader) ([]TimedPod, Notes, error) {
	r := &traceReader{workload: Workload{Notes: Notes{}}, start: maxSeconds}
	files, err := readFiles([]string{path}, stdin, r.workload.Notes)
	if err != nil {
		return nil, nil, err
	}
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
	workload   Workload
	pods       []TimedPod
	start, end int64
}

const secondsPerYear = 365 * 24 * 60 * 60

func (r *traceReader) addRow(row *row) error {
	created, deleted := row.amount("creation_time", maxSeconds), row.optionalAmount("deletion_time", maxSeconds)
	ends := row.text("deletion_time") != ""
	r.start, r.end = min(r.start, created), max(r.end, created, deleted)
	if ends && deleted < created {
		row.failf("deletion_time %d is before creation_time %d; leave it empty for a pod that is never deleted", deleted, created)
	} else if r.end-r.start > maxTraceYears*secondsPerYear {
		row.failf("the times run from %d to %d, over more than %d years; give them all in seconds from one start", r.start, r.end, maxTraceYears)
	}
	pod, err := podOfRow(row, r.workload.Notes)
	if err != nil {
		return err
	}
	timed := TimedPod{Pod: pod, Created: time.Unix(created, 0)}
	if ends {
		timed.Deleted = time.Unix(deleted, 0)
	} else {
		r.workload.Notes.add(row.Position, "a pod without a deletion_time runs to the trace's last timestamp")
	}
	r.pods = append(r.pods, timed)
	return r.workload.addPod(row.Position, pod)
}
