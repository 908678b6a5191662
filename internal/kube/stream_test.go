package kube

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"
)

func TestASilentServerIsGivenUp(t *testing.T) {
	s := newServer(t, serverOptions{})
	err := s.do(t.Context(), request{method: http.MethodGet, path: "/", timeout: 25 * time.Millisecond}, nil)
	if !IsUnreachable(err) || !strings.Contains(err.Error(), "no answer for") {
		t.Errorf("got %v", err)
	}
}

func TestAWatchThatIsCutShortEndsAtItsLastWholeEvent(t *testing.T) {
	s := newServer(t, serverOptions{})
	var heard []string
	result := inBackground(func() error {
		return s.Watch(t.Context(), Pods, Query{}, "5", func() {}, func(change watch.EventType, o *Object) error {
			heard = append(heard, string(change)+" "+o.ResourceVersion)
			return nil
		})
	})
	s.expect("watch", "true", "resourceVersion", "5").
		send(`{"type":"MODIFIED","object":{"metadata":{"resourceVersion":"6"}}}{"type":"BOOKMARK","object":{"metadata":{"resourceVersion":"8"}}}`).
		send(`{"type":"DELETED","object":{"meta`).end()
	if err := receive(t, result); err != nil || strings.Join(heard, ", ") != "MODIFIED 6, BOOKMARK 8" {
		t.Errorf("got %v and %v", heard, err)
	}
}

func TestAListThatStopsHalfwayOrHasNoVersionOnKCPIsAnError(t *testing.T) {
	s := newServer(t, serverOptions{})
	list := func() error {
		_, err := s.List(t.Context(), Pods, Query{}, func(*Object) error { return nil })
		return err
	}
	result := inBackground(list)
	s.expect("limit", "500").send(`{"metadata":{"resourceVersion":"5","continue":"more"},"items":[{}]}`).end()
	s.expect("continue", "more").refuse(http.StatusGone)
	halfway := receive(t, result)
	result = inBackground(list)
	s.expect("continue", "").send(`{"metadata":{},"items":[{}]}`).end()
	aggregated := receive(t, result)
	s.virtual = true
	result = inBackground(list)
	s.expect("continue", "").send(`{"metadata":{},"items":[{}]}`).end()
	if unready := receive(t, result); halfway == nil || aggregated != nil || unready == nil {
		t.Errorf("got %v, %v and %v", halfway, aggregated, unready)
	}
}
