package spec

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"
	"strings"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/labels"
	apiservercel "k8s.io/apiserver/pkg/cel"

	"github.com/tidemark/tidemark/internal/expr"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/times"
	"github.com/tidemark/tidemark/reconcile/quota/internal/amount"
)

var (
	errNoAmount = errors.New("it must give a number, a quantity, or a list of them")
	faultSeed   = maphash.MakeSeed()
)

// Usage is what an object counts for. Whatever could not be read is among the faults, and counts 0.
type Usage struct {
	Amount amount.Amount
	Faults []Fault
	// Until, if set, is when the amount changes although the object does not.
	Until time.Time
	// matched is set if a path found anything, or a selector holds.
	matched bool
}

// Fault is a value or an expression that could not be read.
type Fault struct {
	// Message names the field, and never quotes its value.
	Message string
	// value tells one bad value from another in the same field.
	value uint64
}

func (u Usage) FirstFault() string {
	if len(u.Faults) == 0 {
		return ""
	}
	return u.Faults[0].Message
}

// NewFault returns a fault that u has and before did not.
func (u Usage) NewFault(before Usage) (Fault, bool) {
	for _, fault := range u.Faults {
		if !slices.Contains(before.Faults, fault) {
			return fault, true
		}
	}
	return Fault{}, false
}

// maxFaults bounds the faults of one expression. The last stands for all from there on.
const maxFaults = 256

func (u *Usage) fail(subject string, err error, value any) {
	if n := len(u.Faults); n >= maxFaults {
		u.Faults[n-1].value += maphash.String(faultSeed, fmt.Sprint(value))
		return
	}
	u.Faults = append(u.Faults, Fault{subject + " " + err.Error(), maphash.String(faultSeed, fmt.Sprint(value))})
}

// Reading is one object being measured. It evaluates each expression once, however many meters ask.
type Reading struct {
	object *kube.Object
	values map[expression]Usage
}

type expression struct{ sort, text string }

func Read(object *kube.Object) *Reading {
	if object == nil {
		return nil
	}
	return &Reading{object, map[expression]Usage{}}
}

// Paths passes over the paths that have been followed, and whether each found anything.
func (r *Reading) Paths(yield func(path string, found bool) bool) {
	for e, usage := range r.values {
		if e.sort == "path" && !yield(e.text, usage.matched) {
			return
		}
	}
}

// Measure returns the object's usage by a meter. A nil Reading is no object, and uses nothing.
func (r *Reading) Measure(m *Meter) Usage {
	var total Usage
	if r == nil || !m.InScope(r.object.Labels) {
		return total
	}
	for i := range m.sources {
		t := &m.sources[i]
		if !r.selected(t, &total) {
			continue
		}
		value := r.value(t)
		total.Faults, total.Until = append(total.Faults, value.Faults...), times.Earliest(total.Until, value.Until)
		if t.subtracts {
			total.Amount = amount.Sub(total.Amount, value.Amount)
		} else {
			total.Amount = amount.Add(total.Amount, value.Amount)
		}
	}
	if err := amount.Check(total.Amount); err != nil {
		if errors.Is(err, amount.ErrAbsurd) {
			total.fail("the object's total", err, amount.Text(total.Amount))
		}
		total.Amount = amount.Amount{}
	}
	return total
}

// selected applies a source's selectors. One that fails is a fault unless another one matches.
func (r *Reading) selected(t *compiledSource, usage *Usage) bool {
	var failed Usage
	for i := range t.selectors {
		if r.matches(&t.selectors[i], &failed) {
			return true
		}
	}
	usage.Faults = append(usage.Faults, failed.Faults...)
	return len(t.selectors) == 0
}

func (r *Reading) matches(s *selector, usage *Usage) bool {
	passes := func(e expression, test func(map[string]any) (bool, error), fields ...expr.Field) bool {
		result := r.once(e, func() (result Usage) {
			content, err := r.object.Part(fields...)
			if err == nil {
				result.matched, err = test(content)
			}
			if err != nil {
				result.fail("the selector "+brief(e.text)+" fails:", err, nil)
			}
			return result
		})
		usage.Faults = append(usage.Faults, result.Faults...)
		return result.matched
	}
	if !s.labels.Matches(labels.Set(r.object.Labels)) {
		return false
	}
	for _, test := range s.fields {
		if !passes(expression{"field", test.String()}, test.Matches, test.Path().Field()) {
			return false
		}
	}
	for _, condition := range s.conditions {
		if !passes(expression{"condition", condition.String()}, condition.Holds, condition.Fields()...) {
			return false
		}
	}
	return true
}

