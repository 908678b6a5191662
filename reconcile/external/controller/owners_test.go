package controller

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
)

func TestOnlyAMissingOrEmptiedCustomKindIsARemoval(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	aged := func(age time.Duration) informer.Event {
		return informer.Event{Type: informer.Changed, Object: &kube.Object{Created: now.Add(-age)}}
	}
	deleted, listing := informer.Event{Type: informer.Deleted}, informer.Event{Type: informer.Listing}
	synced := informer.Event{Type: informer.Synced, Resource: kube.Resource{Group: "example.org"}}
	for name, c := range map[string]struct {
		events []informer.Event
		want   bool
	}{
		"missing":            {[]informer.Event{{Type: informer.Broken, Err: &kube.KindMissingError{}}}, true},
		"replaced":           {[]informer.Event{deleted, aged(time.Hour), deleted, listing, synced}, true},
		"replaced, refilled": {[]informer.Event{deleted, listing, aged(time.Second), synced}, true},
		"unreachable":        {[]informer.Event{deleted, {Type: informer.Broken, Err: errors.New("down")}}, false},
		"listed again":       {[]informer.Event{deleted, listing, aged(time.Hour), aged(0), synced}, false},
		"first list":         {[]informer.Event{listing, synced}, false},
		"built in":           {[]informer.Event{deleted, listing, {Type: informer.Synced, Resource: kube.Pods}}, false},
	} {
		var r removal
		got := false
		for _, event := range c.events {
			got = r.proves(event, now) || got
		}
		if got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
