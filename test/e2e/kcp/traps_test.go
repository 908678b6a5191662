package kcp_test

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

const (
	tracked = "tidemark_ttl_tracked_objects"
	deleted = "tidemark_ttl_deleted_objects_total"
)

func TestRecordedNamesakesStayApart(t *testing.T) {
	r := newReplay(t)
	d := r.daemon(bidRule)
	d.WaitMetric(1, deleted, r.label("in-due"))
	d.WaitMetric(1, tracked, r.label("in-later"))
	d.WaitMetric(2, "tidemark_clusters")
	if got := r.sent("DELETE"); !slices.Equal(got, []string{"DELETE " + r.bidPath("in-due")}) {
		t.Errorf("sent %v", got)
	}
	for _, watch := range r.sent("WATCH") {
		if !slices.Contains([]string{slicesPath, bindingsPath, bidsPath}, strings.TrimPrefix(watch, "WATCH ")) {
			t.Errorf("%s is not one watch for all workspaces", watch)
		}
	}
}

func TestRecordedShardWithoutAConsumerIsNotWatched(t *testing.T) {
	r := newReplay(t)
	r.play(bidsPath, "bids-without-consumer")
	d := r.daemon(bidRule)
	rig.Eventually(t, "the list to be tried again", func() bool { return len(r.sent("GET "+bidsPath)) >= 3 })
	if len(r.sent("WATCH "+bidsPath)) > 0 || d.Metric("tidemark_rule_ready") != 0 {
		t.Error("a watch was opened that would stay silent for good, or the rule claims to be ready")
	}
	r.play(bidsPath, "bids")
	d.WaitMetric(1, deleted, r.label("in-due"))
}

func TestRecordedRefusalFromAGoneWorkspaceEndsWithItsBinding(t *testing.T) {
	r := newReplay(t)
	r.play(r.bidPath("in-due"), "delete-in-gone-workspace")
	d := r.daemon(bidRule)
	rig.Eventually(t, "the deletion to be tried again", func() bool { return len(r.sent("DELETE")) >= 2 })
	if metrics := d.Metrics(); metrics.Sum(deleted) != 0 || metrics.Sum("tidemark_clusters") != 2 {
		t.Error("a 403 was taken for proof that the object or its workspace is gone")
	}

	// No watch announces this deletion: the next list just lacks the binding.
	r.play(bindingsPath, "bindings-after-deletion")
	waitForgotten(t, d, r.provider+":in-due")
	d.WaitMetric(1, tracked, r.label("in-later"))
	d.WaitMetric(1, "tidemark_rule_ready")
	before := len(r.sent("DELETE"))
	rig.Consistently(t, 5*time.Second, "no more deletions are tried", func() bool { return len(r.sent("DELETE")) == before })
}
