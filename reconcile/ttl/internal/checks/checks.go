// Package checks answers "is this very object safe to delete?" for the TTL rules of one kind. It only reads.
package checks

import (
	"context"
	"unique"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
	"github.com/tidemark/tidemark/reconcile/internal/keep"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/related"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

// Checks is the feature that remembers what the checks need to know of each object.
type Checks struct {
	schedule.Passive
	// Uses is the check of unused objects.
	Uses *related.Uses

	cluster  *cluster.Cluster
	schedule *schedule.Schedule
	// parents are the controllers that would run a finished object again.
	parents map[kube.Key]unique.Handle[kinds.Parent]
	owners  map[kube.Key]keep.Owners
	finder  *keep.Finder
	// The deletions that wait in one namespace share a live read, and reading keeps a backlog to one at a time.
	reads   shared.Runs[readKey, *related.Index]
	reading chan struct{}
}

type readKey struct {
	rule  *policy.Rule
	scope kube.Key
}

func New(c *cluster.Cluster, b *schedule.Schedule, finder *keep.Finder) *Checks {
	return &Checks{
		Uses: related.NewUses(c, b), cluster: c, schedule: b, finder: finder, reading: make(chan struct{}, 1),
		parents: map[kube.Key]unique.Handle[kinds.Parent]{}, owners: map[kube.Key]keep.Owners{},
	}
}

func (c *Checks) Observe(object *kube.Object, _ []policy.Decision, _ policy.Instant) bool {
	c.Forget(object.Key)
	if parent, found := kinds.ParentOf(c.schedule.Resource, object); found {
		c.parents[object.Key] = unique.Make(parent)
	}
	if owners := keep.OwnersOf(object); owners != nil {
		c.owners[object.Key] = owners
	}
	return false
}

func (c *Checks) Forget(key kube.Key) {
	delete(c.parents, key)
	delete(c.owners, key)
}

// Request describes the deletion of an entry, for the Deleter to carry out or to preview. It needs the schedule's
// lock, and its result does not. A rule that asks for no check costs one request.
func (c *Checks) Request(e *schedule.Entry) (deletion.Object, deletion.Request) {
	id, r, by, gate := e.Identity(), e.Rule, e.Origin(), c.schedule.Gate
	object := deletion.Object{
		Resource: c.schedule.Resource, Key: e.Key(), UID: id.UID, ResourceVersion: id.ResourceVersion, Propagation: e.PropagationPolicy(),
	}
	request := deletion.Request{Target: object, DryRun: r.DryRun, Gate: func() *deletion.Hold { return gate(r.Admin(), by) }}
	if parent, found := c.parents[object.Key]; found && r.Preset != nil {
		request.Checks = append(request.Checks, deletion.ParentCheck(c.cluster.Client, parent.Value(), object.Key))
	}
	if r.Unused {
		request.Checks = append(request.Checks, c.Uses.Check(e))
	} else if r.Reads != nil && c.schedule.Controller != nil { // A preview has only just read them.
		request.Checks = append(request.Checks, c.liveRead(object, r, e.Start))
	}
	request.Checks = append(request.Checks, c.finder.Checks(object, c.owners[object.Key], c.schedule.Protected, r.HeldByKeep())...)
	return object, request
}

// liveRead reads a Namespace's activity once more, since no precondition covers it and its watch may lag.
func (c *Checks) liveRead(o deletion.Object, r *policy.Rule, start policy.Instant) deletion.Check {
	reason, scope := "active", related.Scope(o.Key)
	return deletion.Check{Run: func(ctx context.Context) *deletion.Hold {
		x := c.reads.Next(readKey{r.Admin(), scope}, func() *related.Index {
			c.reading <- struct{}{}
			defer func() { <-c.reading }()
			return related.Read(ctx, c.cluster, o.Resource, r.Reads, scope)
		})
		if err := x.Problem(r.Reads); err != nil {
			return deletion.Faultf(reason, "%w", err)
		}
		switch a := x.Activity(r, o.Key, policy.Floor(c.cluster.Now())); {
		case a.Problem != "":
			return deletion.Holdf(reason, "%s", a.Problem)
		case max(a.Created, a.Renewed) > start:
			return deletion.Holdf(reason, "there has just been activity in it")
		}
		return nil
	}}
}
