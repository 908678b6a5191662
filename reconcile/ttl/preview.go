package ttl

import (
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/preview"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/tenant"
)

// These are the names under which the rest of Tidemark reaches this package's parts.

type (
	PreviewOptions   = preview.Options
	Explanation      = preview.Explanation
	ExpiryRuleCounts = tenant.Counts
)

var (
	Plan        = preview.Plan
	Explain     = preview.Explain
	Covered     = preview.Covered
	ToolsOn     = policy.ToolsOn
	HasOwnTTL   = policy.HasOwnTTL
	ExpiryRules = policy.ExpiryRules
)
