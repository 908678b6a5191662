package daemon

import (
	"context"
	"sync"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/web/page"
)

// Upcoming implements page.Objects.
func (d *Daemon) Upcoming(visit func(ttl.Expiry)) {
	for _, engine := range d.engines() {
		engine.Upcoming(visit)
	}
}

// Deleted implements page.Objects.
func (d *Daemon) Deleted() []ttl.Deleted { return d.history.Recent() }

// Namespaces implements page.Objects. It asks the servers, as plan does, since namespaces are watched only if a rule selects them.
func (d *Daemon) Namespaces(ctx context.Context, selector labels.Selector) (map[page.Namespace]bool, error) {
	var mu sync.Mutex
	var lists errgroup.Group
	selected := map[page.Namespace]bool{}
	for _, m := range d.members.all() {
		if !m.ServesObjects() {
			continue
		}
		lists.Go(func() error {
			_, err := m.Client.List(ctx, kube.Namespaces, kube.Query{LabelSelector: selector.String()}, func(o *kube.Object) error {
				path, served := m.Workspaces.Path(o.Workspace)
				mu.Lock()
				defer mu.Unlock()
				selected[page.Namespace{Cluster: path, Name: o.Name}] = served
				return nil
			})
			return err
		})
	}
	return selected, lists.Wait()
}
