package controller

import (
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
)

// stampSlack covers a creationTimestamp's missing fraction, and our clock's lead over the server's.
const stampSlack = 3 * time.Second

// removal tells from an informer's events that the owners' CRD was removed. That
// deletes every owner in sight of the watch, though nobody asked to lose their data.
type removal struct {
	// deletedAt is when the last deletion was watched. survivor is whether the
	// latest list had an object that is older.
	deletedAt time.Time
	survivor  bool
}

// proves reports whether the deletions watched so far should be put down to a removal.
func (r *removal) proves(event informer.Event, now time.Time) bool {
	switch event.Type {
	case informer.Broken:
		return kube.IsKindMissing(event.Err) || apierrors.IsNotFound(event.Err)
	case informer.Deleted:
		r.deletedAt = now
	case informer.Listing:
		r.survivor = false
	case informer.Changed:
		r.survivor = r.survivor || event.Object.Created.Add(stampSlack).Before(r.deletedAt)
	case informer.Synced:
		// A CRD that is replaced at once is never seen missing. It shows as a watch
		// that cannot go on, and a list with nothing from before. Its group has a dot.
		replaced := !r.deletedAt.IsZero() && !r.survivor && strings.Contains(event.Resource.Group, ".")
		if replaced {
			r.deletedAt = time.Time{}
		}
		return replaced
	}
	return false
}
