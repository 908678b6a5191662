package admit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/informer"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
	"github.com/tidemark/tidemark/reconcile/quota/internal/hooks"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
	"github.com/tidemark/tidemark/reconcile/quota/internal/replica"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

type review struct {
	*Handler
	subject
	role     hooks.Role
	request  *admissionv1.AdmissionRequest
	lane     lane
	wait     time.Time
	response admissionv1.AdmissionResponse
	// duplicated is set if another webhook's review does this one's work.
	duplicated bool
	// advisory is set once it is known that no Deny quota applies, so that nothing may refuse the request.
	advisory  bool
	namespace informer.Namespace
	// id names the request's entries. Each pricing has its own, or a late withdrawal could remove the next one's.
	id types.UID
}

// errOutdated means that a ledger has a newer spec than this replica.
var errOutdated = errors.New("its spec has just changed")

// catchUpEvery is how often a request that was priced by an old spec looks for the new one.
const catchUpEvery = 10 * time.Millisecond

// item is what a request means for one quota.
type item struct {
	quota  *spec.Quota
	part   spec.Partition
	client *replica.Client
	entry  v1alpha1.Reservation
}

// decide returns nil to allow the request, a refusal, or the reason why it could not decide.
func (r *review) decide(ctx context.Context) error {
	var err error
	if r.subject, err = readSubject(r.request, r.Home.KCP()); err != nil {
		return err
	}
	r.id = r.request.UID
	for attempt := 2; ; attempt++ {
		set := r.Catalog.Set()
		r.response = admissionv1.AdmissionResponse{Allowed: true}
		if err = r.check(ctx); !errors.Is(err, errOutdated) {
			return err
		}
		for r.Catalog.Set() == set {
			if time.Now().After(r.wait) || !kube.Sleep(ctx, catchUpEvery) {
				return err
			}
		}
		r.id = types.UID(fmt.Sprintf("%s-%d", r.request.UID, attempt))
	}
}

func (r *review) check(ctx context.Context) error {
	quotas, err := r.quotas(ctx)
	if err != nil || len(quotas) == 0 {
		return err
	}
	if err := r.identifiable(); err != nil {
		return err
	}
	before, after := spec.Read(r.before), spec.Read(r.after)
	if quotas, err = r.divide(ctx, quotas, before, after); err != nil || r.duplicated {
		return err
	}
	growing, shrinking, err := r.price(ctx, quotas, before, after)
	if err == nil {
		err = r.reserve(ctx, growing)
	}
	if err == nil {
		r.tell(ctx, ledger.Release, shrinking)
	}
	return err
}

// divide returns the quotas that this webhook answers for, those that deny first.
// If one of those may refuse the request, the enforcing webhook takes them all, so that a refusal holds room in none.
// If not, its match condition may have skipped it.
func (r *review) divide(ctx context.Context, quotas []*spec.Quota, before, after *spec.Reading) ([]*spec.Quota, error) {
	strict := slices.DeleteFunc(slices.Clone(quotas), func(q *spec.Quota) bool { return !q.Denies() })
	lenient := slices.DeleteFunc(slices.Clone(quotas), (*spec.Quota).Denies)
	r.advisory = len(strict) == 0 || r.role == hooks.Advise
	mayRefuse := len(strict) > 0 && (len(lenient) == 0 || r.scales())
	for i := 0; i < len(strict) && !mayRefuse; i++ {
		was, will, err := r.lane.measure(ctx, strict[i].Meter(r.kind), before, after)
		if err != nil {
			return nil, err
		}
		_, faulty := will.NewFault(was)
		mayRefuse = faulty || amount.Less(was.Amount, will.Amount)
	}
	switch {
	case mayRefuse:
		r.duplicated = r.role == hooks.Advise
		return append(strict, lenient...), nil
	case r.advisory:
		return lenient, nil
	}
	return strict, nil
}

