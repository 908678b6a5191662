package ttl

import (
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/preview"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/tenant"
)

// The names under which the rest of Tidemark reaches this package's parts.
type (
	PreviewOptions   = preview.Options
	Explanation      = preview.Explanation
	ExpiryRuleCounts = tenant.Counts
)

var (
	Plan, Explain, Covered = preview.Plan, preview.Explain, preview.Covered
	ToolsOn, HasOwnTTL     = policy.ToolsOn, policy.HasOwnTTL
	ExpiryRules            = policy.ExpiryRules
)
