// Package spec turns what an admin wrote into something that can price objects.
package spec

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"path"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/reconcile/quota/internal/ledger"
)

// The resources of Tidemark's own API.
var (
	CustomQuotas       = own("customquotas", v1alpha1.KindCustomQuota, true)
	GlobalCustomQuotas = own("globalcustomquotas", v1alpha1.KindGlobalCustomQuota, false)
	Ledgers            = own("quantityledgers", v1alpha1.KindQuantityLedger, true)
	Quotas             = []kube.Resource{CustomQuotas, GlobalCustomQuotas}
)

func own(name, kind string, namespaced bool) kube.Resource {
	return kube.Resource{Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version, Name: name, Kind: kind, Namespaced: namespaced}
}

// Quota is one generation of a CustomQuota or a GlobalCustomQuota, compiled. It never changes.
type Quota struct {
	// Key has no namespace for a GlobalCustomQuota.
	kube.Key
	UID types.UID
	ledger.Terms
	Enforcement v1alpha1.Enforcement
	PerClaim    bool
	// Meters has one for each kind.
	Meters []*Meter
	// FirstSource has the index in spec.sources at which each meter starts.
	FirstSource []int
	// Per is the label by whose values namespaces are grouped, if they are.
	Per string
	// NamespaceSelectors also ask for that label.
	NamespaceSelectors []metav1.LabelSelector
	// Problems says what is wrong with the spec. A quota that has any has no meters.
	Problems field.ErrorList

	namespaces []labels.Selector
	workspaces Globs
	overrides  map[string][]ledger.Terms
}

type Compiler struct {
	// KCP is true where quotas are kept in a kcp provider's workspace.
	KCP bool
	// Known has, by ID, meters that need not be compiled again.
	Known map[string]*Meter
}

func (c Compiler) Compile(object *kube.Object) *Quota {
	q := &Quota{Key: object.Key, UID: object.UID, Terms: ledger.Terms{Generation: object.Generation}}
	root := field.NewPath("spec")
	var document struct {
		Spec struct {
			v1alpha1.GlobalQuotaSpec
			// These hide the spec's own fields, since a Quantity would try to parse any exponent.
			Limit     json.RawMessage   `json:"limit"`
			Overrides []writtenOverride `json:"overrides"`
		} `json:"spec"`
	}
	if err := object.Decode(&document); err != nil {
		q.invalid(root, "does not fit the schema; apply this version's CRDs")
		return q
	}
	spec := document.Spec.GlobalQuotaSpec

	q.Limit = q.parseLimit(document.Spec.Limit, root.Child("limit"))
	q.Enforcement = cmp.Or(spec.Enforcement, v1alpha1.Deny)
	q.PerClaim = spec.Options.EmitMetricPerClaimUsage
	q.NamespaceSelectors, q.workspaces = spec.NamespaceSelectors, spec.Workspaces
	q.setPer(spec.Per, root.Child("per"))
	q.setOverrides(document.Spec.Overrides, root.Child("overrides"))
	q.namespaces = q.labelSelectors(q.NamespaceSelectors, root.Child("namespaceSelectors"))
	c.checkWorkspaces(q, root.Child("workspaces"))
	c.setMeters(q, &spec.QuotaSpec, root)
	if len(q.Problems) > 0 {
		q.Meters = nil
		return q
	}
	var ids []string
	for _, meter := range q.Meters {
		ids = append(ids, meter.ID)
	}
	q.Basis = Digest(ids, spec.NamespaceSelectors, spec.Workspaces)
	if q.Per != "" {
		q.Basis = Digest(q.Basis, q.Per)
	}
	return q
}

