package magnum

import (
	"context"
	"time"

	"stowage.dev/stowage/internal/cloud"
)

// Magnum's 202 means only that a resize is queued. The conductor then stores the
// size, calls the driver, and last marks the cluster UPDATE_IN_PROGRESS. If the
// driver raises, it puts the size back and marks both UPDATE_FAILED.

// observation is a group and its cluster at one time.
type observation struct {
	group   nodeGroup
	cluster cluster
}

// untilDistinct is how long to wait so that a new failure will differ from the
// one on record, if only by its time, which is in whole seconds.
func (o observation) untilDistinct() time.Duration {
	failedAt, err := time.Parse(time.RFC3339, o.group.UpdatedAt)
	if err != nil || !o.group.Status.failed() {
		return 0
	}
	return min(max(time.Until(failedAt.Add(time.Second)), 0), time.Second)
}

// progress is how far a resize is seen to have come.
type progress uint8

const (
	// queued has left no trace.
	queued progress = iota
	// withDriver is stored, and can still be rolled back.
	withDriver
	// stored may or may not have passed the driver: the cluster was marked already.
	stored
	accepted
	rolledBack
	// overtaken is a size that someone else has asked for.
	overtaken
)

// judge compares what is seen now with what was seen before the request.
func judge(before, now observation, to int, last progress) progress {
	group := now.group
	switch {
	case group.Size == to && group.Status != updateInProgress:
		return accepted // A failure that leaves the size is a later one, for Refresh to report.
	case group.Size == to && before.cluster.Status == updateInProgress:
		return stored
	case group.Size == to && now.cluster.Status == updateInProgress:
		return accepted
	case group.Size == to:
		return withDriver
	case group.Size != before.group.Size:
		return overtaken
	case !group.Status.failed() && last != queued:
		return overtaken
	case !group.Status.failed(), last == queued && group == before.group:
		return queued
	case last == queued && before.group.Status == updateInProgress && now.cluster.Reason != group.Reason:
		// The earlier change has failed, and ours is still to come. A rollback gives both the same reason.
		return queued
	}
	return rolledBack
}

// driverGrace is how long to look out for a rollback when nothing will show that the driver has returned.
const driverGrace = 300 * time.Millisecond

// confirm polls until a resize has an outcome, or the time is up.
func (p *Provider) confirm(ctx context.Context, request cloud.Resize, before observation) error {
	ctx, cancel := context.WithTimeout(ctx, p.confirmWithin)
	defer cancel()
	var (
		reached  progress
		storedAt time.Time
		frozen   string
		doubt    = "the new size has not shown"
	)
	for pause := 10 * time.Millisecond; sleep(ctx, pause); pause = min(pause*3/2, time.Second) {
		now, err := p.observe(ctx, before.group)
		if err != nil {
			if ctx.Err() == nil {
				doubt = err.Error()
			}
			continue
		}
		frozen = now.cluster.frozen()
		switch reached = judge(before, now, request.To, reached); reached {
		case accepted:
			return nil
		case rolledBack:
			return p.client.failure("the resize of node group "+request.Group, now.group.Reason)
		case overtaken:
			return cloud.Errorf(cloud.Unconfirmed, "node group %s has size %d, not %d: something else has resized it too", request.Group, now.group.Size, request.To)
		case stored:
			if storedAt.IsZero() {
				storedAt = time.Now()
			} else if time.Since(storedAt) >= driverGrace {
				return nil
			}
		case queued, withDriver:
		}
	}
	switch {
	case reached != queued:
		return nil
	case frozen != "":
		return refuse(request, "%s", frozen)
	}
	return cloud.Errorf(cloud.Unconfirmed, "Magnum accepted the resize of node group %s from %d to %d, but %s; if that lasts, check that its conductor is running", request.Group, request.From, request.To, doubt)
}
