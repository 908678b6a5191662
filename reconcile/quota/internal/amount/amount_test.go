package amount

import (
	"errors"
	"math"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/resource"
)

func TestParse(t *testing.T) {
	for text, want := range map[string]string{
		"0": "0", "500m": "500m", "0.5": "500m", "2Gi": "2Gi", "1e3": "1e3", "1E": "1E", "9223372036854775807": "9223372036854775807",
		"0.0000000001": "1n", // rounded up, so that nothing is free
	} {
		if got, err := Parse(text); err != nil || Text(got) != want {
			t.Errorf("%q gave %s and %v, want %s", text, Text(got), err, want)
		}
	}
	for want, texts := range map[error][]string{
		ErrGarbled:  {"", "-", ".", "Gi", "lots", "1 Gi", "1 2", "1GB", "0x10", "NaN", "+Inf"},
		ErrNegative: {"-1", "-1n", "-2Gi"},
		ErrAbsurd:   {"9223372036854775808", "10E", "1e19", "1e999999999", "1e-999999999", "1e99999999999999999999", strings.Repeat("1", 65)},
	} {
		for _, text := range texts {
			if _, err := Parse(text); !errors.Is(err, want) {
				t.Errorf("%q gave %v, want: %v", text, err, want)
			}
		}
	}
}

func TestArithmeticIsExactAndLeavesItsArgumentsAlone(t *testing.T) {
	// This is too precise for an int64, so that its copies share memory.
	const text = "9007199254740993300001u"
	large, tenth := resource.MustParse(text), resource.MustParse("0.1")
	for _, c := range []struct {
		got  Amount
		want string
	}{
		{Add(tenth, resource.MustParse("0.2")), "0.3"},
		{Add(large, tenth), "9007199254740993.400001"},
		{Sub(large, tenth), "9007199254740993.200001"},
		{Times(large, 2), "18014398509481986.600002"},
		{Excess(large, large), "0"},
		{Excess(tenth, large), "0"},
		{Excess(Of(1), tenth), "0.9"},
		{Min(large, tenth), "0.1"},
		{Add(Of(math.MaxInt64), Of(1)), "9223372036854775808"},
		{Times(Of(math.MaxInt64), 512), "4722366482869645213184"},
		{large, text},
	} {
		if Compare(c.got, resource.MustParse(c.want)) != 0 {
			t.Errorf("got %s, want %s", c.got.AsDec(), c.want)
		}
	}
}

func TestLikeChangesTheNotationAndNeverTheValue(t *testing.T) {
	for _, c := range []struct{ value, model, want string }{
		{"1073741824", "4Gi", "1Gi"},
		{"1Ki", "10", "1024"},
		{"1500m", "4Gi", "1500m"},
		{"0", "4Gi", "0"},
		{"1e21", "10", "1e21"},
		{"1180591620717411303424", "4Gi", "1180591620717411303424"},
	} {
		value := resource.MustParse(c.value)
		got := Text(Like(value, resource.MustParse(c.model)))
		if got != c.want || Compare(resource.MustParse(got), value) != 0 {
			t.Errorf("%s like %s is %s, want %s", c.value, c.model, got, c.want)
		}
	}
}

func TestFloatIsTheNearest(t *testing.T) {
	if got := Float(resource.MustParse("300m")); got != 0.3 {
		t.Errorf("got %v", got)
	}
}
