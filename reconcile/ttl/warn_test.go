package ttl

import (
	"context"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/kubetest"
)

func TestManyInvalidObjectsDelayNoWarningAndFillNoLog(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		for i := range 300 {
			o.Put(things, "{metadata: {namespace: a, name: bad%d, annotations: {tidemark.dev/ttl: junk}}}", i)
		}
		o.thing("b", "x")
		o.load("name: r, THINGS, after: 3s, notifyBefore: 1s")
		pass(1500 * time.Millisecond)
		if o.sent(""); len(o.raised("ExpiresSoon")) != 1 {
			t.Error("the warning has not come")
		}
		pass(time.Minute)
		if lines := o.logged("TTL cannot be read"); lines > 11 || o.logged("more=290") != 1 || len(o.raised("InvalidTTL")) != 300 {
			t.Errorf("%d lines, %d Events", lines, len(o.raised("InvalidTTL")))
		}
	})
}

func TestAnEventThatNoLongerHoldsIsNotRaised(t *testing.T) {
	t.Parallel()
	withObserved(t, nil, func(o *observed) {
		mended := time.Now().Add(5 * time.Second)
		o.Hook(func(_ context.Context, r kubetest.Request) int {
			if r.Resource == "events" && time.Now().Before(mended) {
				return http.StatusInternalServerError
			}
			return 0
		})
		o.thing("a", "kept")
		o.thing("a", "warned")
		o.Put(things, "{metadata: {namespace: a, name: gone, annotations: {tidemark.dev/ttl: 2s}}}")
		o.Put(things, "{metadata: {namespace: a, name: mended, annotations: {tidemark.dev/ttl: junk}}}")
		o.load("name: r, THINGS, after: 1h, notifyBefore: 1h")
		o.Put(things, "{metadata: {namespace: a, name: kept, labels: {tidemark.dev/keep: 'true'}}}")
		o.Put(things, "{metadata: {namespace: a, name: mended, annotations: {tidemark.dev/ttl: 1d}}}")
		pass(5 * time.Minute)
		if soon := o.raised("ExpiresSoon"); len(soon) != 1 || !strings.HasPrefix(soon[0], "warned") || o.raised("InvalidTTL") != nil {
			t.Errorf("got %q and %q", soon, o.raised("InvalidTTL"))
		}
	})
}
