package spec

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	apiservercel "k8s.io/apiserver/pkg/cel"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/expr"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/match"
)

// Meter gives the usage of an object of one kind. Quotas that ask the same question share one.
type Meter struct {
	// ID is equal for meters that give equal answers.
	ID   string
	Kind schema.GroupVersionKind
	// Source names the kind in a ledger.
	Source string
	// ReadsContent is false if an object's metadata is enough.
	ReadsContent bool
	// Constant is true if every object has the same usage, so that no update can change it.
	Constant bool
	// Lookups are the fields that the sources and selectors name.
	Lookups []Lookup

	scope   []labels.Selector
	sources []compiledSource
}

// Lookup is the way to a field, and the place in the spec that names it.
type Lookup struct {
	At    *field.Path
	Steps []expr.Step
	// Guarded is set for CEL, which may ask on purpose for a field that only other clusters have.
	Guarded bool
}

// compiledSource has a path, a program, a resource, a size, or none of them for a count.
type compiledSource struct {
	subtracts bool
	size      bool
	path      *expr.Path
	program   *expr.CEL
	resource  *Resource
	selectors []selector
}

type selector struct {
	labels     labels.Selector
	fields     []fieldSelector
	conditions []*expr.CEL
}

type fieldSelector struct {
	*expr.FieldSelector
	text string
}

// uncountable are the kinds that the cluster or the daemon cannot work without writing.
var uncountable = []schema.GroupKind{
	{Group: "coordination.k8s.io", Kind: "Lease"},
	{Kind: "Event"},
	{Group: "events.k8s.io", Kind: "Event"},
	{Group: Ledgers.Group, Kind: Ledgers.Kind},
}

// builtIntoKCP are the other namespaced kinds of every workspace. An APIExport can claim them, but not export them.
var builtIntoKCP = []schema.GroupKind{
	{Kind: "ConfigMap"}, {Kind: "Secret"}, {Kind: "ServiceAccount"}, {Kind: "ResourceQuota"},
	{Group: "rbac.authorization.k8s.io", Kind: "Role"}, {Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"},
}

// Misfit says why the resource that discovery found for the meter's kind cannot be counted, or gives nil.
func (m *Meter) Misfit(resource kube.Resource) error {
	switch {
	case resource.Kind != m.Kind.Kind:
		return fmt.Errorf("%s is not a kind; write %s", m.Kind.Kind, resource.Kind)
	case !resource.Namespaced:
		return fmt.Errorf("%s is cluster-scoped; a quota counts only namespaced kinds", resource.Kind)
	}
	return nil
}

// Paths passes over the paths of the meter's sources.
func (m *Meter) Paths() iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range m.sources {
			if path := m.sources[i].path; path != nil && !yield(path.String()) {
				return
			}
		}
	}
}

// meters groups the sources by kind, and compiles each group.
func (c Compiler) meters(spec *v1alpha1.QuotaSpec, root *field.Path, problems *field.ErrorList) (meters []*Meter, firstSource []int) {
	at := root.Child("sources")
	if len(spec.Sources) == 0 {
		*problems = append(*problems, field.Required(at, "say what to count"))
	}
	scope := labelSelectors(spec.ScopeSelectors, root.Child("scopeSelectors"), problems)

	var kinds []schema.GroupVersionKind
	indexes := map[schema.GroupVersionKind][]int{}
	for i := range spec.Sources {
		source := &spec.Sources[i]
		source.APIVersion, source.Op = cmp.Or(source.APIVersion, "v1"), cmp.Or(source.Op, v1alpha1.OpAdd)
		kind, problem := c.kindOf(source, kinds, at.Index(i))
		if problem != nil {
			*problems = append(*problems, problem)
			continue
		}
		if indexes[kind] == nil {
			kinds, firstSource = append(kinds, kind), append(firstSource, i)
		}
		indexes[kind] = append(indexes[kind], i)
	}

	for _, kind := range kinds {
		var sources []v1alpha1.Source
		for _, i := range indexes[kind] {
			sources = append(sources, spec.Sources[i])
		}
		meter := &Meter{ID: Digest(spec.ScopeSelectors, sources), Kind: kind, Source: kind.GroupKind().String(), Constant: len(scope) == 0, scope: scope}
		if c.Known != nil {
			if known := c.Known(meter.ID); known != nil {
				meters = append(meters, known)
				continue
			}
		}
		for _, i := range indexes[kind] {
			meter.add(&spec.Sources[i], at.Index(i), problems)
		}
		if !slices.ContainsFunc(sources, func(s v1alpha1.Source) bool { return s.Op != v1alpha1.OpSub }) {
			*problems = append(*problems, invalid(at.Index(indexes[kind][0]).Child("op"),
				"sub acts within one object, so it needs a source with op add, count or size on "+kind.Kind))
		}
		meters = append(meters, meter)
	}
	return meters, firstSource
}

