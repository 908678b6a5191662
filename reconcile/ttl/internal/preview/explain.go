package preview

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kinds"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/policy"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/related"
	"github.com/tidemark/tidemark/reconcile/ttl/internal/schedule"
)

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

	hold     *deletion.Hold
	contents inventory
}

type Passed struct {
	Rule   string `json:"rule"`
	Reason string `json:"reason"`
}

// Explain judges one object as the engine would. It reads only the object's namespace.
func Explain(ctx context.Context, options Options, c *config.Config, kind kube.Served, key kube.Key) (Explanation, error) {
	x, err := explainObject(ctx, options, c, kind, key)
	if forbidden := plan.Forbidden(err); forbidden != "" {
		x = Explanation{Unknown: true, Reason: forbidden}
	} else if err != nil {
		return x, err
	}
	x.contents.read(ctx, options.Cluster)
	if object, err := options.Cluster.Client.Get(ctx, kind.Resource, key); err == nil {
		x.Sooner = options.sooner(ctx, c, kind.Resource, object, x)
	}
	return x, nil
}

func explainObject(ctx context.Context, options Options, c *config.Config, served kube.Served, key kube.Key) (Explanation, error) {
	options.Runs = func(*config.Rule) bool { return true }
	s := newReading(ctx, options, c, key.Namespace)
	for _, p := range s.Policies {
		if kinds.Stored(p.Resource) == kinds.Stored(served.Resource) {
			return s.explain(ctx, p, key)
		}
	}
	for _, r := range s.rules {
		if problem := s.Problems[r]; problem != nil && r.Means(served) {
			return Explanation{Reason: fmt.Sprintf("rule %s is not ready: %v", r.Name, problem)}, nil
		}
	}
	return Explanation{Reason: "no TTL rule covers " + served.String()}, nil
}

// explain shows a schedule the object, and its neighbours too if they can spare it.
func (s *reading) explain(ctx context.Context, p *policy.Policy, key kube.Key) (Explanation, error) {
	object, err := s.Cluster.Client.Get(ctx, p.Resource, key)
	if err == nil && p.NeedsNamespaces() {
		err = s.readNamespaces()
	}
	if err != nil {
		return Explanation{}, err
	}
	if namespace := p.NamespaceOf(object); p.Protected.Match(namespace) {
		return Explanation{Reason: "namespace " + namespace + " is protected"}, nil
	}
	var reads []config.RelatedKind
	for _, choice := range p.Judge(p.Rules, object, s.Cluster.Now()) {
		reads = choice.Rule.AddReads(reads)
	}
	var v policy.Decision
	k, err := s.newKind(ctx, p, reads, related.Scope(key), func(_ *kube.Object, judged policy.Decision) { v = judged })
	if err == nil {
		err = k.related.Problem(reads)
	}
	if err != nil {
		return Explanation{}, err
	}
	k.Observe(object, s.Cluster.Now())
	x := k.describe(object, v, s.Cluster.Now())
	if e := k.Get(key); e != nil && e.AwaitsStamp() {
		if x.hold = k.named(ctx, e); x.hold != nil {
			x.Held = x.hold.Error()
		}
	}
	if v.State != policy.Scheduled {
		return x, nil
	}
	if v.Ranked() {
		if k, err = s.read(ctx, p, key.Workspace, nil); err != nil {
			return x, err
		}
	}
	if e := k.Get(key); e != nil {
		s.addDeadline(ctx, k, e, v, &x)
	}
	return x, nil
}

// describe says what follows from the object alone.
func (k *kind) describe(object *kube.Object, v policy.Decision, now time.Time) Explanation {
	x := Explanation{Reason: v.Reason(), ExpiryRule: v.Rule.TenantName(), Reclaim: v.ReclaimNote(), Notes: ignoredLabels(object)}
	for _, r := range k.Rules {
		if v.Rule != nil && r == v.Rule.Admin() {
			x.Rule, x.DryRun, x.Clock = r.Name, v.Rule.DryRun, r.ClockName()
			break
		}
		_, mismatch := k.Apply(r, object, now)
		x.Passed = append(x.Passed, Passed{r.Name, cmp.Or(mismatch, k.related.Mismatch(r, object.Key), policy.NamespaceMismatch)})
	}
	if v.Since != 0 {
		x.Since = v.Since.Time()
	}
	if v.Start > v.Since && v.Marks&policy.Late == 0 {
		x.Renewed = v.Start.Time()
	}
	return x
}

