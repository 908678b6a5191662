package expr

import "testing"

func TestAbsurdTextIsNoQuantityInCEL(t *testing.T) {
	t.Parallel()
	is, err := CompileCondition("isQuantity(object.size)")
	if err != nil {
		t.Fatal(err)
	}
	large, err := CompileCondition("quantity(object.size).isGreaterThan(quantity('1Ki'))")
	if err != nil {
		t.Fatal(err)
	}
	for size, want := range map[string]bool{"1Ei": true, "2e99": true, "1e999999999": false, "1e-999999999": false} {
		object := map[string]any{"size": size}
		if got, err := is.Holds(object); got != want || err != nil {
			t.Errorf("isQuantity(%s) gave %v, %v", size, got, err)
		}
		if got, err := large.Holds(object); got != want || (err == nil) != want {
			t.Errorf("comparing %s gave %v, %v", size, got, err)
		}
	}
}
