package informer

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/tidemark/tidemark/internal/kube"
)

// A restore of etcd shows in one of two ways. If its revision went back, the server is behind a watch that
// it cut off. If the revision was bumped, that watch expires, and the next list has objects as they were before.

// errRestored passes for lost history, since it has the same cure.
var errRestored = apierrors.NewResourceExpired("resourceVersions have gone backwards, as after a restore of etcd")

// checkVersion fails if the server has not reached a version. It would accept a watch from there, and stay silent.
func (s source) checkVersion(ctx context.Context, query kube.Query, version string) error {
	query.Content, query.PageSize = false, 1 // One object's metadata is enough to learn a list's version.
	page, err := s.client.Page(ctx, s.resource, query, "", func(*kube.Object) error { return nil })
	if err == nil && kube.Older(page.ResourceVersion, version) {
		s.client.History.Restored()
		return errRestored
	}
	return err
}

// recentChanges are the last that a watch has brought, which are the first that a restore undoes.
type recentChanges struct {
	changes [64]struct {
		key     kube.Key
		version string
	}
	next int
}

func (r *recentChanges) add(key kube.Key, version string) {
	r.changes[r.next].key, r.changes[r.next].version = key, version
	r.next = (r.next + 1) % len(r.changes)
}

// versions returns the version at which each of the objects was last changed or deleted.
func (r *recentChanges) versions() map[kube.Key]string {
	versions := map[kube.Key]string{}
	for i := range r.changes {
		change := r.changes[(r.next+i)%len(r.changes)]
		versions[change.key] = change.version
	}
	return versions
}
