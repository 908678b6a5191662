package daemon

import (
	"context"
	"sync"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/health"
	"github.com/tidemark/tidemark/internal/state"
)

// member is a cluster of the fleet, with what the areas need to work on it.
type member struct {
	*cluster.Cluster
	health  *health.Board
	control *state.Control
	configs *latest[*config.Config]
	// initial is the config that was in force when it joined.
	initial *config.Config
}

// join adds a cluster to the members, until leave is called.
func (d *Daemon) join(c *cluster.Cluster) (_ *member, leave func()) {
	c.Executor.Paused = d.control.Paused
	m := &member{Cluster: c, control: d.control, health: health.NewBoard(c.Log), configs: &d.configs.latest, initial: d.configs.current()}
	return m, d.members.add(m)
}

// serve does all the work on a cluster, and returns when ctx has ended and nothing of it is left.
func (d *Daemon) serve(ctx context.Context, c *cluster.Cluster) {
	m, leave := d.join(c)
	defer leave()
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(func() { c.Run(ctx) })
	wg.Go(func() { d.quotas.serve(ctx, m) })
	wg.Go(func() { d.election.inTerms(ctx, true, func(ctx context.Context) { d.ttl.lead(ctx, m) }) })
	d.election.whileLeading(ctx, func(ctx context.Context) {
		each(d.areas, func(a area) { a.lead(ctx, m) })
	})
}
