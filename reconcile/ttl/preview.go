package ttl

import (
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/preview"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/tenant"
)

type (
	// PreviewOptions, like all in this file, is a name under which the rest of Tidemark reaches a part of this package.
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
