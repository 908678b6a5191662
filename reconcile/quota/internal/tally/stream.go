package tally

import (
	"errors"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
)

// ErrCounting means that a list is under way or about to be.
var ErrCounting = errors.New("the objects are being counted")

// minRelistPause spaces the lists that a run of new quotas asks for.
const minRelistPause = 500 * time.Millisecond

// stream is the state of one list and watch. The Tally's lock guards it.
type stream struct {
	following *kube.Following
	resource  kube.Resource
	version   ledger.Version
	// listedAt is when the last complete list began, and listingAt when the latest one did.
	listedAt, listingAt time.Time
	listing             bool
	broken              error

	nextRelist time.Time
	relisting  bool
}

// advance applies what any event says about the stream, and reports whether that changes problem.
func (s *stream) advance(event kube.Event, now time.Time) bool {
	if event.Resource.Name != "" {
		s.resource = event.Resource
	}
	if event.ResourceVersion != "" {
		s.version = ledger.ParseVersion(event.ResourceVersion)
	}
	switch event.Type {
	case kube.Listing:
		s.listing, s.listingAt, s.relisting = true, now, false
	case kube.Synced:
		s.listing, s.listedAt, s.broken = false, s.listingAt, nil
		// Nothing settles during a list, so lists must not take up most of the time.
		s.nextRelist = now.Add(max(minRelistPause, 2*now.Sub(s.listingAt)))
	case kube.Resumed:
		s.broken = nil
	case kube.Broken:
		repeated := s.broken != nil && s.broken.Error() == event.Err.Error()
		s.broken = event.Err
		return !repeated
	default:
		return false
	}
	return event.Type != kube.Listing
}

// problem says why the stream cannot be relied on just now.
func (s *stream) problem() error {
	switch {
	case s.broken != nil:
		return s.broken
	case s.listing || s.listedAt.IsZero():
		return ErrCounting
	case s.version == 0:
		return fmt.Errorf("%s has resourceVersions that cannot be ordered, so it cannot be counted exactly", s.resource)
	}
	return nil
}

// relist asks for a list that begins after now.
func (s *stream) relist() {
	if !s.relisting && !s.listingAt.IsZero() {
		s.relisting = true
		time.AfterFunc(time.Until(s.nextRelist), s.following.Relist)
	}
}