func (r *Reading) value(t *compiledSource) Usage {
	switch {
	case t.size:
		return r.once(expression{sort: "size"}, r.size)
	case t.path != nil:
		return r.once(expression{"path", t.path.String()}, func() Usage { return r.follow(t.path) })
	case t.resource != nil && t.resource.pod:
		return r.once(expression{"resource", t.resource.text}, func() Usage { return t.resource.chargePod(r.object, time.Now()) })
	case t.resource != nil:
		return r.once(expression{"resource", t.resource.text}, func() Usage { return t.resource.chargeClaim(r.object) })
	case t.program != nil:
		return r.once(expression{"cel", t.program.String()}, func() Usage { return r.evaluate(t.program) })
	}
	return Usage{Amount: amount.Of(1)}
}

func (r *Reading) once(e expression, compute func() Usage) Usage {
	if _, known := r.values[e]; !known {
		r.values[e] = compute()
	}
	return r.values[e]
}

func (r *Reading) follow(path *expr.Path) (usage Usage) {
	var values []any
	content, err := r.object.Part(path.Field())
	if err == nil {
		values, err = path.Values(content)
	}
	if errors.Is(err, kube.ErrPartTooLarge) {
		// Such an object is stored unreviewed if the path finds nothing in it, and must not gain a value unseen.
		usage.fail("the path", err, r.object.Generation)
	} else if err != nil {
		usage.fail("the path", err, nil)
	}
	usage.sum(path.String(), values)
	usage.matched = len(values) > 0
	return usage
}

func (r *Reading) evaluate(program *expr.CEL) (usage Usage) {
	var result ref.Val
	content, err := r.object.Part(program.Fields()...)
	if err == nil {
		result, err = program.Eval(content)
	}
	if err != nil {
		usage.fail("the expression "+brief(program.String())+" fails:", err, nil)
		return usage
	}
	usage.sum("the result of "+brief(program.String()), result)
	return usage
}

// sum adds a value from JSON or CEL, or each one of a list.
func (u *Usage) sum(subject string, value any) {
	var text string
	switch v := value.(type) {
	case nil, types.Null:
		return
	case []any:
		for _, item := range v {
			u.sum(subject, item)
		}
		return
	case traits.Lister:
		for items := v.Iterator(); items.HasNext() == types.True; {
			u.sum(subject, items.Next())
		}
		return
	case *types.Optional:
		if v.HasValue() {
			u.sum(subject, v.GetValue())
		}
		return
	case apiservercel.Quantity:
		u.take(subject, *v.Quantity, amount.Check(*v.Quantity), v.AsApproximateFloat64())
		return
	case ref.Val:
		u.sum(subject, v.Value())
		return
	case string, int64, uint64, float64:
		text = fmt.Sprint(v) // The shortest text that gives a float is what its author wrote.
	}
	parsed, err := amount.Parse(text)
	u.take(subject, parsed, err, value)
}

func (u *Usage) take(subject string, a amount.Amount, err error, value any) {
	if err != nil {
		u.fail(subject, err, value)
		return
	}
	u.Amount = amount.Add(u.Amount, a)
}

func brief(text string) string {
	const most = 80
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most]) + "…"
	}
	return "`" + text + "`"
}

const (
	// envelopeBytes stands for the type, and for the metadata that the API server writes, which differs between a review and what is stored.
	envelopeBytes = 256
	// freeBytes of Tidemark's own keys and of finalizers are not charged, so that a full quota stops nobody from keeping an object.
	freeBytes = 1024
	ownPrefix = "tidemark.dev/"
)

type length int

func (l *length) UnmarshalJSON(value []byte) error {
	*l = length(len(value))
	return nil
}

// size is about the bytes of the object's JSON, without its managedFields.
func (r *Reading) size() (usage Usage) {
	var members map[string]length
	var meta struct {
		Name        string            `json:"name"`
		Labels      map[string]length `json:"labels"`
		Annotations map[string]length `json:"annotations"`
		Owners      length            `json:"ownerReferences"`
		Finalizers  length            `json:"finalizers"`
	}
	if err := cmp.Or(r.object.Decode(&members), r.object.DecodeField("metadata", &meta)); err != nil {
		usage.fail("its size cannot be measured:", err, nil)
		return usage
	}
	for _, key := range []string{"apiVersion", "kind", "metadata"} {
		delete(members, key)
	}
	charged, own := envelopeBytes+len(meta.Name)+int(meta.Owners), int(meta.Finalizers)
	for _, fields := range []map[string]length{members, meta.Labels, meta.Annotations} {
		for key, value := range fields {
			if bytes := len(`"":,`) + len(key) + int(value); strings.HasPrefix(key, ownPrefix) {
				own += bytes
			} else {
				charged += bytes
			}
		}
	}
	return Usage{Amount: amount.Of(int64(charged + max(0, own-freeBytes)))}
}
