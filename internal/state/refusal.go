package state

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/tidemark/tidemark/internal/kube"
)

// maxRefusalDoubt is how long a server may refuse everything before its refusal of the state is believed.
const maxRefusalDoubt = 30 * time.Second

// confirmRefusals finds out whether a refusal of the state is meant, until ctx ends. An API server that has
// just started refuses everyone until it has read its roles, and that must not end a pause or a halt.
func (c *Control) confirmRefusals(ctx context.Context, query kube.Query) {
	changed := make(chan struct{}, 1)
	defer c.Notify(changed)()
	var since time.Time
	for ctx.Err() == nil {
		switch refusal := c.cache.Stale(); {
		case !apierrors.IsForbidden(refusal) || c.view.Load().withheld != nil:
			since = time.Time{}
		case since.IsZero():
			since = time.Now()
			fallthrough
		default:
			if c.isRefused(ctx, query, time.Since(since) > maxRefusalDoubt) {
				c.withhold(refusal)
			}
		}
		select {
		case <-ctx.Done():
		case <-changed:
		}
	}
}

// isRefused asks again once the server allows discovery, which a role grants to everyone.
func (c *Control) isRefused(ctx context.Context, query kube.Query, overdue bool) bool {
	client := c.store.Client
	if _, err := kube.NewDiscovery(client).Served(ctx, ConfigMaps.APIVersion()); err != nil && !overdue {
		return false
	}
	version, err := client.List(ctx, ConfigMaps, query, func(*kube.Object) error { return nil })
	if err == nil {
		ctx, opened := context.WithCancel(ctx)
		defer opened()
		err = client.Watch(ctx, ConfigMaps, query, version, opened, func(watch.EventType, *kube.Object) {})
	}
	return apierrors.IsForbidden(err)
}

func (c *Control) withhold(refusal error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	v := *c.view.Load()
	v.unknown, v.withheld = nil, refusal
	c.view.Store(&v)
	c.look()
}
