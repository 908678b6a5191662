package spec

import (
	"cmp"
	"fmt"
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
	Paths   []string

	scope   []labels.Selector
	sources []compiledSource
}

// Lookup is the way to a field, and the place in the spec that names it.
type Lookup struct {
	At    *field.Path
	Steps expr.Field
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
	fields     []*expr.FieldSelector
	conditions []*expr.CEL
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

// builtInVersions are the preferred versions of Kubernetes' own groups with kinds that can be counted.
var builtInVersions = map[string]string{
	"apps": "v1", "autoscaling": "v2", "batch": "v1", "policy": "v1", "discovery.k8s.io": "v1", "networking.k8s.io": "v1",
	"rbac.authorization.k8s.io": "v1", "resource.k8s.io": "v1", "storage.k8s.io": "v1", "coordination.k8s.io": "v1", "events.k8s.io": "v1",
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

func (m *Meter) InScope(objectLabels map[string]string) bool {
	return anyMatches(m.scope, objectLabels)
}

func (c Compiler) setMeters(q *Quota, spec *v1alpha1.QuotaSpec, root *field.Path) {
	at := root.Child("sources")
	if len(spec.Sources) == 0 {
		q.note(field.Required(at, "say what to count"))
	}
	scope := q.labelSelectors(spec.ScopeSelectors, root.Child("scopeSelectors"))

	var kinds []schema.GroupVersionKind
	indexes, sources := map[schema.GroupVersionKind][]int{}, map[schema.GroupVersionKind][]v1alpha1.Source{}
	for i, source := range spec.Sources {
		source.APIVersion, source.Op = cmp.Or(source.APIVersion, "v1"), cmp.Or(source.Op, v1alpha1.OpAdd)
		kind, wrong, problem := c.kindOf(&source, kinds)
		if problem != "" {
			q.invalid(at.Index(i).Child(wrong), problem)
			continue
		}
		if indexes[kind] == nil {
			kinds, q.FirstSource = append(kinds, kind), append(q.FirstSource, i)
		}
		indexes[kind], sources[kind] = append(indexes[kind], i), append(sources[kind], source)
	}

	for _, kind := range kinds {
		id := Digest(spec.ScopeSelectors, sources[kind])
		meter := c.Known[id]
		if meter == nil {
			meter = &Meter{ID: id, Kind: kind, Source: kind.GroupKind().String(), Constant: len(scope) == 0, scope: scope}
			for n, i := range indexes[kind] {
				meter.add(q, &sources[kind][n], at.Index(i))
			}
		}
		if !slices.ContainsFunc(sources[kind], func(s v1alpha1.Source) bool { return s.Op != v1alpha1.OpSub }) {
			q.invalid(at.Index(indexes[kind][0]).Child("op"),
				"sub acts within one object, so it needs a source with op add, count or size on "+kind.Kind)
		}
		q.Meters = append(q.Meters, meter)
	}
}

func (c Compiler) kindOf(source *v1alpha1.Source, earlier []schema.GroupVersionKind) (_ schema.GroupVersionKind, field, problem string) {
	gv, err := schema.ParseGroupVersion(source.APIVersion)
	if version := builtInVersions[source.APIVersion]; version != "" {
		gv = schema.GroupVersion{Group: source.APIVersion, Version: version}
	}
	kind := gv.WithKind(source.Kind)
	switch {
	case err != nil || len(validation.IsDNS1035Label(gv.Version)) > 0 || (gv.Group != "" && len(validation.IsDNS1123Subdomain(gv.Group)) > 0):
		return kind, "apiVersion", "write one version, such as v1 or tekton.dev/v1; `kubectl api-versions` lists them"
	case len(validation.IsDNS1035Label(strings.ToLower(kind.Kind))) > 0:
		return kind, "kind", "write one kind, such as Pod"
	case slices.Contains(uncountable, kind.GroupKind()):
		return kind, "kind", kind.Kind + " cannot be counted: refusing one could stop the cluster or the daemon"
	case c.KCP && slices.Contains(builtIntoKCP, kind.GroupKind()):
		return kind, "kind", kind.Kind + " cannot be limited on kcp, which lets a provider review only the kinds that it exports"
	}
	for _, other := range earlier {
		if other.GroupKind() == kind.GroupKind() && other != kind {
			return kind, "apiVersion", "an earlier source reads this kind as " + other.GroupVersion().String() + "; use one version"
		}
	}
	return kind, "", ""
}

func (m *Meter) add(q *Quota, source *v1alpha1.Source, at *field.Path) {
	t := compiledSource{subtracts: source.Op == v1alpha1.OpSub, size: source.Op == v1alpha1.OpSize}
	var err error
	switch {
	case t.size && source.Resource+source.Path+source.CEL != "":
		q.invalid(at, "size takes no path, cel or resource")
	case t.size:
		m.ReadsContent = true
	case source.Resource != "" && (source.Op == v1alpha1.OpCount || source.Path != "" || source.CEL != ""):
		q.invalid(at, "resource goes with neither path, cel nor count")
	case source.Op == v1alpha1.OpCount:
		if source.Path != "" || source.CEL != "" {
			q.invalid(at, "count takes neither path nor cel")
		}
	case source.Op != v1alpha1.OpAdd && source.Op != v1alpha1.OpSub:
		q.invalid(at.Child("op"), "write add, sub, count or size")
	case source.Resource != "":
		t.resource, err = parseResource(m.Kind, source.Resource)
		m.ReadsContent = q.accepts(at.Child("resource"), err)
	case (source.Path == "") == (source.CEL == ""):
		q.invalid(at, "add and sub need either path or cel, or a resource")
	case source.Path != "":
		if t.path, err = expr.ParsePath(source.Path); q.accepts(at.Child("path"), err) {
			m.follows(t.path, at.Child("path"))
			m.Paths = append(m.Paths, t.path.String())
		}
	default:
		if t.program, err = compileAmount(source.CEL); q.accepts(at.Child("cel"), err) {
			m.evaluates(t.program, at.Child("cel"))
		}
	}

	for i, written := range source.Selectors {
		at := at.Child("selectors").Index(i)
		s := selector{labels: q.labelSelector(&written.LabelSelector, at)}
		for j, text := range written.FieldSelectors {
			if test, err := expr.ParseFieldSelector(text); q.accepts(at.Child("fieldSelectors").Index(j), err) {
				s.fields = append(s.fields, test)
				m.follows(test.Path(), at.Child("fieldSelectors").Index(j))
			}
		}
		for j, text := range written.CELExpressions {
			if condition, err := expr.CompileCondition(text); q.accepts(at.Child("celExpressions").Index(j), err) {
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
		m.Lookups = append(m.Lookups, Lookup{At: at, Steps: keys, Guarded: true})
	}
}

func compileAmount(text string) (*expr.CEL, error) {
	program, err := expr.CompileCEL(text)
	if err == nil && !program.MayGive(cel.IntType, cel.UintType, cel.DoubleType, cel.StringType,
		cel.ListType(cel.DynType), apiservercel.QuantityType, cel.OptionalType(cel.DynType)) {
		return nil, errNoAmount
	}
	return program, err
}