func (r *review) dryRun() bool { return r.request.DryRun != nil && *r.request.DryRun }

func (r *review) scales() bool { return r.request.SubResource == "scale" }

// mayChange reports whether a request of this sort, for an object with these labels, can change usage by a meter.
func (r *review) mayChange(meter *spec.Meter) bool {
	inScope := func(o *kube.Object) bool { return o != nil && meter.InScope(o.Labels) }
	return hooks.Reviews(meter, r.before != nil && r.after != nil, r.request.SubResource != "") &&
		(r.scales() || inScope(r.before) || inScope(r.after))
}

func (r *review) quotas(ctx context.Context) ([]*spec.Quota, error) {
	namespace := r.identity.Namespace
	if namespace == "" || r.Catalog.Exempt().Has(namespace) {
		return nil, nil
	}
	if err := r.awaitQuotas(ctx); err != nil {
		return nil, err
	}
	if r.scales() && r.Home.KCP() {
		if err := r.findWorkspace(ctx); err != nil {
			return nil, err
		}
	}
	path, inScope, err := r.Home.Workspaces.Lookup(ctx, r.identity.Workspace)
	if err != nil || !inScope {
		return nil, err
	}
	set := r.Catalog.Set()
	if r.scales() {
		if r.kind, err = r.parentKind(ctx, set); err != nil {
			return nil, err
		}
	}
	r.resource.Kind = r.kind.Kind
	counting := func() []*spec.Quota { return set.Counting(r.kind, path, namespace, r.namespace.Labels) }
	if set.SelectsNamespaces(r.kind) {
		member, err := r.Members.Find(ctx, r.identity.Workspace, r.kind)
		if err != nil {
			return nil, err
		}
		// If no quota counts the namespace although the API server takes it to be in scope, its labels may be newer than ours.
		key := informer.NamespaceOf(r.identity.Key)
		var cached bool
		if r.namespace, cached = member.CachedNamespace(key); !cached || len(counting()) == 0 {
			object, err := member.Client.GetMeta(ctx, kube.Namespaces, key)
			if err != nil {
				return nil, fmt.Errorf("cannot read the namespace: %w", kube.WithHint(err))
			}
			r.namespace = informer.Namespace{Labels: object.Labels, ResourceVersion: object.ResourceVersion}
		}
	}
	return slices.DeleteFunc(counting(), func(q *spec.Quota) bool { return !r.mayChange(q.Meter(r.kind)) }), nil
}

func (r *review) price(ctx context.Context, quotas []*spec.Quota, before, after *spec.Reading) (growing, shrinking []item, err error) {
	if r.scales() {
		if before, after, err = r.scaleReadings(ctx); err != nil {
			return nil, nil, err
		}
	}
	for _, q := range quotas {
		was, will, err := r.lane.measure(ctx, q.Meter(r.kind), before, after)
		if err != nil {
			return nil, nil, err
		}
		if fault, isNew := will.NewFault(was); isNew {
			if err := r.object(q, fmt.Sprintf("%s cannot count this %s: %s", q, r.kind.Kind, fault.Message)); err != nil {
				return nil, nil, err
			}
		}
		if amount.Less(was.Amount, will.Amount) {
			growing = append(growing, r.item(q, amount.Sub(will.Amount, was.Amount)))
		} else if q.Denies() && amount.Less(will.Amount, was.Amount) {
			shrinking = append(shrinking, r.item(q, amount.Sub(was.Amount, will.Amount)))
		}
	}
	return growing, shrinking, nil
}

func (r *review) item(q *spec.Quota, size amount.Amount) item {
	id := r.identity
	entry := v1alpha1.Reservation{Change: v1alpha1.Change{
		ID: ledger.EntryID(r.id, r.controller()), Source: q.Meter(r.kind).Source,
		Namespace: id.Namespace, Name: id.Name, UID: id.UID, Amount: size,
	}}
	if r.before != nil && r.after != nil {
		entry.ResourceVersion = ledger.ParseVersion(id.ResourceVersion).String()
	}
	if q.SelectsNamespaces() {
		entry.NamespaceVersion = r.namespace.ResourceVersion
	}
	part := r.partition(q)
	return item{q, part, r.Ledgers.Client(q.LedgerKey(r.Namespace, part)), entry}
}

