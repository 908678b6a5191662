package ttl

import (
	"net/http"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kinds"
)

func TestATenantsHaltOutlastsARestartThatWaitsForTheReferrers(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		const admin, tenant = unusedClaims + ", delegate: {maxAfter: 1d}", "kind: PersistentVolumeClaim, maxNewlyOverdue: 1, after: "
		s.claim("one")
		s.claim("two")
		s.start(admin)
		s.rule("a", "ci", tenant+"2h")
		s.until(10 * time.Minute)
		s.rule("a", "ci", tenant+"1m")
		s.says("a", "ci", "Halted", "True")

		s.refuseAll("list", "cronjobs", http.StatusServiceUnavailable)
		s.start(admin)
		pass(10 * time.Second)
		s.Hook(nil)
		pass(time.Minute)
		s.running.gone(kinds.Claims, "")
		s.says("a", "ci", "Halted", "True")

		s.refuseAll("list", "cronjobs", http.StatusForbidden)
		s.start(admin)
		pass(10 * time.Second)
		s.says("a", "ci", "Ready", "False Unavailable")
	}, kinds.Referrers(kinds.Claims.Kind)...)
}

func TestTheAdminsHaltOutlastsARestartThatWaitsForTheExpiryRules(t *testing.T) {
	t.Parallel()
	withTenants(t, func(s *sharedCluster) {
		const admin = "name: r, THINGS, after: 1h, maxNewlyOverdue: 1, delegate: "
		s.start(admin + "{maxAfter: 1d}")
		s.rule("a", "ci", "after: 15m")
		s.labelled("a", "", "x", "y")
		s.until(2 * time.Minute)
		s.load(admin + "{maxAfter: 1m}")
		pass(10 * time.Second)

		s.refuseAll("list", ExpiryRules.Name, http.StatusServiceUnavailable)
		s.start(admin + "{maxAfter: 1m}")
		pass(10 * time.Second)
		s.Hook(nil)
		pass(time.Minute)
		if s.gone(""); !TakeSnapshot([]*Engine{s.engine}, false).Rules[0].Halted {
			t.Error("the admin's rule is not halted")
		}
	})
}
