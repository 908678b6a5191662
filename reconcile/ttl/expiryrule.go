package ttl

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

// ExpiryRules is the resource in which tenants set their own TTLs.
var ExpiryRules = kube.Resource{
	Group: v1alpha1.GroupVersion.Group, Version: v1alpha1.GroupVersion.Version, Name: "expiryrules", Kind: v1alpha1.KindExpiryRule, Namespaced: true,
}

const (
	// maxExpiryRules is the most that apply in one namespace, which bounds the work for each object.
	maxExpiryRules = 20
	// defaultNewlyOverdue is an ExpiryRule's maxNewlyOverdue if it gives none.
	defaultNewlyOverdue = 100
	// maxGroupByBytes bounds the one field that the CRD cannot, since it is a word or a mapping.
	maxGroupByBytes = 512

	forever = config.Duration(times.Forever)
)

// expiryRule is one generation of an ExpiryRule's spec. It is never changed.
type expiryRule struct {
	name       string
	uid        types.UID
	generation int64
	// specDigest tells apart two specs of one generation, as a restore of etcd allows.
	specDigest [sha256.Size]byte

	kind            string
	selector        *config.Selector
	outcome         config.Outcome
	after           config.Duration
	keepLast        *config.KeepLast
	notifyBefore    *config.Duration
	priority        int32
	maxNewlyOverdue int
	dryRun          bool
	// problem is why it cannot be read. A selector or an outcome that cannot be read selects everything.
	problem error
}

// storedRule is an ExpiryRule as the cluster has it.
type storedRule struct {
	*expiryRule
	created         time.Time
	resourceVersion string
	status          v1alpha1.ExpiryRuleStatus
}

func readExpiryRule(object *kube.Object) storedRule {
	r := &expiryRule{name: object.Name, uid: object.UID, generation: object.Generation, maxNewlyOverdue: defaultNewlyOverdue}
	var typed v1alpha1.ExpiryRule
	if r.problem = object.Decode(&typed); r.problem == nil {
		r.readSpec(&typed.Spec)
	} else {
		r.kind, r.priority = typed.Spec.Kind, math.MaxInt32
	}
	written, _ := json.Marshal(typed.Spec) //nolint:errchkjson // It was read from JSON.
	r.specDigest = sha256.Sum256(written)
	return storedRule{r, object.Created, object.ResourceVersion, typed.Status}
}

func (r *expiryRule) readSpec(spec *v1alpha1.ExpiryRuleSpec) {
	r.kind, r.priority, r.dryRun = spec.Kind, spec.Priority, spec.DryRun
	if spec.MaxNewlyOverdue != nil {
		r.maxNewlyOverdue = int(*spec.MaxNewlyOverdue)
	}
	read := &reader{}
	ok := func(field string, err error) bool {
		if err != nil {
			read.fail("spec."+field, err)
		}
		return err == nil
	}
	if selector := new(config.Selector); spec.Selector != "" && ok("selector", selector.UnmarshalText([]byte(spec.Selector))) {
		r.selector = selector
	}
	if spec.Outcome != "" {
		ok("outcome", r.outcome.UnmarshalText([]byte(spec.Outcome)))
	}
	ok("after", r.after.UnmarshalText([]byte(spec.After)))
	if spec.NotifyBefore != "" {
		r.notifyBefore = new(config.Duration)
		if ok("notifyBefore", r.notifyBefore.UnmarshalText([]byte(spec.NotifyBefore))) && *r.notifyBefore == forever {
			ok("notifyBefore", errors.New("it must be finite; write a duration such as 1d"))
		}
	}
	if spec.KeepLast != nil {
		var err error
		r.keepLast, err = readKeepLast(spec.KeepLast)
		ok("keepLast", err)
	}
	if r.problem = read.err; r.problem != nil {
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

func (r *expiryRule) same(other *expiryRule) bool {
	return r.uid == other.uid && r.generation == other.generation && r.specDigest == other.specDigest
}

// isFor reports whether the rule is about a policy's kind. A bare name that two delegated kinds
// share means the one of the core group, if either is.
func (r *expiryRule) isFor(p *policy) bool {
	name, group, qualified := strings.Cut(r.kind, ".")
	named := strings.EqualFold(name, p.resource.Kind) || strings.EqualFold(name, p.resource.Name)
	return r.kind == "" || named && (group == p.resource.Group || !qualified && !p.sharesName)
}

// sharesName reports whether the config also delegates a kind of this name in another group.
func sharesName(c *config.Config, resource kube.Resource) bool {
	return slices.ContainsFunc(c.TTL, func(r config.TTLRule) bool {
		return r.Delegate != nil && r.APIVersion.Group() != resource.Group && kube.Served{Resource: resource}.Named(r.Kind)
	})
}

// oldestFirst is the order in which the rules of a namespace count towards maxExpiryRules.
func oldestFirst(a, b storedRule) int {
	return cmp.Or(a.created.Compare(b.created), cmp.Compare(a.name, b.name))
}

// applying picks from a namespace's rules, oldest first, those that apply to a policy's kind.
func applying(rules []storedRule, p *policy) (picked []storedRule) {
	for _, r := range rules[:min(len(rules), maxExpiryRules)] {
		if r.isFor(p) {
			picked = append(picked, r)
		}
	}
	return picked
}
