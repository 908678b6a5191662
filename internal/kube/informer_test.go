package kube

import (
	"net/http"
	"strings"
	"testing"
)

func pod(name, resourceVersion string) string {
	return `{"metadata":{"namespace":"a","name":"` + name + `","resourceVersion":"` + resourceVersion + `"}}`
}

func (s *server) list(resourceVersion string, items ...string) *call {
	s.t.Helper()
	c := s.expect("watch", "", "continue", "")
	c.send(`{"metadata":{"resourceVersion":%q},"items":[%s]}`, resourceVersion, strings.Join(items, ",")).end()
	return c
}

func (s *server) watchFrom(resourceVersion string) *call {
	s.t.Helper()
	return s.expect("watch", "true", "resourceVersion", resourceVersion)
}

func (c *call) event(kind, object string) *call {
	return c.send(`{"type":%q,"object":%s}`, kind, object)
}

// listener is a subscriber that notes each event as a word.
type listener struct {
	*Subscription
	t     *testing.T
	heard chan string
}

func (s *server) listen(want Want) listener {
	l := listener{t: s.t, heard: make(chan string, 100)}
	words := []string{Listing: "listing", Changed: "+", Deleted: "-", Synced: "synced", Progress: "progress", Broken: "broken", Resumed: "resumed"}
	l.Subscription = s.Informers.Subscribe(Pods, want, func(event Event) {
		word := words[event.Type]
		if event.Object != nil {
			word += event.Object.Name
		}
		l.heard <- word
	})
	s.t.Cleanup(l.Close)
	return l
}

func (l listener) hears(words string) {
	l.t.Helper()
	for i, want := range strings.Fields(words) {
		if got := receive(l.t, l.heard); got != want {
			l.t.Fatalf("word %d of %q was %q", i+1, words, got)
		}
	}
}

func TestAWatchGoesOnFromTheLastWholeEvent(t *testing.T) {
	s := newServer(t, Options{})
	l := s.listen(Want{})
	s.list("5", pod("x", "3"))
	s.watchFrom("5").event("MODIFIED", pod("x", "6")).event("BOOKMARK", pod("", "8")).send(`{"type":"DELETED","object":{"meta`).end()
	s.watchFrom("8").event("DELETED", pod("x", "9"))
	l.hears("listing +x synced +x progress -x")
}

func TestAListThatFailsHalfwayIsNeverSynced(t *testing.T) {
	s := newServer(t, Options{})
	l := s.listen(Want{})
	s.expect("limit", "500").send(`{"metadata":{"resourceVersion":"5","continue":"more"},"items":[%s]}`, pod("x", "3")).end()
	s.expect("continue", "more").refuse(http.StatusGone)
	s.list("", pod("x", "3"))
	s.list("7", pod("y", "6"))
	l.hears("listing +x broken listing +x broken listing +y synced")
}

func TestLostHistoryMeansANewList(t *testing.T) {
	s := newServer(t, Options{})
	l := s.listen(Want{})
	s.list("5")
	s.watchFrom("5").event("ERROR", `{"status":"Failure","reason":"Expired","code":410}`).end()
	s.list("9", pod("x", "8"))
	s.watchFrom("9")
	l.hears("listing synced listing +x synced")
}

func TestABrokenWatchResumesUnlessAFreshViewIsWanted(t *testing.T) {
	for name, fresh := range map[string]bool{"resumed": false, "listing": true} {
		t.Run(name, func(t *testing.T) {
			s := newServer(t, Options{})
			l := s.listen(Want{Fresh: fresh})
			s.list("5")
			// While the watch is refused, nothing is listed again.
			s.watchFrom("5").refuse(http.StatusForbidden)
			s.watchFrom("5").refuse(http.StatusForbidden)
			s.watchFrom("5").send("")
			l.hears("listing synced broken broken " + name)
		})
	}
}

func TestSubscribersShareAnInformerThatEndsWithTheLast(t *testing.T) {
	s := newServer(t, Options{})
	asksForMetadata := func(c *call) bool { return strings.Contains(c.Request.Header.Get("Accept"), "PartialObjectMetadata") }
	first := s.listen(Want{})
	if !asksForMetadata(s.list("5")) || !asksForMetadata(s.watchFrom("5")) {
		t.Error("whole objects were asked for")
	}
	second := s.listen(Want{Content: true})
	if asksForMetadata(s.list("6", pod("x", "6"))) {
		t.Error("only metadata was asked for")
	}
	watch := s.watchFrom("6")
	first.hears("listing synced listing +x synced")
	first.Close()
	watch.event("DELETED", pod("x", "7"))
	second.hears("listing +x synced -x")
	second.Close()
	receive(t, watch.Context().Done())
	if len(first.heard)+len(s.Informers.running) > 0 {
		t.Error("a closed subscription was called, or its informer is left")
	}
}

func TestASilentServerIsGivenUp(t *testing.T) {
	s := newServer(t, Options{})
	err := s.Client.do(t.Context(), request{method: http.MethodGet, path: "/", patience: gatherTime}, nil)
	if !IsUnreachable(err) || !strings.Contains(err.Error(), "no answer for") {
		t.Errorf("got %v", err)
	}
}
