package input_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"stowage.dev/stowage/internal/input"
)

func TestManifestsToApplyCountEachWorkloadOnce(t *testing.T) {
	const spec = "spec: {containers: [{name: app}]}"
	workload := func(version, kind, metadata, fields string) string {
		return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {%s}, spec: {%s template: {%s}}}\n", version, kind, metadata, fields, spec)
	}
	web := workload("apps/v1", "Deployment", "name: web", "replicas: 3,")
	for name, c := range map[string]struct{ text, want string }{
		"a manifest's own namespace wins": {
			web + workload("apps/v1", "Deployment", "name: web, namespace: other", ""), "Deployment team/web x3 from web-0; Deployment other/web from web-0",
		},
		"an export's pod is its Deployment's": {
			web + "---\n{apiVersion: v1, kind: Pod, metadata: {name: p, labels: {pod-template-hash: abc}, ownerReferences: [{kind: ReplicaSet, name: web-abc, controller: true}]}, " + spec + "}",
			"Deployment team/web x3 from web-0",
		},
		"an adopted workload gives its Rollout what that leaves out": {
			web + "---\n{apiVersion: stowage.dev/v1alpha1, kind: Rollout, metadata: {name: new}, spec: {adopt: {name: web}}}", "Rollout team/new x3 from new-0",
		},
		"a StatefulSet starts at its ordinal": {workload("apps/v1", "StatefulSet", "name: db", "ordinals: {start: 5},"), "StatefulSet team/db from db-5"},
		"a suspended Job is skipped": {
			workload("batch/v1", "Job", "name: job", "suspend: true,"),
			"standard input:1: found no Pod, Rollout, Deployment, ReplicaSet, StatefulSet, DaemonSet or Job that would run\n\tstandard input:2: skipped a Job that is suspended or has finished",
		},
		"replicas are bounded in all": {
			web + workload("apps/v1", "Deployment", "name: more", "replicas: 150000,"),
			"standard input:4: replicas is 150000; it cannot be negative, and there can be 150000 pods in all",
		},
		"a table is for another command": {
			"name,cpu_milli,memory_mib,num_gpu,gpu_milli\np,1,1,0,0\n", "standard input:1: this is a table, and not a manifest; `stowage simulate` reads a table of pods",
		},
	} {
		t.Run(name, func(t *testing.T) {
			manifests, err := input.ReadManifests([]string{input.Stdin}, strings.NewReader(c.text), "team")
			var got []string
			if fault, ok := errors.AsType[*input.Error](err); ok {
				got, manifests = []string{fault.Error()}, &input.Manifests{}
			} else if err != nil {
				t.Fatal(err)
			}
			for _, w := range manifests.Workloads {
				text := w.String()
				if w.Replicas != nil {
					text += fmt.Sprint(" x", *w.Replicas)
				}
				if got = append(got, text+" from "+w.PodName(0)); w.Pod == nil {
					t.Errorf("%s has no pod", w)
				}
			}
			if diff := cmp.Diff(c.want, strings.Join(got, "; ")); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
		})
	}
}
