package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"stowage.dev/stowage/api/v1alpha1"
	"stowage.dev/stowage/internal/bcs"
	"stowage.dev/stowage/test/golden"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func document(t *testing.T, image string, instances int) *bcs.Deployment {
	t.Helper()
	doc, err := bcs.Decode(fmt.Appendf(nil, `{"kind": "deployment", "metadata": {"name": "Web", "labels": {"tier": "front"}}, "spec": {
		"instance": %d, "strategy": {"rollingupdate": {"rollingOrder": "CreateFirst", "maxSurge": %[1]d}},
		"template": {"spec": {"containers": [{"image": %q}]}}}}`, instances, image))
	must(t, err)
	return doc
}

// event is a call, or what the controller then does.
type event func(*testing.T, *deployment)

// after returns a deployment of two instances of v1, that has been running until these events.
func after(t *testing.T, events ...event) *deployment {
	t.Helper()
	rollout, err := bcs.Translate(document(t, "v1", 2), "Web")
	must(t, err)
	rollout.Generation = 1
	for _, happen := range append([]event{completed}, events...) {
		happen(t, deploymentOf(rollout))
	}
	return deploymentOf(rollout)
}

func called(do change) event {
	return func(t *testing.T, d *deployment) {
		t.Helper()
		must(t, do(d))
		d.Generation++
	}
}

func updated(image string, instances int, now int64) event {
	return func(t *testing.T, d *deployment) {
		t.Helper()
		called(roll(document(t, image, instances), now))(t, d)
	}
}

func resized(t *testing.T, d *deployment) {
	t.Helper()
	doc := document(t, "v1", 2)
	doc.Spec.Template.Spec.Containers[0].Resources.Limits.CPU = "2"
	called(func(d *deployment) error { return new(gateway).resize(t.Context(), d, doc) })(t, d)
}

func scaled(_ *testing.T, d *deployment) {
	d.Spec.Replicas, d.Generation = new(int32(5)), d.Generation+1
}

func seen(_ *testing.T, d *deployment) {
	d.Status.UpdateRevision, d.Status.ObservedGeneration, d.Status.Phase = d.specRevision(), d.Generation, v1alpha1.PhaseUpdating
}

func completed(t *testing.T, d *deployment) {
	seen(t, d)
	d.Status.CurrentRevision, d.Status.Phase, d.Status.Replicas = d.Status.UpdateRevision, v1alpha1.PhaseRunning, d.instances()
}

func blocked(t *testing.T, d *deployment) {
	seen(t, d)
	d.Status.Phase, d.Status.Message = v1alpha1.PhaseBlocked, "no room"
}

func overdue(t *testing.T, d *deployment) {
	seen(t, d)
	d.Status.Phase, d.Status.Progress.DeadlineExceeded = v1alpha1.PhasePaused, true
}

func stepEnded(t *testing.T, d *deployment) {
	seen(t, d)
	d.Spec.Strategy.Manual, d.Status.Steps = true, &v1alpha1.RolloutSteps{Started: 1, CompletedAt: new(metav1.NowMicro())}
	d.Status.Conditions = []metav1.Condition{{Type: v1alpha1.ConditionReady, Status: metav1.ConditionFalse, Reason: v1alpha1.ReasonAwaitingResume}}
}

