package magnum

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"stowage.dev/stowage/internal/cloud"
)

// status is an action and its outcome, such as UPDATE_FAILED. Clusters, groups and Heat's resources have one.
type status string

const (
	updateInProgress status = "UPDATE_IN_PROGRESS"
	updateFailed     status = "UPDATE_FAILED"
)

func (s status) complete() bool { return strings.HasSuffix(string(s), "_COMPLETE") }
func (s status) failed() bool   { return strings.HasSuffix(string(s), "_FAILED") }
func (s status) creating() bool { return strings.HasPrefix(string(s), "CREATE_") && !s.complete() }
func (s status) deleting() bool { return strings.HasPrefix(string(s), "DELETE_") }

// cluster is Magnum's record of one.
type cluster struct {
	UUID   string `json:"uuid"`
	Stack  string `json:"stack_id"`
	Status status `json:"status"`
	Reason string `json:"status_reason"`
	Labels struct {
		AutoScaling json.RawMessage `json:"auto_scaling_enabled"`
	} `json:"labels"`
}

// frozen follows the conductor, which drops a resize in any other status, after the API has accepted it.
func (c cluster) frozen() string {
	if c.Status == updateInProgress || c.Status == updateFailed || c.Status.complete() && !c.Status.deleting() {
		return ""
	}
	return fmt.Sprintf("the cluster is %s, and Magnum ignores a resize in that status", quote(string(c.Status), nil))
}

func (c cluster) rival() string {
	if enabled, _ := parseBool(strings.Trim(string(c.Labels.AutoScaling), `"`)); enabled {
		return "the cluster has the Magnum label auto_scaling_enabled=true, with which Magnum runs an autoscaler of its own"
	}
	return ""
}

// nodeGroup is Magnum's record of one.
type nodeGroup struct {
	UUID   string `json:"uuid"`
	Name   string `json:"name"`
	Role   string `json:"role"`
	Flavor string `json:"flavor_id"`
	Stack  string `json:"stack_id"`
	Size   int    `json:"node_count"`
	Min    int    `json:"min_node_count"`
	// Max is 0 for no limit, whether Magnum says 0 or null.
	Max    int    `json:"max_node_count"`
	Status status `json:"status"`
	// Reason outlives the failure that it is about.
	Reason    string `json:"status_reason"`
	UpdatedAt string `json:"updated_at"`
}

func (g nodeGroup) state() cloud.GroupState {
	switch {
	case g.Status.creating(), g.Status.deleting():
		return cloud.GroupUnusable
	case g.Status.failed():
		return cloud.GroupFailed
	case g.Status.complete():
		return cloud.GroupSettled
	}
	return cloud.GroupChanging
}

type nodeGroupPage struct {
	Groups []nodeGroup `json:"nodegroups"`
	Next   string      `json:"next"`
}

func (p nodeGroupPage) items() []nodeGroup { return p.Groups }
func (p nodeGroupPage) next() string       { return p.Next }

// Refresh implements [cloud.Provider].
func (p *Provider) Refresh(ctx context.Context) (*cloud.Cluster, error) {
	record, err := p.readCluster(ctx)
	if err != nil {
		return nil, err
	}
	p.cluster = record.UUID
	groups, err := p.readWorkers(ctx)
	if err != nil {
		return nil, err
	}
	p.groups, p.stack = groups, record.Stack

	view := &cloud.Cluster{Frozen: record.frozen(), Rival: record.rival()}
	for _, group := range groups {
		view.Groups = append(view.Groups, p.describe(group))
	}
	return view, nil
}

func (p *Provider) describe(g nodeGroup) cloud.Group {
	group := cloud.Group{ID: g.UUID, Name: g.Name, Role: g.Role, Size: g.Size, Min: g.Min, MachineType: g.Flavor, State: g.state()}
	group.NodeLabels = p.driver().nodeLabels(g)
	if g.Max > 0 {
		group.Max = &g.Max
	}
	if !p.client.allowsZero() {
		group.Min = max(group.Min, 1)
	}
	if group.State == cloud.GroupFailed {
		group.Failure = p.client.failure("the last change of node group "+g.Name, g.Reason)
	}
	return group
}

func (p *Provider) readCluster(ctx context.Context) (cluster, error) {
	purpose := "read cluster " + p.cluster
	record, err := get[cluster](ctx, p.client, at(magnum, "clusters", p.cluster), purpose)
	if err == nil && record.UUID == "" {
		err = cloud.Errorf(cloud.Unavailable, "cannot %s: Magnum's answer is not a cluster", purpose)
	}
	return record, err
}

// readGroup goes by UUID, since Magnum takes a name of digits for a row's id.
func (p *Provider) readGroup(ctx context.Context, known nodeGroup) (nodeGroup, error) {
	purpose := "read node group " + known.Name
	group, err := get[nodeGroup](ctx, p.client, at(magnum, "clusters", p.cluster, "nodegroups", known.UUID), purpose)
	if err == nil && (group.UUID == "" || group.UUID != known.UUID) {
		err = cloud.Errorf(cloud.Unavailable, "cannot %s: Magnum's answer is not that group", purpose)
	}
	return group, err
}

// readWorkers reads each group by itself, since the list shows no limits whatever is stored.
func (p *Provider) readWorkers(ctx context.Context) ([]nodeGroup, error) {
	groups, err := list[nodeGroupPage](ctx, p.client, at(magnum, "clusters", p.cluster, "nodegroups"), "list the node groups")
	if err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(groups, func(g nodeGroup) bool { return g.Role == "master" })

	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(maxInFlight)
	for i := range groups {
		readers.Go(func() (err error) {
			if groups[i], err = p.readGroup(ctx, groups[i]); cloud.KindOf(err) == cloud.NotFound {
				return nil // It has been deleted since the list was made.
			}
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	groups = slices.DeleteFunc(groups, func(g nodeGroup) bool { return g.UUID == "" })
	slices.SortFunc(groups, func(a, b nodeGroup) int { return cmp.Compare(a.Name, b.Name) })
	return groups, nil
}

// group refreshes only for a name that the last Refresh did not find.
func (p *Provider) group(ctx context.Context, name string) (nodeGroup, error) {
	named := func(g nodeGroup) bool { return g.Name == name }
	if !slices.ContainsFunc(p.groups, named) {
		if _, err := p.Refresh(ctx); err != nil {
			return nodeGroup{}, err
		}
	}
	if i := slices.IndexFunc(p.groups, named); i >= 0 {
		return p.groups[i], nil
	}
	return nodeGroup{}, cloud.Errorf(cloud.NotFound, "the cluster has no group of workers named %q", name)
}
