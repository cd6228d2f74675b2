package openstack

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Status is Magnum's, of a cluster or a group.
type Status string

// The common statuses.
const (
	CreateInProgress Status = "CREATE_IN_PROGRESS"
	CreateComplete   Status = "CREATE_COMPLETE"
	CreateFailed     Status = "CREATE_FAILED"
	UpdateInProgress Status = "UPDATE_IN_PROGRESS"
	UpdateComplete   Status = "UPDATE_COMPLETE"
	UpdateFailed     Status = "UPDATE_FAILED"
	DeleteInProgress Status = "DELETE_IN_PROGRESS"

	deleteComplete Status = "DELETE_COMPLETE"
)

const (
	inProgress = "_IN_PROGRESS"
	complete   = "_COMPLETE"
	failed     = "_FAILED"
)

func (s Status) is(stage string) bool { return strings.HasSuffix(string(s), stage) }

// at returns another stage of the same operation.
func (s Status) at(stage string) Status {
	operation, _, _ := strings.Cut(string(s), "_")
	return Status(operation + stage)
}

// frozen reports whether the conductor drops a change. The API has said 202 by then.
func (s Status) frozen() bool {
	return s != UpdateInProgress && s != UpdateFailed && (!s.is(complete) || s == deleteComplete)
}

// task is a message from Magnum's API to its conductor. It has one of Resize, Create, Limits and Delete.
type task struct {
	Due     time.Time `json:"due"`
	GroupID string    `json:"groupID"`

	Resize *Resize `json:"resize,omitempty"`
	Create *group  `json:"create,omitempty"`
	Limits *limits `json:"limits,omitempty"`
	Delete bool    `json:"delete,omitempty"`

	// SizeBefore is set once a resize is stored, while the driver is at work on it.
	SizeBefore *int `json:"sizeBefore,omitempty"`
}

func (s *state) enqueue(t *task, now time.Time) {
	t.Due = now.Add(s.Settings.ConductorDelay.Duration)
	s.Queue = append(s.Queue, t)
}

// advance does all that is due, and reports whether there was anything.
func (s *state) advance(now time.Time) (changed bool) {
	if s.Settings.HoldConductor {
		return false
	}
	for len(s.Queue) > 0 && !now.Before(s.Queue[0].Due) {
		if done := s.conduct(s.Queue[0], now); done {
			s.Queue = s.Queue[1:]
		}
		changed = true
	}
	return s.poll(now) || changed
}

func (s *state) conduct(t *task, now time.Time) (done bool) {
	g := s.group(t.GroupID)
	switch {
	case t.Create != nil:
		s.create(t.Create, now)
	case g == nil || g.Status == DeleteInProgress:
	case t.SizeBefore != nil:
		s.drive(g, t.Resize.Remove, *t.SizeBefore, now)
	case t.Resize != nil && !s.clusterStatus().frozen():
		// The count is stored before the driver is asked, and shows even if it is to be taken back.
		t.SizeBefore, t.Due = new(g.Size), now.Add(s.Settings.DriverDelay.Duration)
		g.Size = t.Resize.Count
		g.enter(UpdateInProgress, t.Due)
		return false
	case t.Limits != nil && !g.Status.frozen():
		g.limits = *t.Limits
		s.begin(g, UpdateInProgress, now)
	case t.Delete:
		s.remove(g, func(*machine) bool { return true }, now)
		s.begin(g, DeleteInProgress, now)
	}
	return true
}

// begin leaves the group's last reason in place, as Magnum does.
func (s *state) begin(g *group, status Status, now time.Time) {
	g.enter(status, now)
	s.enter(UpdateInProgress, now)
	s.Reason = ""
}

func (s *state) create(g *group, now time.Time) {
	if s.group(g.Name) != nil {
		return
	}
	s.begin(s.store(g, CreateInProgress, now), CreateInProgress, now)
	s.drive(g, nil, g.Size, now)
}

// drive hands a group to the driver, and puts its size back if that raises.
func (s *state) drive(g *group, remove []string, sizeBefore int, now time.Time) {
	err := s.objection(g)
	if err == nil {
		err = s.scale(g, remove, now)
	}
	if err != nil {
		g.Size = sizeBefore
		g.fail(g.Status.at(failed), err.Error(), now)
		s.fail(UpdateFailed, err.Error(), now)
		return
	}
	s.begin(g, g.Status.at(inProgress), now)
}

// objection is what any driver would raise before it touches a server.
func (s *state) objection(g *group) error {
	_, known := s.flavor(g.Flavor)
	switch {
	case !known:
		return fmt.Errorf("unable to find flavor %s", g.Flavor)
	case g.Faults.Raise != "":
		return errors.New(g.Faults.Raise)
	case g.Faults.QuotaFull && g.Size > len(g.Machines), g.Size > mostServers:
		return errors.New(quotaMessage) //nolint:staticcheck // Nova's own words
	}
	return nil
}

// poll is the conductor's periodic look at what the driver has achieved.
func (s *state) poll(now time.Time) (changed bool) {
	for _, g := range s.Groups {
		if !g.Status.is(inProgress) || now.Before(s.nextPoll(g)) {
			continue
		}
		// Cluster API waits for ever on a server that fails; Heat gives up, and keeps the count.
		broken := slices.IndexFunc(g.Machines, func(m *machine) bool { return m.failure(now) != "" })
		switch {
		case broken >= 0 && s.Settings.Driver == Heat:
			reason := fmt.Sprintf("resources.%s: resources[%s]: %s", minionsResource, g.Machines[broken].index(), g.Machines[broken].failure(now))
			g.fail(g.Status.at(failed), reason, now)
			s.fail(UpdateFailed, reason, now)
		case slices.ContainsFunc(g.Machines, func(m *machine) bool { return !m.isNode(now) }):
			continue
		default:
			g.enter(g.Status.at(complete), now)
		}
		changed = true
	}
	s.Groups = slices.DeleteFunc(s.Groups, func(g *group) bool { return g.Status == deleteComplete })
	if s.Status == UpdateInProgress && !slices.ContainsFunc(s.Groups, func(g *group) bool { return g.Status.is(inProgress) }) {
		s.enter(UpdateComplete, now)
		changed = true
	}
	return changed
}

func (s *state) nextPoll(g *group) time.Time { return g.Updated.Add(s.Settings.SettleTime.Duration) }