func TestStatus(t *testing.T) {
	update := updated("v2", 3, 100)
	unseen := func(_ *testing.T, d *deployment) { d.Status = v1alpha1.RolloutStatus{} }
	adopts := func(_ *testing.T, d *deployment) { d.Spec.Adopt = &v1alpha1.Workload{Name: "old"} }
	edited := func(_ *testing.T, d *deployment) {
		d.Spec.Template.Spec.Containers[0].Image, d.Generation = "v9", d.Generation+1
	}
	deleted := func(_ *testing.T, d *deployment) { d.DeletionTimestamp = new(metav1.Now()) }
	for name, c := range map[string]struct {
		events []event
		want   status
	}{
		"just created":                    {[]event{unseen}, statusRunning},
		"being bound":                     {[]event{unseen, adopts}, statusDeploying},
		"just scaled":                     {[]event{scaled}, statusRunning},
		"scaled beyond the cluster":       {[]event{scaled, blocked}, statusRunning},
		"just updated":                    {[]event{update}, statusUpdate},
		"just updated, and blocked until": {[]event{blocked, update}, statusUpdate},
		"updating":                        {[]event{update, seen}, statusUpdate},
		"updated":                         {[]event{update, completed}, statusRunning},
		"just paused":                     {[]event{update, seen, called(pause)}, statusPaused},
		"paused in the last step":         {[]event{update, seen, called(pause), completed}, statusRunning},
		"and updated again":               {[]event{update, seen, called(pause), completed, updated("v3", 1, 101)}, statusUpdate},
		"blocked":                         {[]event{update, blocked}, statusSuspended},
		"blocked and resumed":             {[]event{update, blocked, called(resume)}, statusSuspended},
		"overdue":                         {[]event{update, overdue}, statusSuspended},
		"overdue and just resumed":        {[]event{update, overdue, called(resume)}, statusUpdate},
		"after a manual step":             {[]event{update, stepEnded}, statusPaused},
		"and just resumed":                {[]event{update, stepEnded, called(resume)}, statusUpdate},
		"just cancelled":                  {[]event{update, blocked, called(cancel)}, statusRunning},
		"cancelled and sent again":        {[]event{update, seen, called(cancel), seen, updated("v2", 3, 101)}, statusUpdate},
		"just resized":                    {[]event{resized}, statusResizing},
		"resized":                         {[]event{resized, completed}, statusRunning},
		"not resized for want of room":    {[]event{resized, blocked}, statusRunning},
		"resized and then updated":        {[]event{resized, completed, update}, statusUpdate},
		"resized and then edited":         {[]event{resized, completed, edited, seen}, statusUpdate},
		"not resized and then edited":     {[]event{resized, blocked, edited, seen}, statusUpdate},
		"deleted in mid-update":           {[]event{update, seen, deleted}, statusDeleting},
	} {
		t.Run(name, func(t *testing.T) {
			if got := after(t, c.events...).status(); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestRecords(t *testing.T) {
	type summary struct {
		Image, Backup, Operation, Message string
		Surge                             int
		Application                       application
		Incoming                          *application
	}
	update := updated("v2", 3, 100)
	incoming := func(pods, ready int32) event {
		return func(_ *testing.T, d *deployment) {
			d.Status.Replicas += pods
			d.Status.Revisions = []v1alpha1.RevisionStatus{{Name: d.Status.UpdateRevision, Replicas: pods, ReadyReplicas: ready}}
		}
	}
	first := application{Name: "Web", Instances: 2}
	for name, c := range map[string]struct {
		events []event
		want   summary
	}{
		"running":          {nil, summary{"v1", "", "", "", 2, first, nil}},
		"starting a pod":   {[]event{update, seen, incoming(1, 0)}, summary{"v2", "v1", "START", "", 3, first, &application{"Web-v100", 1, 1}}},
		"removing one":     {[]event{update, seen, incoming(1, 1)}, summary{"v2", "v1", "DELETE", "", 3, first, &application{"Web-v100", 1, 0}}},
		"between steps":    {[]event{update, stepEnded, incoming(1, 1)}, summary{"v2", "v1", "", "", 3, first, &application{"Web-v100", 1, 0}}},
		"blocked":          {[]event{update, blocked}, summary{"v2", "v1", "", "no room", 3, first, &application{Name: "Web-v100"}}},
		"sized by its own": {[]event{scaled, seen, update, completed}, summary{"v2", "v1", "", "", 3, application{"Web-v100", 3, 0}, nil}},
		"cancelled":        {[]event{scaled, seen, update, seen, called(cancel)}, summary{"v1", "", "", "", 3, application{"Web", 5, 0}, nil}},
		"cancelled twice": {
			[]event{update, seen, called(cancel), seen, updated("v3", 4, 101), seen, called(cancel)},
			summary{"v1", "", "", "", 4, first, nil},
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := after(t, c.events...).record("c")
			image := func(doc *bcs.Deployment) string {
				if doc == nil {
					return ""
				}
				return doc.Spec.Template.Spec.Containers[0].Image
			}
			data := r.Data
			got := summary{image(data.Definition), image(data.Backup), data.Operation, data.Message, data.Strategy.RollingUpdate.MaxSurge, data.Application, data.Incoming}
			if diff := cmp.Diff(c.want, got); diff != "" {
				t.Errorf("(-want +got):\n%s", diff)
			}
			if r.Namespace != "defaultGroup" || r.ResourceName != "Web" || data.InRolling != (data.Operation != "") {
				t.Errorf("got %+v", r)
			}
		})
	}
}

func TestACopyOfARolloutIsNoDeployment(t *testing.T) {
	copied := after(t).DeepCopy()
	if copied.Namespace = "elsewhere"; deploymentOf(copied) != nil {
		t.Error("a Rollout passes for a deployment of another namespace")
	}
}

func TestAnUpdateKeepsToABoundSelector(t *testing.T) {
	selecting := func(key, value string) *deployment {
		d := after(t)
		d.Spec.Selector = &metav1.LabelSelector{MatchLabels: map[string]string{key: value}}
		return d
	}
	d := selecting("app", "old")
	if must(t, roll(document(t, "v2", 1), 100)(d)); d.Spec.Template.Labels["app"] != "old" {
		t.Errorf("the new pods have the labels %v", d.Spec.Template.Labels)
	}
	if err := roll(document(t, "v2", 1), 100)(selecting("tier", "back")); err == nil || !strings.Contains(err.Error(), "matching tier=back") {
		t.Errorf("labels that contradict the selector give %v", err)
	}
}

func TestALoginStaysNotedAfterAnUpdateWithoutOne(t *testing.T) {
	doc := document(t, "v2", 2)
	private := &doc.Spec.Template.Spec.Containers[0]
	private.ImagePullUser, private.ImagePullPasswd = "me", "word"
	noted := func(events ...event) bool {
		return metav1.HasAnnotation(after(t, events...).ObjectMeta, v1alpha1.AnnotationOwnsPullSecrets)
	}
	if noted(updated("v2", 2, 10)) {
		t.Error("a deployment without a login is said to own Secrets")
	}
	if !noted(called(roll(doc, 10)), completed, updated("v3", 2, 20)) {
		t.Error("a cancel would return to a login that is not noted")
	}
}

func TestAnUpgradedGatewayCanStillCancel(t *testing.T) {
	const path = "v0.1/annotations/bcs-last-update.json"
	rollout := after(t).Rollout
	rollout.Annotations["bcs.stowage.dev/previous-document"] = rollout.Annotations[bcs.AnnotationDocument]
	rollout.Annotations["bcs.stowage.dev/last-update"] = string(golden.JSON(t, path))
	d := deploymentOf(rollout)
	if d.previous == nil {
		t.Error("the previous document is lost")
	}
	golden.WantWhole(t, path, d.last)
}
