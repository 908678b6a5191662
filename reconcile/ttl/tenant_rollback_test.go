package ttl

import (
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

func TestAnExpiryRuleNeitherSkipsNorStretchesTheGraceOfARollback(t *testing.T) {
	t.Parallel()
	deployments := kube.Resource{Group: "apps", Version: "v1", Name: "deployments", Kind: "Deployment", Namespaced: true}
	for _, spec := range []string{"keepLast: {count: 1}", "notifyBefore: 52w"} {
		t.Run(spec, func(t *testing.T) {
			withTenants(t, func(s *sharedCluster) {
				const web = "{metadata: {namespace: a, name: web, annotations: {%s}, managedFields: [{manager: %s, fieldsV1: {'f:spec': {'f:template': {}}}}]}}"
				s.Put(deployments, web, "tidemark.dev/keep: 'true'", "helm")
				s.rule("a", "ci", "kind: Deployment, after: 1m, "+spec)
				s.start("name: r, apiVersion: apps/v1, kind: Deployment, delegate: {maxAfter: 20m}")
				s.until(time.Hour)
				s.Put(deployments, web, "", "kubectl")
				pass(schedule.RollbackGrace - time.Second)
				s.running.gone(deployments, "")
				pass(2 * time.Second)
				s.running.gone(deployments, "web")
			}, deployments)
		})
	}
}
