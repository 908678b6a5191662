package spec

import (
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"strconv"
	"time"

	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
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
	// matched is set if a path found anything.
	matched bool
}

// Fault is a value or an expression that could not be read.
type Fault struct {
	// Message names the field, and never quotes its value.
	Message string
	// value tells one bad value from another in the same field.
	value uint64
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
	labels     map[string]string
	generation int64
	// content returns the object with at least these fields.
	content func(...expr.Field) (map[string]any, error)
	decode  func(into any) error
	values  map[expression]Usage
	tests   map[expression]outcome
}

type expression struct {
	cel, resource bool
	text          string
}

type outcome struct {
	holds bool
	err   error
}

// Read returns a Reading of an object.
func Read(object *kube.Object) *Reading {
	return &Reading{labels: object.Labels, generation: object.Generation, content: object.Part, decode: object.Decode}
}

// NewReading returns a Reading of an object that has no JSON. It asks for the content only if a source needs it.
func NewReading(labels map[string]string, content func() (map[string]any, error)) *Reading {
	whole := func(...expr.Field) (map[string]any, error) { return content() }
	return &Reading{labels: labels, content: whole, decode: func(into any) error {
		fields, err := content()
		if err != nil {
			return err
		}
		return runtime.DefaultUnstructuredConverter.FromUnstructured(fields, into)
	}}
}

// Paths passes over the paths that have been followed, and whether each found anything.
func (r *Reading) Paths() iter.Seq2[string, bool] {
	return func(yield func(string, bool) bool) {
		for e, usage := range r.values {
			if !e.cel && !e.resource && !yield(e.text, usage.matched) {
				return
			}
		}
	}
}

// Measure returns the object's usage by a meter. A nil Reading is no object, and uses nothing.
func (r *Reading) Measure(m *Meter) Usage {
	var total Usage
	if r == nil || !m.InScope(r.labels) {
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
	passes := func(e expression, fields []expr.Field, test func(map[string]any) (bool, error)) bool {
		result := remember(&r.tests, e, func() (result outcome) {
			var content map[string]any
			if content, result.err = r.content(fields...); result.err == nil {
				result.holds, result.err = test(content)
			}
			return result
		})
		if result.err != nil {
			usage.fail("the selector "+brief(e.text)+" fails:", result.err, nil)
		}
		return result.err == nil && result.holds
	}
	if !s.labels.Matches(labels.Set(r.labels)) {
		return false
	}
	for _, test := range s.fields {
		if !passes(expression{text: test.text}, []expr.Field{test.Path().Field()}, test.Matches) {
			return false
		}
	}
	for _, condition := range s.conditions {
		if !passes(expression{cel: true, text: condition.String()}, condition.Fields(), condition.Holds) {
			return false
		}
	}
	return true
}

func (r *Reading) value(t *compiledSource) Usage {
	switch {
	case t.size:
		return remember(&r.values, expression{resource: true}, r.size)
	case t.path != nil:
		return remember(&r.values, expression{text: t.path.String()}, func() Usage { return r.follow(t.path) })
	case t.resource != nil:
		return remember(&r.values, expression{resource: true, text: t.resource.text}, func() Usage { return t.resource.charge(r.decode, time.Now()) })
	case t.program != nil:
		return remember(&r.values, expression{cel: true, text: t.program.String()}, func() Usage { return r.evaluate(t.program) })
	}
	return Usage{Amount: amount.Of(1)}
}

func (r *Reading) follow(path *expr.Path) (usage Usage) {
	var values []any
	content, err := r.content(path.Field())
	if err == nil {
		values, err = path.Values(content)
	}
	if errors.Is(err, kube.ErrPartTooLarge) {
		// Such an object is stored unreviewed if the path finds nothing in it, and must not gain a value unseen.
		usage.fail("the path", err, r.generation)
	} else if err != nil {
		usage.fail("the path", err, nil)
	}
	usage.sum(path.String(), values)
	usage.matched = len(values) > 0
	return usage
}

func (r *Reading) evaluate(program *expr.CEL) (usage Usage) {
	var result ref.Val
	content, err := r.content(program.Fields()...)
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
	case string:
		text = v
	case int64:
		text = strconv.FormatInt(v, 10)
	case uint64:
		text = strconv.FormatUint(v, 10)
	case float64:
		// The shortest text that gives this float is what its author wrote.
		text = strconv.FormatFloat(v, 'g', -1, 64)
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

func remember[V any](memo *map[expression]V, key expression, compute func() V) V {
	value, known := (*memo)[key]
	if !known {
		if *memo == nil {
			*memo = map[expression]V{}
		}
		value = compute()
		(*memo)[key] = value
	}
	return value
}

// brief quotes the start of an expression.
func brief(text string) string {
	const most = 80
	if runes := []rune(text); len(runes) > most {
		text = string(runes[:most]) + "…"
	}
	return "`" + text + "`"
}
