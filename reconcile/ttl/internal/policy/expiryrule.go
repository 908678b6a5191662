package policy

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/tidemark/tidemark/api/v1alpha1"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
)

var ExpiryRules = kube.Resource{
	Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version, Name: "expiryrules", Kind: v1alpha1.KindExpiryRule, Namespaced: true,
}

const (
	// MaxExpiryRules is the most that apply in one namespace, which bounds the work for each object.
	MaxExpiryRules = 20
	// maxGroupByBytes bounds the one field that the CRD cannot, since it is a word or a mapping.
	maxGroupByBytes = 512

	Forever = config.Duration(times.Forever)
)

// ExpiryRule is one generation of an ExpiryRule's spec. It is never changed.
type ExpiryRule struct {
	Name       string
	UID        types.UID
	Generation int64
	// specDigest tells apart two specs of one generation, as a restore of etcd allows.
	specDigest [sha256.Size]byte
	// Digest is what a halt goes by. A dry run leaves it the same.
	Digest string

	Kind         string
	Selector     *config.Selector
	outcome      config.Outcome
	After        config.Duration
	keepLast     *config.KeepLast
	notifyBefore *config.Duration
	Priority     int32
	// MaxNewlyOverdue is nil if it gives none.
	MaxNewlyOverdue *int32
	DryRun          bool
	// problem is why it cannot be read. A selector or an outcome that cannot be read selects everything.
	problem error
}

type StoredRule struct {
	*ExpiryRule
	Created         time.Time
	ResourceVersion string
	Status          v1alpha1.ExpiryRuleStatus
}

func ReadExpiryRule(object *kube.Object) StoredRule {
	r := &ExpiryRule{Name: object.Name, UID: object.UID, Generation: object.Generation}
	var typed v1alpha1.ExpiryRule
	if r.problem = object.Decode(&typed); r.problem == nil {
		r.readSpec(&typed.Spec)
	} else {
		// It still has to keep the objects of its kind, and its halt.
		var rest struct {
			Spec struct {
				Kind string `json:"kind"`
			} `json:"spec"`
			Status v1alpha1.ExpiryRuleStatus `json:"status"`
		}
		_ = object.Decode(&rest)
		r.Kind, r.Priority, typed.Status = rest.Spec.Kind, math.MaxInt32, rest.Status
	}
	r.specDigest = digestOf(typed.Spec)
	typed.Spec.DryRun, typed.Spec.NotifyBefore = false, ""
	r.Digest = fmt.Sprintf("%.8x", digestOf(typed.Spec))
	return StoredRule{r, object.Created, object.ResourceVersion, typed.Status}
}

func (r *ExpiryRule) readSpec(spec *v1alpha1.ExpiryRuleSpec) {
	r.Kind, r.Priority, r.DryRun = spec.Kind, spec.Priority, spec.DryRun
	r.MaxNewlyOverdue = spec.MaxNewlyOverdue
	ok := func(field string, err error) bool {
		if err != nil && r.problem == nil {
			r.problem = fmt.Errorf("spec.%s: %w", field, err)
		}
		return err == nil
	}
	if selector := new(config.Selector); spec.Selector != "" && ok("selector", selector.UnmarshalText([]byte(spec.Selector))) {
		r.Selector = selector
	}
	if spec.Outcome != "" {
		ok("outcome", r.outcome.UnmarshalText([]byte(spec.Outcome)))
	}
	ok("after", r.After.UnmarshalText([]byte(spec.After)))
	if spec.NotifyBefore != "" {
		r.notifyBefore = new(config.Duration)
		if ok("notifyBefore", r.notifyBefore.UnmarshalText([]byte(spec.NotifyBefore))) && *r.notifyBefore == Forever {
			ok("notifyBefore", errors.New("it must be finite; write a duration such as 1d"))
		}
	}
	if spec.KeepLast != nil {
		var err error
		r.keepLast, err = readKeepLast(spec.KeepLast)
		ok("keepLast", err)
	}
	if r.problem != nil {
		r.keepLast, r.notifyBefore = nil, nil
	}
}

func readKeepLast(spec *v1alpha1.KeepLast) (*config.KeepLast, error) {
	keepLast := &config.KeepLast{Count: int(spec.Count)}
	if spec.Count < 1 {
		return nil, errors.New("count must be 1 or more")
	}
	if spec.GroupBy == nil {
		return keepLast, nil
	}
	if len(spec.GroupBy.Raw) > maxGroupByBytes {
		return nil, errors.New("groupBy: it is too long; write owner, or {label: KEY}")
	}
	var word string
	var keys map[string]string
	if json.Unmarshal(spec.GroupBy.Raw, &keys) == nil && len(keys) == 1 && keys["label"] != "" {
		return keepLast, keepLast.GroupBy.Label.UnmarshalText([]byte(keys["label"]))
	}
	_ = json.Unmarshal(spec.GroupBy.Raw, &word) // What is no word gets the error of a wrong one.
	if err := keepLast.GroupBy.UnmarshalText([]byte(word)); err != nil {
		return nil, fmt.Errorf("groupBy: %w", err)
	}
	return keepLast, nil
}

func (r *ExpiryRule) Same(other *ExpiryRule) bool {
	return r.UID == other.UID && r.Generation == other.Generation && r.specDigest == other.specDigest
}

// IsFor reports whether the rule is about a policy's kind. A bare name that two delegated kinds
// share means the one of the core group, if either is.
func (r *ExpiryRule) IsFor(p *Policy) bool {
	name, group, qualified := strings.Cut(r.Kind, ".")
	named := strings.EqualFold(name, p.Resource.Kind) || strings.EqualFold(name, p.Resource.Name)
	return r.Kind == "" || named && (group == p.Resource.Group || !qualified && !p.sharesName)
}

// sharesName reports whether the config also delegates a kind of this name in another group.
func sharesName(c *config.Config, resource kube.Resource) bool {
	return slices.ContainsFunc(c.TTL, func(r config.TTLRule) bool {
		return r.Delegate != nil && r.APIVersion.Group() != resource.Group && kube.Served{Resource: resource}.Named(r.Kind)
	})
}

// OldestFirst is the order in which the rules of a namespace count towards maxExpiryRules.
func OldestFirst(a, b StoredRule) int {
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Name, b.Name))
}

func digestOf(spec v1alpha1.ExpiryRuleSpec) [sha256.Size]byte {
	written, _ := json.Marshal(spec) //nolint:errchkjson // It was read from JSON.
	return sha256.Sum256(written)
}

// NoSoonerThan reports whether an edit of the rule is sure to make nothing go sooner.
func (r *ExpiryRule) NoSoonerThan(old *ExpiryRule) bool {
	match := func(r *ExpiryRule) string { return fmt.Sprint(r.Kind, r.Selector, r.outcome, r.Priority, r.keepLast) }
	return old != nil && old.problem == nil && !old.DryRun && match(r) == match(old) && r.After >= old.After
}