// controller names what is likely to repeat the request: the object's controller, or else the ServiceAccount that sent it.
func (r *review) controller() string {
	if owner := r.identity.Controller(); owner != nil {
		return string(owner.UID)
	}
	if user := r.request.UserInfo.Username; strings.HasPrefix(user, "system:serviceaccount:") {
		return user
	}
	return ""
}

func (r *review) partition(q *spec.Quota) spec.Partition {
	return q.PartitionOf(r.identity.Workspace, r.namespace.Labels)
}

// object raises a quota's objection in the way that its enforcement asks for.
func (r *review) object(q *spec.Quota, message string) error {
	if q.Denies() {
		r.count(q, r.partition(q), Denied)
		return refusal{forbidden(message)}
	}
	r.count(q, r.partition(q), Exceeded)
	if q.Enforcement == v1alpha1.Warn {
		r.response.Warnings = append(r.response.Warnings, message)
	}
	if earlier := r.response.AuditAnnotations[auditKey]; earlier != "" {
		message = earlier + " | " + message
	}
	r.response.AuditAnnotations = map[string]string{auditKey: message}
	return nil
}

// auditKey follows the webhook's name in the audit log.
const auditKey = "exceeded"

type subject struct {
	// before is nil for a create, and after for a delete.
	before, after *kube.Object
	// identity is the one of the two whose name, UID and workspace the client cannot choose.
	identity *kube.Object
	kind     schema.GroupVersionKind
	resource kube.Resource
}

func readSubject(request *admissionv1.AdmissionRequest, kcp bool) (s subject, err error) {
	if request.Operation != admissionv1.Delete {
		s.after, err = kube.ParseObject(request.Object.Raw)
	}
	if request.Operation != admissionv1.Create && err == nil {
		s.before, err = kube.ParseObject(request.OldObject.Raw)
	}
	if err != nil {
		return s, malformed("request.object or request.oldObject is missing or has no readable metadata")
	}
	s.identity = cmp.Or(s.before, s.after)
	id := s.identity
	id.Namespace = request.Namespace
	if kcp {
		id.Workspace = id.Annotations[kube.WorkspaceAnnotation]
	}
	if len(id.Name) > maxName || len(id.UID) > maxIdentifier || len(id.Workspace) > maxIdentifier || len(id.Namespace) > validation.DNS1123LabelMaxLength {
		return s, malformed("the object's name, namespace or UID is too long")
	}
	s.kind = schema.GroupVersionKind(request.Kind)
	s.resource = kube.Resource{Group: request.Resource.Group, Version: request.Resource.Version, Name: request.Resource.Resource, Namespaced: true}
	return s, nil
}

// A few kinds allow longer names than most, and none longer than etcd's keys are meant to be.
const maxName, maxIdentifier = 4096, 128

// isIdentifier reports whether text could be a UID, and takes no more room in a ledger than its length.
func isIdentifier(text string) bool {
	return text != "" && len(text) <= maxIdentifier &&
		!strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' || strings.ContainsRune(`"\<>&`, r) })
}

func (s *subject) identifiable() error {
	id := s.identity
	if id.Name == "" || !isIdentifier(string(id.UID)) || (s.before != nil && ledger.ParseVersion(id.ResourceVersion) == 0) {
		return malformed("the object lacks its name, UID or resourceVersion")
	}
	// A reservation whose object cannot be asked for would never expire.
	if len(content.IsPathSegmentName(id.Name)) > 0 || len(content.IsDNS1123Label(id.Namespace)) > 0 {
		return malformed("no object can have this name and namespace")
	}
	return nil
}
