package step_test

import (
	"fmt"
	"slices"
	"time"

	"stowage.dev/stowage/internal/cloud"
)

const (
	bootTime     = time.Minute
	shutdownTime = 10 * time.Second
)

// fate is what becomes of a new server.
type fate uint8

const (
	joins fate = iota
	errs
	neverJoins
)

// loss is what becomes of a request on its way.
type loss uint8

const (
	nothingLost loss = iota
	requestLost
	replyLost
	forbidden
)

// server has the same name as its node.
type server struct {
	name   string
	fate   fate
	joined bool
	// at is when it has booted, or when it is gone.
	at time.Time
}

// pool is a group in the cloud.
type pool struct {
	cloud.Group
	machine          cloud.MachineType
	servers, leaving []*server
	serial           int

	fate                fate
	quotaFull, keepsAll bool
	// ignoresNames and listsNoServers are what some drivers do.
	ignoresNames, listsNoServers bool
}

func idOf(node string) string { return "id-of-" + node }

func (p *pool) add(servers int, bootsAt time.Time) {
	for range servers {
		p.serial++
		p.servers = append(p.servers, &server{name: fmt.Sprint(p.Name, "-", p.serial), fate: p.fate, at: bootsAt})
	}
	p.Size = len(p.servers)
}

var errNoHost = cloud.Errorf(cloud.OutOfCapacity, "no valid host")

func (s *server) failed(now time.Time) bool { return s.fate == errs && !now.Before(s.at) }

func (p *pool) read(now time.Time) (group cloud.Group, instances []cloud.Instance) {
	group = p.Group
	if len(p.leaving) > 0 {
		group.State = cloud.GroupChanging
	}
	for _, s := range p.servers {
		instance := cloud.Instance{ID: idOf(s.name), Name: s.name}
		if s.failed(now) {
			instance.Failure, group.Failure = errNoHost, errNoHost
		} else if !s.joined {
			group.State = cloud.GroupChanging
		}
		instances = append(instances, instance)
	}
	if group.Failure != nil {
		group.State = cloud.GroupFailed
	}
	if p.listsNoServers {
		instances = nil
	}
	return group, instances
}

// resize keeps the promises of [cloud.Provider], and fails the test for a request that could remove a wrong server.
func (l *lab) resize(request cloud.Resize) error {
	p := l.pool(request.Group)
	switch {
	case l.loses == requestLost || l.cloudDown:
		return cloud.Errorf(cloud.Unavailable, "503")
	case l.loses == forbidden:
		return cloud.Errorf(cloud.Unauthorized, "403")
	case p.Size == request.To:
		return nil
	case p.Size != request.From:
		return cloud.Errorf(cloud.Changed, "resized by another")
	case len(request.Remove) != max(0, request.From-request.To), p.ignoresNames && request.To < request.From, request.To < p.Min, request.To > *p.Max:
		l.Fatalf("%+v is sent for %+v", request, p.Group)
	case p.keepsAll && request.To < request.From:
		return cloud.Errorf(cloud.Failed, "the driver raised")
	case p.quotaFull && request.To > request.From:
		p.Failure = cloud.Errorf(cloud.OutOfCapacity, "quota exceeded")
		return p.Failure
	}
	for _, id := range request.Remove {
		i := slices.IndexFunc(p.servers, func(s *server) bool { return idOf(s.name) == id })
		if i < 0 {
			l.Fatalf("%+v names a server that the group does not have:\n%s", request, l)
		}
		p.servers[i].at = l.now.Add(shutdownTime)
		p.leaving = append(p.leaving, p.servers[i])
		p.servers = slices.Delete(p.servers, i, i+1)
	}
	p.add(max(0, request.To-request.From), l.now.Add(bootTime))
	p.Failure = nil
	l.resizes = append(l.resizes, fmt.Sprintf("%s %d>%d", request.Group, request.From, request.To))
	if l.loses == replyLost {
		return cloud.Errorf(cloud.Unavailable, "504")
	}
	return nil
}

// advanceCloud boots and destroys the servers whose time has come.
func (l *lab) advanceCloud() {
	for _, p := range l.pools {
		for _, s := range p.servers {
			if s.fate == joins && !s.joined && !l.now.Before(s.at) {
				s.joined = true
				l.register(p, s.name)
			}
		}
		p.leaving = slices.DeleteFunc(p.leaving, func(s *server) bool {
			if l.now.Before(s.at) {
				return false
			}
			l.powerOff(s.name)
			return true
		})
	}
}