func (c Compiler) checkWorkspaces(q *Quota, at *field.Path) {
	switch {
	case c.KCP && !q.Global():
		q.note(field.Forbidden(field.NewPath("kind"), "on kcp, write a GlobalCustomQuota with spec.workspaces"))
	case c.KCP && len(q.workspaces) == 0:
		q.note(field.Required(at, `on kcp, say which workspaces get this limit, such as ["root:tenants:*"]`))
	case !c.KCP && len(q.workspaces) > 0:
		q.note(field.Forbidden(at, "only kcp has workspaces; remove the field, or set clusters.kcp in the daemon's config"))
	}
	for i, glob := range q.workspaces {
		if _, err := path.Match(glob, ""); err != nil || glob == "" {
			q.invalid(at.Index(i), "it is not a glob such as root:tenants:*")
		}
	}
}

func (q *Quota) Global() bool { return q.Namespace == "" }

func ResourceOf(key kube.Key) kube.Resource {
	if key.Namespace == "" {
		return GlobalCustomQuotas
	}
	return CustomQuotas
}

func (q *Quota) Resource() kube.Resource { return ResourceOf(q.Key) }

func (q *Quota) String() string { return q.Resource().Kind + " " + q.Key.String() }

func (q *Quota) Denies() bool { return q.Enforcement == v1alpha1.Deny }

func (q *Quota) Meter(kind schema.GroupVersionKind) *Meter {
	if i := slices.IndexFunc(q.Meters, func(m *Meter) bool { return m.Kind == kind }); i >= 0 {
		return q.Meters[i]
	}
	return nil
}

func (q *Quota) SelectsNamespaces() bool { return len(q.namespaces) > 0 }

func (q *Quota) Selects(namespaceLabels map[string]string) bool {
	return anyMatches(q.namespaces, namespaceLabels)
}

// CoversWorkspace reports whether the quota applies in the kcp workspace at a path. Off kcp it does.
func (q *Quota) CoversWorkspace(workspacePath string) bool {
	return len(q.workspaces) == 0 || q.workspaces.Has(workspacePath)
}

// LedgerKey names the quota's ledger for a partition. A global quota's is in the home namespace.
// The name follows the UID, so that a quota never inherits the ledger of a deleted namesake.
func (q *Quota) LedgerKey(home string, part Partition) kube.Key {
	const maxPrefix = 200
	identity := string(q.UID) + "/" + part.Workspace
	if part.Group != "" {
		identity += "/" + q.Per + "=" + part.Group
	}
	sum := sha256.Sum256([]byte(identity))
	prefix := strings.TrimRight(q.Name[:min(len(q.Name), maxPrefix)], ".-")
	return kube.Key{Namespace: cmp.Or(q.Namespace, home), Name: prefix + "-" + hex.EncodeToString(sum[:6])}
}

func Digest(values ...any) string {
	encoded, _ := json.Marshal(values) //nolint:errchkjson // API types always encode.
	sum := sha256.Sum256(encoded)
	return hex.EncodeToString(sum[:8])
}

func (q *Quota) note(problem *field.Error) { q.Problems = append(q.Problems, problem) }

func (q *Quota) invalid(at *field.Path, detail string) {
	q.note(field.Invalid(at, field.OmitValueType{}, detail))
}

// accepts reports whether a field has compiled, and notes the problem if not.
func (q *Quota) accepts(at *field.Path, err error) bool {
	if err != nil {
		q.invalid(at, err.Error())
	}
	return err == nil
}

func (q *Quota) labelSelectors(selectors []metav1.LabelSelector, at *field.Path) (compiled []labels.Selector) {
	for i := range selectors {
		compiled = append(compiled, q.labelSelector(&selectors[i], at.Index(i)))
	}
	return compiled
}

func (q *Quota) labelSelector(selector *metav1.LabelSelector, at *field.Path) labels.Selector {
	compiled, err := metav1.LabelSelectorAsSelector(selector)
	if !q.accepts(at, err) {
		return labels.Nothing()
	}
	return compiled
}

// Globs are patterns of names, such as those of the namespaces in which no quota applies.
type Globs []string

func (g Globs) Has(name string) bool {
	return slices.ContainsFunc(g, func(glob string) bool {
		matched, _ := path.Match(glob, name)
		return matched
	})
}

func anyMatches(selectors []labels.Selector, set labels.Set) bool {
	return len(selectors) == 0 || slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(set) })
}
