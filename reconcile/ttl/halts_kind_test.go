package ttl

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/kubetest"
)

// An API server that has just started does not serve custom kinds yet, and its restart may well change the leader.
func TestAHaltOutlastsASpellInWhichItsKindIsNotServed(t *testing.T) {
	t.Parallel()
	for what, restarts := range map[string]int{"under the same leader": 0, "under a new leader": 1} {
		t.Run(what, func(t *testing.T) {
			withInstallation(t, func(in *installation) {
				in.halt()
				serve := in.Withdraw()
				in.Hook(func(_ context.Context, r kubetest.Request) int {
					return map[string]int{things.Name: http.StatusNotFound}[r.Resource]
				})
				in.CutWatches()
				for range restarts {
					in.start(limited("r", "7m"))
				}
				pass(2 * time.Minute)
				in.stop()
				in.Hook(nil)
				serve()
				in.start(limited("r", "7m"))
				in.expect(0, 1)
				in.approve()
				in.expect(20, 0)
			})
		})
	}
}
