package magnum

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"stowage.dev/stowage/internal/cloud"
)

type stack struct {
	ID      string `json:"id"`
	Name    string `json:"stack_name"`
	Outputs []struct {
		Key   string          `json:"output_key"`
		Value json.RawMessage `json:"output_value"`
	} `json:"outputs"`
}

// servers maps a member's index to its server's UUID, or to a placeholder while it has none.
func (s stack) servers() (byIndex map[string]string) {
	for _, output := range s.Outputs {
		if output.Key == "refs_map" {
			_ = json.Unmarshal(output.Value, &byIndex) // What is unreadable is missing, which the caller checks.
		}
	}
	return byIndex
}

type stackResource struct {
	Name   string `json:"resource_name"`
	Stack  string `json:"physical_resource_id"`
	Status status `json:"resource_status"`
	Reason string `json:"resource_status_reason"`
}

// stackMembers goes from a group's stack to its resource kube_minions, which
// is a nested stack with one resource for each member, named by its index.
func (p *Provider) stackMembers(ctx context.Context, group nodeGroup) ([]cloud.Instance, error) {
	purpose := "list the servers of node group " + group.Name
	// Resolving the outer stack's outputs would visit every server.
	outer, err := get[struct{ Stack stack }](ctx, p.client, at(heat, "stacks", group.Stack).with("resolve_outputs", "false"), purpose)
	if err != nil {
		return nil, err
	}
	minions, err := get[struct{ Resource stackResource }](ctx, p.client, at(heat, "stacks", outer.Stack.Name, outer.Stack.ID, "resources", "kube_minions"), purpose)
	if err != nil || minions.Resource.Stack == "" {
		return nil, err
	}
	inner, err := get[struct{ Stack stack }](ctx, p.client, at(heat, "stacks", minions.Resource.Stack), purpose)
	if err != nil {
		return nil, err
	}
	members, err := get[struct{ Resources []stackResource }](ctx, p.client, at(heat, "stacks", inner.Stack.Name, inner.Stack.ID, "resources"), purpose)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(members.Resources, func(a, b stackResource) int {
		return cmp.Or(cmp.Compare(len(a.Name), len(b.Name)), cmp.Compare(a.Name, b.Name))
	})

	var instances []cloud.Instance
	servers := inner.Stack.servers()
	for _, member := range members.Resources {
		if member.Status.deleting() {
			continue
		}
		instance := cloud.Instance{ID: servers[member.Name], Name: outer.Stack.Name + "-node-" + member.Name}
		hasServer := uuidPattern.MatchString(instance.ID)
		if !hasServer {
			// Listed by its index, a running server would match no node, and look stillborn.
			if member.Status.complete() && member.Status != "INIT_COMPLETE" {
				return nil, cloud.Errorf(cloud.Unavailable, "cannot %s: Heat does not yet say which server member %s is", purpose, p.client.quote(member.Name))
			}
			instance.ID = member.Name
		}
		// A server whose update has failed may well be running.
		if member.Status.failed() && (member.Status.creating() || !hasServer) {
			instance.Failure = p.client.failure("server "+instance.Name, member.Reason)
		}
		instances = append(instances, instance)
	}
	return instances, nil
}
