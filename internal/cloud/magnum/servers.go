package magnum

import (
	"cmp"
	"context"
	"regexp"
	"slices"
	"strings"

	"stowage.dev/stowage/internal/cloud"
)

type server struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Status string `json:"status"`
	Task   string `json:"OS-EXT-STS:task_state"`
	Fault  struct {
		Message string `json:"message"`
	} `json:"fault"`
}

func (s server) leaving() bool { return s.Task == "deleting" || strings.HasSuffix(s.Status, "DELETED") }

type serverPage struct {
	Servers []server `json:"servers"`
	Links   links    `json:"servers_links"`
}

func (p serverPage) items() []server { return p.Servers }
func (p serverPage) next() string    { return p.Links.next() }

// Cluster API names a server CLUSTER-GROUP and three random words, for its
// MachineDeployment, MachineSet and Machine. Older releases have two, which the
// oldest put after "infra". A random word has no vowel, 0, 1 or 3.
var generatedSuffix = regexp.MustCompile(`^(-infra)?(-[bcdfghjklmnpqrstvwxz2456789]{5}){2,3}$`)

// maxNameStem is the longest CLUSTER-GROUP that Cluster API does not cut short.
const maxNameStem = 63 - len("-bbbbb-ccccc-ddddd")

func namedFor(server, stack, group string) bool {
	suffix, ok := strings.CutPrefix(server, stack+"-"+group)
	return ok && generatedSuffix.MatchString(suffix)
}

// serversByName finds the servers of a group of magnum-cluster-api, which nothing but their names ties to it.
func (p *Provider) serversByName(ctx context.Context, group nodeGroup) ([]cloud.Instance, error) {
	purpose := "list the servers of node group " + group.Name
	stem := p.stack + "-" + group.Name
	if len(stem) > maxNameStem {
		return nil, cloud.Errorf(cloud.Unsupported, "cannot %s: their names are cut short, since the group's has over %d characters", purpose, maxNameStem-len(p.stack)-1)
	}
	// The database evaluates the pattern, in its own dialect, so it only narrows the list.
	servers, err := list[serverPage](ctx, p.client, at(nova, "servers", "detail").with("name", "^"+regexp.QuoteMeta(stem)+"-"), purpose)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(servers, func(a, b server) int { return cmp.Compare(a.Name, b.Name) })

	var instances []cloud.Instance
	for _, server := range servers {
		if server.leaving() || !namedFor(server.Name, p.stack, group.Name) {
			continue
		}
		for _, other := range p.groups {
			if other.Name != group.Name && namedFor(server.Name, p.stack, other.Name) {
				return nil, cloud.Errorf(cloud.Unsupported, "cannot %s: by its name, server %s may also be of group %s", purpose, server.Name, other.Name)
			}
		}
		instance := cloud.Instance{ID: server.ID, Name: server.Name}
		if server.Status == "ERROR" {
			instance.Failure = p.client.failure("server "+server.Name, server.Fault.Message)
		}
		instances = append(instances, instance)
	}
	return instances, nil
}
