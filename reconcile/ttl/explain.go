package ttl

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
)

// Explanation is what the rules make of one object.
type Explanation struct {
	// Passed are the rules for its kind that came first and did not match.
	Passed []Passed `json:"passed,omitempty"`
	// Rule is the one that decides, if any.
	Rule   string `json:"rule,omitempty"`
	DryRun bool   `json:"dryRun,omitempty"`
	// ExpiryRule is the one that sets the TTL under that rule, if any.
	ExpiryRule string `json:"expiryRule,omitempty"`
	// Clock is what the rule counts from, and Since is when that was, if it has been.
	Clock string    `json:"clock,omitempty"`
	Since time.Time `json:"since,omitzero"`
	// Renewed is when the clock was restarted, if it was.
	Renewed time.Time `json:"renewed,omitzero"`
	// Deadline is zero if there is none. Reason says where it came from, or what prevents one.
	Deadline time.Time `json:"deadline,omitzero"`
	Reason   string    `json:"reason"`
	// Reclaim says on what terms it may go before its deadline, if it may.
	Reclaim string `json:"reclaim,omitempty"`
	// Held says what would keep it if its deadline were now.
	Held string `json:"held,omitempty"`
	// Sooner is what else takes the object: before its deadline, or although it has none.
	Sooner []End `json:"sooner,omitempty"`
	// Contents is set for a Namespace that has a deadline.
	Contents *plan.Contents `json:"contents,omitempty"`
	// Unknown is true if the deadline depends on something that the caller may not read.
	Unknown bool `json:"unknown,omitempty"`
	// Notes name labels that have no effect, and say what could not be checked for want of a right.
	Notes []string `json:"notes,omitempty"`

	heldByKept bool
}

// Passed is a rule that did not match.
type Passed struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Explain judges one object as the engine would. It reads only the object's namespace.
func Explain(ctx context.Context, options Options, c *config.Config, kind kube.Served, key kube.Key) (Explanation, error) {
	x, err := explainObject(ctx, options, c, kind, key)
	if withheld := plan.Withheld(err); withheld != "" {
		x = Explanation{Unknown: true, Reason: withheld}
	} else if err != nil {
		return x, err
	}
	return options.lookAround(ctx, c, kind.Resource, key, x), nil
}

func explainObject(ctx context.Context, options Options, c *config.Config, kind kube.Served, key kube.Key) (Explanation, error) {
	s := newReading(ctx, options, c)
	if key.Namespace != "" {
		s.narrow(ctx, key.Namespace)
	}
	var p *policy
	for _, candidate := range s.policies {
		if stored(candidate.resource) == stored(kind.Resource) {
			p = candidate
		}
	}
	if p == nil {
		for _, r := range s.rules {
			if problem := s.assignment.problems[r]; problem != nil && r.active && r.means(kind) {
				return Explanation{Reason: fmt.Sprintf("rule %s is not ready: %v", r.Name, problem)}, nil
			}
		}
		return Explanation{Reason: "no TTL rule covers " + kind.String()}, nil
	}

	object, err := s.Cluster.Client.Get(ctx, p.resource, key)
	if err == nil && p.needsNamespaces() {
		err = s.readNamespaces()
	}
	if err != nil {
		return Explanation{}, err
	}
	labels, known := s.labels(key)
	tenants, err := s.readTenants(ctx, p, key.Namespace)
	if err != nil {
		return Explanation{}, err
	}
	related, err := s.relatedTo(ctx, p, object)
	if err != nil {
		return Explanation{}, err
	}
	x, v := p.explain(object, labels, known, tenants.in(key.Namespace), related, s.Cluster.Now())
	if v.state == scheduled {
		e := &entry{scope: &scope{key: scopeOf(key)}, name: key.Name, verdict: v}
		e.setIdentity(object)
		e.noteParent(p.resource, object)
		if err := s.deletion(p.resource, e).Check(ctx); plan.Withheld(err) != "" {
			x.Notes = append(x.Notes, "a check before its deletion may keep it; "+plan.Withheld(err))
		} else if err != nil {
			x.Held, x.heldByKept = err.Error(), isKept(err)
		}
		x.Held = cmp.Or(tenants.haltOf(key.Namespace, v.rule), x.Held)
	}
	if v.state != scheduled || !v.ranked() {
		return x, nil
	}
	b, err := s.read(ctx, p, kube.Query{Workspace: key.Workspace, Namespace: key.Namespace}, func() {})
	if err != nil {
		return x, err
	}
	e := b.get(key)
	if e == nil || !e.spared {
		return x, nil
	}
	if x.Reclaim = ""; e.phase == phaseSpared {
		x.Deadline, x.Reason = time.Time{}, fmt.Sprintf("%s; once displaced it goes %s", v.rule.sparing(), x.Reason)
	} else if e.expiry() > v.deadline {
		x.Deadline, x.Reason = e.deadline.time(), fmt.Sprintf("%s, up to maxAfter; once displaced it goes %s", v.rule.sparing(), x.Reason)
	}
	return x, nil
}

func (p *policy) explain(object *kube.Object, labels map[string]string, known bool, t *tenancy, related *related, now time.Time) (Explanation, verdict) {
	if namespace := p.namespaceOf(object); p.protected.Match(namespace) {
		return Explanation{Reason: "namespace " + namespace + " is protected"}, verdict{}
	}
	choices := p.judge(p.rules, object, now)
	l := &lasting{clocks: p.activityClocks(object, choices, nil, now)}
	v := p.choose(l.resolve(choices, object.Key, related, floor(now)), labels, known)
	if t != nil && v.rule != nil {
		v = t.retime(p, v, object, now)
	}
	var e entry
	e.noteRollback(new(rollouts).observe(p.resource, object, []verdict{v}, floor(now)))
	v = e.withGrace(v)
	x := Explanation{Reason: e.reasonOf(v), ExpiryRule: v.rule.tenantName(), Notes: ignoredLabels(object)}
	for _, r := range p.rules {
		if v.rule != nil && r == v.rule.admin() {
			x.Rule, x.DryRun, x.Clock = r.Name, v.rule.DryRun, r.clockName()
			break
		}
		_, mismatch := p.apply(r, object, now)
		x.Passed = append(x.Passed, Passed{r.Name, cmp.Or(mismatch, related.mismatch(r, object.Key), namespaceMismatch)})
	}
	x.Reclaim = v.reclaimNote()
	if v.since != 0 {
		x.Since = v.since.time()
	}
	if v.start > v.since {
		x.Renewed = v.start.time()
	}
	if v.state == scheduled {
		deadline := p.allowedDeadline(&v, floor(now))
		x.Deadline, x.Reason = deadline.time(), x.Reason+p.awaited(&v, deadline)
	}
	return x, v
}

// ignoredLabels names each of our keys that is a label, and loses to the annotation of that name.
func ignoredLabels(object *kube.Object) (notes []string) {
	for _, key := range []string{expiresKey, ttlKey, renewedKey} {
		if label, annotation := object.Labels[key], object.Annotations[key]; label != "" && annotation != "" && label != annotation {
			notes = append(notes, "the label "+key+" is not read; the annotation of that name is")
		}
	}
	return notes
}
