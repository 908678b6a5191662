package kube

import (
	"errors"
	"fmt"
	"reflect"
	"strings"
	"testing"
)

func FuzzAPartOfEverythingIsTheContent(f *testing.F) {
	f.Add(`{"a":[1,1.0,1e3,-0,9223372036854775808,"\u00e9",null,true,{},[]],"b":{"c":{"d":false}}}`)
	f.Fuzz(func(t *testing.T, raw string) {
		object, err := ParseObject([]byte(raw))
		if err != nil {
			return
		}
		want, err := object.Content()
		if got, partErr := object.Part(nil); err == nil && !reflect.DeepEqual(got, want) {
			t.Errorf("got %#v (%v), want %#v", got, partErr, want)
		}
	})
}

func TestAPartHoldsOnlyWhatIsAskedForAndIsBounded(t *testing.T) {
	object, err := ParseObject([]byte(`{"spec":{"size":3,"other":4,"items":[` + strings.Repeat(`{"a":1},`, 180_000) + `{}]},"status":{"a":1},"x":[1]}`))
	if err != nil {
		t.Fatal(err)
	}
	part, err := object.Part([]string{"spec", "size"}, []string{"status", "none"}, []string{"x", "y"})
	if want := "map[spec:map[size:3] status:map[] x:[1]]"; fmt.Sprint(part) != want {
		t.Errorf("got %v (%v), want %s", part, err, want)
	}
	if _, err := object.Part([]string{"spec", "items"}); !errors.Is(err, ErrPartTooLarge) {
		t.Errorf("180,000 maps gave %v", err)
	}
}

func TestAFieldIsDecodedWithoutTheOthers(t *testing.T) {
	object, err := ParseObject([]byte(`{"spec":{"size":"large"},"none":null,"status":{"size":3},"metadata":{"name":"a"}}`))
	if err != nil || object.Name != "a" {
		t.Fatal(object, err)
	}
	for field, want := range map[string]int{"status": 3, "none": 7, "absent": 7} {
		got := struct {
			Size int `json:"size"`
		}{7}
		if err := object.DecodeField(field, &got); err != nil || got.Size != want {
			t.Errorf("%s has the size %d (%v), want %d", field, got.Size, err, want)
		}
	}
	if object.DecodeField("spec", new(map[string]int)) == nil {
		t.Error("a word passed for a number")
	}
}
