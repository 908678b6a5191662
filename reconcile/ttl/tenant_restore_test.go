package ttl

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/kubetest"
)

func TestAnEditAfterARestoreCountsAlthoughItsGenerationWasUsedBefore(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		s.start(delegating)
		s.labelled("a", "", "x")
		s.rule("a", "ci", "after: 5m")
		restore := s.Backup()
		s.rule("a", "ci", "after: 2m")

		s.Hook(func(context.Context, kubetest.Request) int { return http.StatusServiceUnavailable })
		restore(true)
		s.rule("a", "ci", "after: 15m")
		s.Hook(nil)
		s.until(14 * time.Minute)
		s.gone("")
		s.until(16 * time.Minute)
		s.gone("x")
	})
}
