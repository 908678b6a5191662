// Package replica holds what every replica knows of one cluster's quotas: their specs, their ledgers,
// and the clusters that serve what they count.
package replica

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
)

type Options struct {
	// Namespace holds the ledgers of global quotas.
	Namespace string
	// ReservationTTL is the time within which an admitted request has been stored or has failed.
	ReservationTTL time.Duration
	// FailOpen allows requests that cannot be decided.
	FailOpen bool
}

type Replica struct {
	Options
	Home     *cluster.Cluster
	Catalog  *Catalog
	Ledgers  *Ledgers
	Members  Members
	Spelling Spelling
	// These wake the leader: when specs, exempt namespaces, members or workspaces may have changed, and when a status may have.
	Rearrange, Republish shared.Signal
}

func New(home *cluster.Cluster, options Options) *Replica {
	r := &Replica{Options: options, Home: home, Ledgers: newLedgers(home), Rearrange: shared.NewSignal(), Republish: shared.NewSignal()}
	r.Catalog, r.Members.changed, r.Spelling.client = newCatalog(r), r.Rearrange, home.Client
	return r
}

// Run follows the quotas and their ledgers until ctx ends, and then gives back this replica's grants.
func (r *Replica) Run(ctx context.Context) {
	for resource, cache := range r.Catalog.caches {
		defer cache.Watch(r.Catalog.follower(resource))()
	}
	r.Ledgers.run(ctx)
}

// troubleWith returns a function that takes why the watch of one of Tidemark's own kinds is stale, or nil.
// It logs one line when the watch breaks, and one when it heals.
func troubleWith(resource kube.Resource, log *slog.Logger) func(stale error) {
	var logged logonce.States
	return func(stale error) {
		switch {
		case stale == nil:
			if logged.Changed("stale", "") {
				log.Info("Quotas follow their kind again", "kind", resource.Kind)
			}
		case errors.Is(stale, kube.ErrStarting) || kube.IsUnreachable(stale) || !logged.Changed("stale", stale.Error()):
		case kube.IsKindMissing(stale):
			log.Error("Quotas need a CRD that is not installed; run kubectl apply -f deploy/crds", "kind", resource.Kind)
		default:
			log.Error("Quotas cannot follow one of their kinds; retrying", "kind", resource.Kind, "err", stale)
		}
	}
}

type Deadlines interface {
	Deadline(kube.Resource, kube.Key) (time.Time, bool)
	// Revision changes whenever a deadline does.
	Revision() uint64
	// Reclaimer is nil unless some rule has `reclaim`.
	Reclaimer() deletion.Reclaimer
}

// Member is a cluster that serves counted objects. A plain cluster is its own only
// member; a kcp provider has any number of virtual workspaces, which come and go.
type Member struct {
	*cluster.Cluster
	Deadlines

	watchNamespaces func()
}

// CachedNamespace finds nothing while the cache is stale. That starts with the first call.
func (m *Member) CachedNamespace(key kube.Key) (_ informer.Namespace, found bool) {
	m.watchNamespaces()
	return m.Informers.Namespaces.Current(key)
}

type Members struct {
	changed shared.Signal
	mu      sync.RWMutex
	all     []*Member
}

// Attach has the objects of a cluster counted until ctx ends.
func (s *Members) Attach(ctx context.Context, c *cluster.Cluster, deadlines Deadlines) {
	member := &Member{c, deadlines, sync.OnceFunc(func() {
		context.AfterFunc(ctx, c.Informers.Namespaces.Watch(func(informer.Change[informer.Namespace]) {}))
	})}
	s.mu.Lock()
	s.all = append(s.all, member)
	s.mu.Unlock()
	stop := c.Workspaces.OnChange(func(string) { s.changed.Raise() })
	s.changed.Raise()
	context.AfterFunc(ctx, func() {
		stop()
		s.mu.Lock()
		defer s.mu.Unlock()
		s.all = slices.DeleteFunc(slices.Clone(s.all), func(other *Member) bool { return other == member })
		s.changed.Raise()
	})
}

// All returns the members, oldest first.
func (s *Members) All() []*Member {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.all
}

func (s *Members) Find(ctx context.Context, workspace string, kind schema.GroupVersionKind) (*Member, error) {
	var found *Member
	for _, member := range s.All() {
		if _, has := member.Workspaces.Path(workspace); !has {
			continue
		}
		// A workspace that binds several exports is in a member of each.
		if found != nil {
			if _, err := found.Discovery.Resolve(ctx, kind.GroupVersion().String(), kind.Kind); err == nil {
				break
			}
		}
		found = member
	}
	if found == nil {
		return nil, errors.New("the daemon is not connected to this workspace yet")
	}
	return found, nil
}