func (c Compiler) kindOf(source *v1alpha1.Source, earlier []schema.GroupVersionKind, at *field.Path) (schema.GroupVersionKind, *field.Error) {
	gv, err := schema.ParseGroupVersion(source.APIVersion)
	if version := c.preferredVersion(source.APIVersion); version != "" {
		gv = schema.GroupVersion{Group: source.APIVersion, Version: version}
	}
	kind := gv.WithKind(source.Kind)
	switch {
	case err != nil || len(validation.IsDNS1035Label(gv.Version)) > 0 || (gv.Group != "" && len(validation.IsDNS1123Subdomain(gv.Group)) > 0):
		return kind, invalid(at.Child("apiVersion"), "write one version, such as v1 or tekton.dev/v1; `kubectl api-versions` lists them")
	case len(validation.IsDNS1035Label(strings.ToLower(kind.Kind))) > 0:
		return kind, invalid(at.Child("kind"), "write one kind, such as Pod")
	case slices.Contains(uncountable, kind.GroupKind()):
		return kind, invalid(at.Child("kind"), kind.Kind+" cannot be counted: refusing one could stop the cluster or the daemon")
	case c.KCP && slices.Contains(builtIntoKCP, kind.GroupKind()):
		return kind, invalid(at.Child("kind"), kind.Kind+" cannot be limited on kcp, which lets a provider review only the kinds that it exports")
	}
	for _, other := range earlier {
		if other.GroupKind() == kind.GroupKind() && other != kind {
			return kind, invalid(at.Child("apiVersion"), "an earlier source reads this kind as "+other.GroupVersion().String()+"; use one version")
		}
	}
	return kind, nil
}

func (m *Meter) add(source *v1alpha1.Source, at *field.Path, problems *field.ErrorList) {
	// compiled reports whether an expression is usable, and notes the problem if not.
	compiled := func(at *field.Path, err error) bool {
		if err != nil {
			*problems = append(*problems, invalid(at, err.Error()))
		}
		return err == nil
	}

	t := compiledSource{subtracts: source.Op == v1alpha1.OpSub, size: source.Op == v1alpha1.OpSize}
	var err error
	switch {
	case t.size && source.Resource+source.Path+source.CEL != "":
		*problems = append(*problems, invalid(at, "size takes no path, cel or resource"))
	case t.size:
		m.ReadsContent = true
	case source.Resource != "" && (source.Op == v1alpha1.OpCount || source.Path != "" || source.CEL != ""):
		*problems = append(*problems, invalid(at, "resource goes with neither path, cel nor count"))
	case source.Op == v1alpha1.OpCount:
		if source.Path != "" || source.CEL != "" {
			*problems = append(*problems, invalid(at, "count takes neither path nor cel"))
		}
	case source.Op != v1alpha1.OpAdd && source.Op != v1alpha1.OpSub:
		*problems = append(*problems, invalid(at.Child("op"), "write add, sub, count or size"))
	case source.Resource != "":
		if t.resource, err = parseResource(m.Kind, source.Resource); compiled(at.Child("resource"), err) {
			m.ReadsContent = true
		}
	case (source.Path == "") == (source.CEL == ""):
		*problems = append(*problems, invalid(at, "add and sub need either path or cel, or a resource"))
	case source.Path != "":
		if t.path, err = expr.ParsePath(source.Path); compiled(at.Child("path"), err) {
			m.follows(t.path, at.Child("path"))
		}
	default:
		if t.program, err = compileAmount(source.CEL); compiled(at.Child("cel"), err) {
			m.evaluates(t.program, at.Child("cel"))
		}
	}

	for i, written := range source.Selectors {
		at := at.Child("selectors").Index(i)
		s := selector{labels: labelSelector(&written.LabelSelector, at, problems)}
		for j, text := range written.FieldSelectors {
			if test, err := expr.ParseFieldSelector(text); compiled(at.Child("fieldSelectors").Index(j), err) {
				s.fields = append(s.fields, fieldSelector{test, text})
				m.follows(test.Path(), at.Child("fieldSelectors").Index(j))
			}
		}
		for j, text := range written.CELExpressions {
			if condition, err := expr.CompileCondition(text); compiled(at.Child("celExpressions").Index(j), err) {
				s.conditions = append(s.conditions, condition)
				m.evaluates(condition, at.Child("celExpressions").Index(j))
			}
		}
		t.selectors = append(t.selectors, s)
	}
	m.Constant = m.Constant && source.Op == v1alpha1.OpCount && len(t.selectors) == 0
	m.sources = append(m.sources, t)
}

func (m *Meter) follows(path *expr.Path, at *field.Path) {
	steps, _ := path.Steps()
	m.ReadsContent, m.Lookups = m.ReadsContent || !path.MetadataOnly(), append(m.Lookups, Lookup{At: at, Steps: steps})
}

func (m *Meter) evaluates(program *expr.CEL, at *field.Path) {
	m.ReadsContent = m.ReadsContent || !program.MetadataOnly()
	for _, keys := range program.Fields() {
		m.Lookups = append(m.Lookups, Lookup{At: at, Steps: match.Keys(keys), Guarded: true})
	}
}

func compileAmount(text string) (*expr.CEL, error) {
	program, err := expr.CompileCEL(text)
	if err == nil && !program.MayGive(cel.IntType, cel.UintType, cel.DoubleType, cel.StringType, cel.ListType(cel.DynType), apiservercel.QuantityType, cel.OptionalType(cel.DynType)) {
		return nil, errNoAmount
	}
	return program, err
}
