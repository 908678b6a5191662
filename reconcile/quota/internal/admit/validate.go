package admit

import (
	"context"
	"fmt"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admission/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/suggest"
	"github.com/tidemark/tidemark/reconcile/quota/internal/spec"
)

// maxGroupWarnings keeps within the warnings that an API server passes on.
const maxGroupWarnings = 10

// applied is a quota on its way to being stored.
type applied struct {
	*Handler
	// before has no meters if the quota is new.
	before, after *spec.Quota
	problems      field.ErrorList
	warnings      []string
}

// validate refuses a quota that could never be enforced, and warns of one that is not yet.
func (h *Handler) validate(ctx context.Context, request *admissionv1.AdmissionRequest) (*admissionv1.AdmissionResponse, error) {
	s, err := readSubject(request, false)
	if err != nil {
		return nil, err
	}
	// A quota that got in unchecked can still be labelled, and have its finalizers cleared.
	if s.after == nil || (s.before != nil && s.before.Generation == s.after.Generation) {
		return &admissionv1.AdmissionResponse{Allowed: true}, nil
	}
	compiler := spec.Compiler{KCP: h.Home.KCP()}
	q := compiler.Compile(s.after)
	v := &applied{Handler: h, before: &spec.Quota{}, after: q, problems: slices.Clone(q.Problems)}
	if s.before != nil {
		v.before = compiler.Compile(s.before)
	}
	if !q.Global() && h.Catalog.Exempt().Has(q.Namespace) {
		v.warn("this quota has no effect: its namespace is protected or exempt")
	}
	if h.Home.ServesObjects() { // The provider's workspace does not serve what it exports.
		for i, meter := range q.Meters {
			v.checkMeter(ctx, meter, field.NewPath("spec", "sources").Index(q.FirstSource[i]).Child("kind"))
		}
		v.checkOverrides(ctx)
	}
	if len(v.problems) > 0 {
		return refuse(apierrors.NewInvalid(s.kind.GroupKind(), q.Name, v.problems).Status()), nil
	}
	return &admissionv1.AdmissionResponse{Allowed: true, Warnings: v.warnings}, nil
}

func (v *applied) warn(format string, args ...any) {
	v.warnings = append(v.warnings, fmt.Sprintf(format, args...))
}

func (v *applied) reject(at *field.Path, format string, args ...any) {
	v.problems = append(v.problems, field.Invalid(at, field.OmitValueType{}, fmt.Sprintf(format, args...)))
}

func (v *applied) checkMeter(ctx context.Context, meter *spec.Meter, kind *field.Path) {
	old := v.before.Meter(meter.Kind)
	resource, err := v.Home.Discovery.Resolve(ctx, meter.Kind.GroupVersion().String(), meter.Kind.Kind)
	switch {
	case kube.IsKindMissing(err) && old == nil && v.before.Denies() && v.after.Denies():
		v.reject(kind, "a Deny quota cannot be edited to wait for a kind: %v", err)
	case err != nil:
		v.warn("this quota will wait: %v", err)
	case meter.Misfit(resource) != nil:
		v.reject(kind, "%v", meter.Misfit(resource))
	case old != nil && old.ID == meter.ID && (v.before.Denies() || !v.after.Denies()):
		// What was stored does not stand in the way of another limit, or of an end to denying.
	default:
		v.checkRights(ctx, resource, kind)
		problems, err := v.Spelling.Check(ctx, meter)
		if v.problems = append(v.problems, problems...); err != nil {
			v.warn("its paths were not checked: %v", err)
		}
	}
}

func (v *applied) checkRights(ctx context.Context, resource kube.Resource, kind *field.Path) {
	for _, verb := range []string{"list", "watch", "get"} {
		switch allowed, err := v.Home.Client.Allowed(ctx, verb, resource, ""); {
		case err != nil:
			v.warn("Tidemark's right to read %s was not checked: %v", resource, err)
			return
		case !allowed:
			v.reject(kind, "Tidemark may not %s %s, so it cannot count them. Grant it get, list and watch in all namespaces; "+
				"in the chart, add {apiVersion: %s, kind: %s} to quotas.kinds", verb, resource, resource.APIVersion(), resource.Kind)
			return
		}
	}
}

// checkOverrides warns of groups that have no namespace. One may be about to get its first.
func (v *applied) checkOverrides(ctx context.Context) {
	q := v.after
	overridden := q.Overridden(v.Home.Now())
	if q.Per == "" || len(overridden) == 0 || len(v.problems) > 0 {
		return
	}
	groups := map[string]bool{}
	err := v.Home.Client.Each(ctx, kube.Namespaces, kube.Query{LabelSelector: q.Per}, func(namespace *kube.Object) {
		if q.Selects(namespace.Labels) && !v.Catalog.Exempt().Has(namespace.Name) {
			groups[namespace.Labels[q.Per]] = true
		}
	})
	if err != nil {
		v.warn("the groups of its overrides were not checked: %v", err)
		return
	}
	absent := slices.DeleteFunc(overridden, func(group string) bool { return groups[group] })
	for _, group := range absent[:min(len(absent), maxGroupWarnings)] {
		hint := ""
		if nearest := suggest.Nearest(group, slices.Sorted(maps.Keys(groups))); nearest != "" {
			hint = "; did you mean " + nearest + "?"
		}
		v.warn("the override for %s has no effect: no namespace of this quota has the label %s=%[1]s%[3]s", group, q.Per, hint)
	}
}
