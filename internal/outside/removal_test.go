package outside

import (
	"errors"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
)

func TestOnlyAMissingOrEmptiedCustomKindIsARemoval(t *testing.T) {
	now := time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)
	aged := func(age time.Duration) kube.Event {
		return kube.Event{Type: kube.Changed, Object: &kube.Object{Created: now.Add(-age)}}
	}
	deleted, listing := kube.Event{Type: kube.Deleted}, kube.Event{Type: kube.Listing}
	synced := kube.Event{Type: kube.Synced, Resource: kube.Resource{Group: "example.org"}}
	for name, c := range map[string]struct {
		events []kube.Event
		want   bool
	}{
		"missing":            {[]kube.Event{{Type: kube.Broken, Err: &kube.KindMissingError{}}}, true},
		"replaced":           {[]kube.Event{deleted, aged(time.Hour), deleted, listing, synced}, true},
		"replaced, refilled": {[]kube.Event{deleted, listing, aged(time.Second), synced}, true},
		"unreachable":        {[]kube.Event{deleted, {Type: kube.Broken, Err: errors.New("down")}}, false},
		"listed again":       {[]kube.Event{deleted, listing, aged(time.Hour), aged(0), synced}, false},
		"first list":         {[]kube.Event{listing, synced}, false},
		"built in":           {[]kube.Event{deleted, listing, {Type: kube.Synced, Resource: kube.Pods}}, false},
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
