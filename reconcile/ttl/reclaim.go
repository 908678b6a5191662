package ttl

import (
	"slices"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
)

// Reclaimer returns the engine as quotas see it, or nil if no rule has `reclaim`.
func (e *Engine) Reclaimer() deletion.Reclaimer {
	if len(e.reclaimingRules()) == 0 {
		return nil
	}
	return e
}

func (e *Engine) reclaimingRules() []*policy.Rule {
	e.mu.RLock()
	defer e.mu.RUnlock()
	return slices.DeleteFunc(slices.Clone(e.rules), func(r *policy.Rule) bool { return !r.Reclaims() })
}

func (e *Engine) ReclaimPolicy() deletion.ReclaimPolicy {
	p := deletion.ReclaimPolicy{Above: 100, Known: true, Accepted: true}
	for _, r := range e.reclaimingRules() {
		s := e.status(r)
		p.Digest, p.Above = p.Digest+r.Digest, min(p.Above, r.Reclaim.Above)
		p.Known, p.Accepted = p.Known && s.Known, p.Accepted && s.Inherited
	}
	return p
}

func (e *Engine) Offers(ledger kube.Key, workspace string, namespaces []string) (offers []deletion.Offer, complete bool) {
	unseen, now, hearing := e.reclaimingRules(), policy.Floor(e.Cluster.Now()), map[*policy.Rule]bool{}
	for _, r := range unseen {
		halt := e.status(r).Halt
		hearing[r] = halt != nil && halt.Reclaim
	}
	complete = true
	e.inspect(func(k *kindController) {
		if !slices.ContainsFunc(k.Rules, (*policy.Rule).Reclaims) {
			return
		}
		unseen = slices.DeleteFunc(unseen, func(r *policy.Rule) bool { return slices.Contains(k.Rules, r) })
		if ledger == deletion.Etcd {
			namespaces = k.Namespaces()
		}
		for _, namespace := range namespaces {
			var all bool
			scope := kube.Key{Workspace: workspace, Namespace: namespace}
			offers, all = k.Offers(offers, ledger, scope, k.deleting() && k.namespaceProblem == nil, hearing, now)
			complete = complete && all
		}
	})
	return offers, complete && len(unseen) == 0
}

func (e *Engine) Reclaim(asked deletion.Demand) {
	e.brakes.mu.Lock()
	defer e.brakes.mu.Unlock()
	e.update(func(k *kindController, now policy.Instant) {
		for _, r := range k.ReplaceDemand(asked, now) {
			b := (*e.brakes.rules.Load())[r]
			if b == nil || e.status(r).Counts {
				continue
			}
			if b.Arm(now.Time()); now.Time().Sub(b.countedAt) > oneChange {
				b.sudden = brake.Tally{}
			}
		}
	})
}
