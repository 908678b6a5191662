package deploy_test

import (
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func TestSeatsAreSetAsideOnlyWhereQuotasAreServed(t *testing.T) {
	t.Parallel()
	for values, shares := range map[string]string{
		"{}":                              "20",
		"quotas: {concurrencyShares: 50}": "50",
		"quotas: {concurrencyShares: 0}":  "",
		"quotas: {enabled: false}":        "",
		"dryRun: true":                    "",
	} {
		all, got := render(t, values), ""
		for _, level := range all.ofKind("PriorityLevelConfiguration") {
			got = rig.Field(level, "spec", "limited", "nominalConcurrencyShares")
		}
		if schemas := len(all.ofKind("FlowSchema")); got != shares || (schemas > 0) != (shares != "") {
			t.Errorf("%s gives %q shares and %d FlowSchemas", values, got, schemas)
		}
	}
}
