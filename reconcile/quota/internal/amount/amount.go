// Package amount does exact arithmetic on quantities, as values: unlike the methods of
// resource.Quantity, nothing here changes or shares memory with its arguments.
package amount

import (
	"errors"
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/tidemark/tidemark/internal/expr"
)

// Amount is an exact quantity. The zero value is 0.
type Amount = resource.Quantity

// The ways in which a value is no amount. None repeats the value, which may be a secret.
var (
	ErrGarbled  = errors.New("is not a number or a quantity such as 500m or 2Gi")
	ErrNegative = errors.New("is negative")
	ErrAbsurd   = errors.New("is out of range")
)

func Of(n int64) Amount { return *resource.NewQuantity(n, resource.DecimalSI) }

// Parse reads a quantity from 0 to 2^63-1.
func Parse(text string) (Amount, error) {
	if expr.AbsurdQuantity(text) {
		return Amount{}, ErrAbsurd
	}
	// ParseQuantity reads a bare sign, point or suffix as 0.
	if !strings.ContainsAny(text, "0123456789") {
		return Amount{}, ErrGarbled
	}
	a, err := resource.ParseQuantity(text)
	if err != nil {
		return Amount{}, ErrGarbled
	}
	return a, Check(a)
}

// Check reports whether a lies from 0 to 2^63-1.
func Check(a Amount) error {
	switch {
	case a.Sign() < 0:
		return ErrNegative
	// The approximation comes first because an exact comparison expands the exponent.
	case a.AsApproximateFloat64() > 2*math.MaxInt64 || Less(Of(math.MaxInt64), a):
		return ErrAbsurd
	}
	return nil
}

func Add(a, b Amount) Amount {
	sum := a.DeepCopy()
	sum.Add(b)
	return sum
}

func Sub(a, b Amount) Amount {
	difference := a.DeepCopy()
	difference.Sub(b)
	return difference
}

func Excess(a, b Amount) Amount {
	if !Less(b, a) {
		return Amount{}
	}
	return Sub(a, b)
}

func Times(a Amount, n int64) Amount {
	product := a.DeepCopy()
	product.Mul(n)
	return product
}

func Compare(a, b Amount) int { return a.Cmp(b) }

func Less(a, b Amount) bool { return a.Cmp(b) < 0 }

func Min(a, b Amount) Amount { return slices.MinFunc([]Amount{a, b}, Compare) }

// Like returns a in the notation of model, so that usage reads like its limit.
func Like(a, model Amount) Amount {
	// Adding to zero drops the text that a remembers from being parsed.
	var styled Amount
	styled.Add(a)
	styled.Format = model.Format
	if Check(a) == ErrAbsurd { //nolint:errorlint // Check does not wrap.
		// The other notations lose digits up here.
		styled.Format = resource.DecimalExponent
	}
	return styled
}

func Text(a Amount) string { return a.String() }

// Float returns a for use in a metric, and for nothing else.
func Float(a Amount) float64 {
	// AsApproximateFloat64 multiplies by a power of ten, and so turns 300m into 0.30000000000000004.
	f, _ := strconv.ParseFloat(a.AsDec().String(), 64)
	return f
}

// CompareShares compares a/ofA with b/ofB. Any share of 0 is infinite, except 0.
func CompareShares(a, ofA, b, ofB Amount) int {
	if ofA.Equal(ofB) || a.IsZero() || b.IsZero() {
		return Compare(a, b)
	}
	x, y := a.DeepCopy(), b.DeepCopy()
	return x.AsDec().Mul(x.AsDec(), ofB.AsDec()).Cmp(y.AsDec().Mul(y.AsDec(), ofA.AsDec()))
}

// Unit writes the amounts of one message so that they can be compared at a glance.
type Unit struct {
	limit Amount
	// Without a suffix, amounts are written as Kubernetes writes them.
	suffix string
	size   float64
}

// UnitOf picks the limit's own unit, or the next smaller one if some amount would be less than one of it.
// Limits below a million that are not binary, such as counts and CPUs, need none.
func UnitOf(limit Amount, amounts ...Amount) Unit {
	suffixes, base := []string{"k", "M", "G", "T", "P", "E"}, 1000.0
	if limit.Format == resource.BinarySI {
		suffixes, base = []string{"Ki", "Mi", "Gi", "Ti", "Pi", "Ei"}, 1024
	}
	i := slices.Index(suffixes, strings.TrimLeft(Text(Like(limit, limit)), "0123456789"))
	if i < 0 || suffixes[i] == "k" {
		return Unit{limit: limit}
	}
	size := math.Pow(base, float64(i+1))
	if i > 0 && slices.ContainsFunc(amounts, func(a Amount) bool { return !a.IsZero() && Float(a) < size }) {
		i, size = i-1, size/base
	}
	return Unit{limit, suffixes[i], size}
}

// Text writes an amount to two decimals. One that would round to 0 keeps a unit of its own.
func (u Unit) Text(a Amount) string {
	if u.suffix == "" || Float(a) < u.size/100 {
		return Text(Like(a, u.limit))
	}
	return strconv.FormatFloat(math.Round(Float(a)/u.size*100)/100, 'f', -1, 64) + u.suffix
}
