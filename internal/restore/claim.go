package restore

import (
	"context"
	"slices"
	"time"

	"github.com/tidemark/tidemark/internal/archive"
	"github.com/tidemark/tidemark/internal/undo"
)

// WithClaims adds to an entry the claims that went with its object.
func WithClaims(ctx context.Context, a *archive.Archive, owner archive.Entry) ([]archive.Entry, error) {
	filter := archive.Filter{Kind: "pvc", Namespace: owner.Namespace, Cluster: owner.Cluster, Since: owner.Time.Add(-time.Hour)}
	claims, err := a.Find(ctx, filter, func(error) {}) // The search for the owner has named them.
	return append(slices.DeleteFunc(claims, func(e archive.Entry) bool { return e.With != owner.UID }), owner), err
}

// createRetained creates a claim whose volume Tidemark has retained, and gives it that volume. If that fails the claim
// stays Pending, which keeps its workload from starting with an empty one.
func (r *Restorer) createRetained(ctx context.Context, t *task) (Outcome, error) {
	client, volume := r.Cluster.Client, t.retained
	unbound := undo.Reserve(ctx, client, volume, t.UID)
	outcome, err := r.create(ctx, t)
	if t.uid == "" {
		return outcome, err
	}
	if unbound == nil {
		unbound = undo.Rebind(ctx, client, t.key(), t.UID)
	}
	if unbound != nil {
		t.lack("it lacks its data until you run this again, with the right to patch volumes: %v", unbound)
		return outcome, err
	}
	t.note("it has its data back, on volume %s", volume)
	return Restored, nil
}