func (s *reading) addDeadline(ctx context.Context, k *kind, e *schedule.Entry, v policy.Decision, x *Explanation) {
	switch x.Deadline = e.Deadline.Time(); {
	case e.Phase == schedule.PhaseSpared:
		x.Deadline, x.Reason = time.Time{}, fmt.Sprintf("%s; once displaced it goes %s", v.Rule.Sparing(), x.Reason)
	case e.Spared && e.Expiry() > v.Deadline:
		x.Reason = fmt.Sprintf("%s, up to maxAfter; once displaced it goes %s", v.Rule.Sparing(), x.Reason)
	default:
		x.Reason = k.Why(e)
	}
	if e.Spared {
		x.Reclaim = ""
	}
	if kinds.IsNamespaces(k.Resource) && !x.Deadline.IsZero() {
		x.contents = inventory{}
		x.Contents = x.contents.add(e.Key(), e.Rule.HeldByKeep())
	}
	if hold := s.hold(ctx, k, e); plan.Forbidden(hold.Err()) != "" {
		x.Notes = append(x.Notes, "a check before its deletion may keep it; "+plan.Forbidden(hold))
	} else if hold != nil {
		x.Held, x.hold = hold.Error(), hold
	}
}

// ignoredLabels names each of our keys that is a label, and loses to the annotation of that name.
func ignoredLabels(object *kube.Object) (notes []string) {
	for _, key := range []string{policy.ExpiresKey, policy.TTLKey, policy.RenewedKey} {
		if label, annotation := object.Labels[key], object.Annotations[key]; label != "" && annotation != "" && label != annotation {
			notes = append(notes, "the label "+key+" is not read; the annotation of that name is")
		}
	}
	return notes
}

// End is something other than an object's own deadline that takes it. Marking it to keep does not stop that.
type End struct {
	Reason string `json:"reason"`
	// At is zero if it is under way, or its time is not known yet.
	At time.Time `json:"at,omitzero"`
}

// sooner returns what takes an object before the deadline in its explanation, or although it has none.
func (o Options) sooner(ctx context.Context, c *config.Config, resource kube.Resource, object *kube.Object, x Explanation) []End {
	if object.Terminating {
		return []End{beingDeleted(object)}
	}
	ends := slices.Concat(ownTTL(resource, object), o.withNamespace(ctx, c, object))
	goes := !x.Deadline.IsZero() && !x.DryRun && x.Held == ""
	return slices.DeleteFunc(ends, func(end End) bool { return goes && !end.At.Before(x.Deadline) })
}

func beingDeleted(object *kube.Object) End {
	var held metav1.PartialObjectMetadata
	if object.Decode(&held) != nil || held.Finalizers == nil {
		return End{Reason: "it is already being deleted"}
	}
	return End{Reason: "it is already being deleted, and waits only for " + strings.Join(held.Finalizers, ", ")}
}

// ownTTL is the work of Kubernetes' own controller, which knows only Jobs.
func ownTTL(resource kube.Resource, object *kube.Object) []End {
	var spec struct {
		TTL *int32 `json:"ttlSecondsAfterFinished"`
	}
	if resource.String() != "jobs.batch" || object.DecodeField("spec", &spec) != nil || spec.TTL == nil {
		return nil
	}
	ttl := time.Duration(*spec.TTL) * time.Second
	end := End{Reason: fmt.Sprintf("Kubernetes deletes it %s after it finishes, by its ttlSecondsAfterFinished", times.FormatDuration(ttl))}
	if _, finished, err := kinds.PresetNamed("job").Finish(object); err == nil && !finished.IsZero() {
		end.At = finished.Add(ttl).UTC()
	}
	return []End{end}
}

// withNamespace says nothing to someone who may not read the Namespace.
func (o Options) withNamespace(ctx context.Context, c *config.Config, object *kube.Object) []End {
	if object.Namespace == "" {
		return nil
	}
	key := kube.Key{Workspace: object.Workspace, Name: object.Namespace}
	namespace, err := o.Cluster.Client.GetMeta(ctx, kube.Namespaces, key)
	if err != nil {
		return nil
	}
	if namespace.Terminating {
		return []End{{Reason: "its Namespace is being deleted"}}
	}
	if !slices.ContainsFunc(c.TTL, func(r config.TTLRule) bool { return r.ForNamespaces() }) {
		return nil
	}
	x, err := explainObject(ctx, o, c, kube.Served{Resource: kube.Namespaces}, key)
	if err != nil || x.Deadline.IsZero() || x.DryRun || x.hold != nil && x.hold.Fault == nil {
		return nil
	}
	return []End{{Reason: "it goes with its Namespace, by rule " + x.Rule, At: x.Deadline}}
}
