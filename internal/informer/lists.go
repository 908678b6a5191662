package informer

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/tidemark/tidemark/internal/kube"
)

// maxNamespaceLists is the most namespaces that a reread lists one by one.
const maxNamespaceLists = 16

// serveRequests makes the lists that subscribers ask for, one at a time, until the session ends.
func (r *reflector) serveRequests(s *session) {
	var retry retry
	for {
		_, err := r.listFor(s, false)
		var subscribers []*subscriber
		r.during(s, func() { subscribers = slices.Clone(r.subscribers) })
		for _, one := range subscribers {
			err = cmp.Or(err, r.reread(s, one))
		}
		if err == nil {
			retry.failures = 0
		} else {
			retry.wait(s, err)
		}
		r.wake.Wait(s, nil)
		if !kube.Sleep(s, gatherTime) {
			return
		}
	}
}

// listFor makes one full list, for all subscribers or for those that have asked.
func (r *reflector) listFor(s *session, all bool) (version string, err error) {
	var audience []*subscriber
	seen := map[kube.Key]string{}
	var reached string // by the watch, before the list began
	tell := func(event Event) {
		for _, one := range audience {
			r.tell(one, event)
		}
	}
	r.during(s, func() {
		for _, one := range r.subscribers {
			if one.takeList(all) {
				one.synced, audience = false, append(audience, one)
			}
		}
		tell(Event{Type: Listing})
		if reached = r.version; all {
			for _, last := range r.recent {
				seen[last.key] = last.version
			}
		}
	})
	if len(audience) == 0 && !all {
		return "", nil
	}
	version, err = r.list(s, "", s.content, func(object *kube.Object) {
		if last := seen[object.Key]; last != "" && kube.Older(object.ResourceVersion, last) {
			r.client.History.Restored()
		}
		r.during(s, func() { tell(Event{Type: Changed, Object: object}) })
	})
	current := r.during(s, func() {
		if err != nil {
			tell(Event{Type: Broken, Err: err})
			return
		}
		// Splicing would take the watch back to this list, and so hide the restore from it.
		if !all && kube.Older(version, reached) {
			r.client.History.Restored()
			s.lost = true
			s.end()
			return
		}
		r.endList(s, audience, version, all)
	})
	if !current {
		err = s.Err()
	}
	if err != nil {
		for _, one := range audience {
			one.Relist()
		}
	}
	return version, err
}

// endList follows a list that has succeeded. The caller holds the lock.
func (r *reflector) endList(s *session, listed []*subscriber, version string, all bool) {
	for _, one := range listed {
		one.synced, one.broken, one.ahead = true, false, ""
	}
	if all {
		r.version, r.recent, r.fault = version, nil, nil
	} else {
		r.splice(s, listed, version)
	}
	for _, one := range listed {
		r.tell(one, Event{Type: Synced, ResourceVersion: version})
		// A list of one's own does not mend the watch, which may not be tried again for minutes.
		if one.broken = r.fault != nil; one.broken {
			r.tell(one, Event{Type: Broken, Err: r.fault})
		}
	}
}

// splice joins subscribers that have a list of their own to the watch, so that each hears every later
// change once. Whoever is ahead skips what the watch brings until it has caught up. The caller holds the lock.
func (r *reflector) splice(s *session, listed []*subscriber, version string) {
	switch order, err := resourceversion.CompareResourceVersion(version, r.version); {
	case version == r.version:
	case err != nil: // The server's versions have no order.
		s.lost = true
		s.end()
	case order > 0:
		for _, one := range listed {
			one.ahead = version
		}
	default: // The watch has passed the list, and has to go back.
		for _, one := range r.subscribers {
			if !slices.Contains(listed, one) && !kube.Older(r.version, one.ahead) {
				one.ahead = r.version
			}
		}
		r.version = version
		s.end()
	}
}

// reread answers a subscriber's Reread, if it has asked.
func (r *reflector) reread(s *session, one *subscriber) (err error) {
	var scope Scope
	r.during(s, func() {
		if scope = one.takeReread(); !scope.Empty() && one.synced {
			one.watched = map[kube.Key]bool{}
			r.tell(one, Event{Type: RereadStarted, Scope: scope})
		} else {
			scope = Scope{} // A full list is to come.
		}
	})
	if scope.Empty() {
		return nil
	}
	namespaces := slices.Sorted(maps.Keys(scope.names))
	// kcp cannot list one namespace across workspaces.
	if scope.all || len(namespaces) > maxNamespaceLists || r.client.Virtual() {
		namespaces = []string{""}
	}
	for i := 0; i < len(namespaces) && err == nil; i++ {
		_, err = r.list(s, namespaces[i], s.content, func(object *kube.Object) {
			r.during(s, func() {
				if scope.Has(object.Namespace) && !one.watched[object.Key] {
					r.tell(one, Event{Type: Reread, Object: object})
				}
			})
		})
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if one.watched = nil; s.Err() == nil {
		r.tell(one, Event{Type: RereadEnded, Scope: scope, Err: err})
	}
	if err = cmp.Or(err, s.Err()); err != nil {
		one.Reread(scope)
	}
	return err
}
