package audit

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"
	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
)

// Tally counts the occasions that the checks had to fail.
type Tally struct {
	Changes int
	// CardGrants and CoreGrants count the pods that were bound with either.
	CardGrants, CoreGrants int
	// GrantsBesideFailures were made while a card had been failed for so long that the scheduler must know.
	GrantsBesideFailures int
	// QuotaGrants were checked against a quota, and QuotaRefusals are pods that waited for one.
	QuotaGrants, QuotaRefusals int
	// LateGrants passed a quota that had just been lowered, by LatestGrant at most.
	LateGrants  int
	LatestGrant time.Duration
	// Removals are ready pods that a Rollout removed, and TightRemovals those of them that left nothing of its budget.
	Removals, TightRemovals, UpdatesFinished int
	Preemptions, Evictions                   int
	NodesBought, NodesRemoved                int
	// Takeovers is by the name of the Lease.
	Takeovers map[string]int
}

// History follows a cluster from its first write, and judges each write in the state that it was made in.
type History struct {
	mu         sync.Mutex
	revision   int64
	clock      clock
	tally      Tally
	violations []error

	// These are by key, without the resource.
	pods     map[string]*podRecord
	nodes    map[string]*nodeRecord
	quotas   map[string]*quotaRecord
	rollouts map[string]*rolloutRecord
	groups   map[string]*nodeGroup
	profiles map[string]*cpuProfile
	leaders  map[string]string
	// cards outlast their inventories, since pods do.
	cards map[cardID]card
	// failedSince has the cards that are not healthy.
	failedSince map[cardID]time.Duration
	// lost are the nodes that go as a fault, and stillborn the servers that were given up before they joined.
	lost      map[types.UID]bool
	stillborn map[string]bool
	hasGrown  bool
}

// NewHistory returns that of an empty cluster.
func NewHistory() *History {
	return &History{
		tally: Tally{Takeovers: map[string]int{}},
		pods:  map[string]*podRecord{}, nodes: map[string]*nodeRecord{}, quotas: map[string]*quotaRecord{}, rollouts: map[string]*rolloutRecord{},
		groups: map[string]*nodeGroup{}, profiles: map[string]*cpuProfile{}, leaders: map[string]string{},
		cards: map[cardID]card{}, failedSince: map[cardID]time.Duration{}, lost: map[types.UID]bool{}, stillborn: map[string]bool{},
	}
}

// Follow reads etcd's own log until ctx ends, or a write breaks a rule. The API server's
// watches would give no order between resources, and lose what happens as it restarts.
func (h *History) Follow(ctx context.Context, etcd clientv3.Watcher) error {
	for batch := range etcd.Watch(ctx, "/registry/", clientv3.WithPrefix(), clientv3.WithRev(1)) {
		if err := batch.Err(); err != nil {
			return fmt.Errorf("the audit has lost its place: %w", err)
		}
		for _, event := range batch.Events {
			if err := h.apply(event.Kv.ModRevision, string(event.Kv.Key), event.Kv.Value); err != nil {
				return err
			}
		}
	}
	return errors.Join(errors.New("the audit has stopped"), ctx.Err())
}

// Progress returns the last revision that has been judged, and the counts up to it.
func (h *History) Progress() (revision int64, tally Tally) {
	h.mu.Lock()
	defer h.mu.Unlock()
	tally = h.tally
	tally.Takeovers = maps.Clone(tally.Takeovers)
	return h.revision, tally
}

// apply takes an empty value for a deletion.
func (h *History) apply(revision int64, key string, value []byte) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.revision, h.violations = revision, nil
	h.tally.Changes++

	var err error
	switch resource, name, _ := strings.Cut(strings.TrimPrefix(strings.TrimPrefix(key, "/registry/"), "stowage.dev/"), "/"); resource {
	case "pods":
		err = decode(name, value, h.podChanged)
	case "minions":
		err = decode(name, value, h.nodeChanged)
	case "leases":
		err = decode(name, value, h.leaseChanged)
	case "nodeinventories":
		err = decode(name, value, h.inventoryChanged)
	case "gpuquotas":
		err = decode(name, value, h.quotaChanged)
	case "rollouts":
		err = decode(name, value, h.rolloutChanged)
	case "nodegroups":
		err = decode(name, value, h.groupChanged)
	case "cpuprofiles":
		err = decode(name, value, h.profileChanged)
	}
	if err := errors.Join(append(h.violations, err)...); err != nil {
		return fmt.Errorf("revision %d, of %s: %w", revision, key, err)
	}
	return nil
}

// decode passes on nil for an object that has been deleted.
func decode[T any](name string, value []byte, changed func(name string, now *T)) (err error) {
	if len(value) == 0 {
		changed(name, nil)
		return nil
	}
	now := new(T)
	if builtIn, ok := any(now).(runtime.Object); ok {
		err = runtime.DecodeInto(scheme.Codecs.UniversalDeserializer(), value, builtIn)
	} else {
		err = json.Unmarshal(value, now)
	}
	if err == nil {
		changed(name, now)
	}
	return err
}

func (h *History) violated(format string, args ...any) {
	h.violations = append(h.violations, fmt.Errorf(format, args...))
}

func (h *History) inventoryChanged(node string, now *inventory) {
	if now == nil {
		return
	}
	for _, c := range now.Status.GPUs {
		id := cardID{node, c.UUID}
		h.cards[id] = c
		if _, failed := h.failedSince[id]; c.Healthy {
			delete(h.failedSince, id)
		} else if !failed {
			h.failedSince[id] = h.clock.now
		}
	}
}

func (h *History) leaseChanged(_ string, now *coordinationv1.Lease) {
	if now == nil || now.Spec.RenewTime == nil {
		return
	}
	h.clock.see(now.Spec.RenewTime.Time)
	if holder := ptr.Deref(now.Spec.HolderIdentity, ""); holder != "" && strings.HasPrefix(now.Name, "stowage-") {
		if last, had := h.leaders[now.Name]; had && last != holder {
			h.tally.Takeovers[now.Name]++
		}
		h.leaders[now.Name] = holder
	}
}
