package kube

import (
	"io"
	"net/http"
	"strings"
	"testing"
)

func TestOnlyAWholeListIsAList(t *testing.T) {
	const whole = `{"kind":"List","items":[{"a":1},{"b":[2]}],"metadata":{"resourceVersion":"7","continue":"next"}}`
	items := 0
	meta, err := decodeList(strings.NewReader(whole), func(members) error { items++; return nil })
	if err != nil || items != 2 || meta.ResourceVersion != "7" || meta.Continue != "next" {
		t.Errorf("got %d items, %+v, %v", items, meta, err)
	}
	broken := []string{`{"kind":"Status","metadata":{}}`, `{"items":{}}`, `<html>`, `[]`}
	for cut := range whole {
		broken = append(broken, whole[:cut])
	}
	for _, text := range broken {
		if _, err := decodeList(strings.NewReader(text), func(members) error { return nil }); err == nil {
			t.Errorf("%q passed for a list", text)
		}
	}
}

func TestOnlyTheServersWordOnThatObjectMeansGone(t *testing.T) {
	for body, want := range map[string]bool{
		`{"status":"Failure","reason":"NotFound","code":404,"details":{"name":"a","kind":"pods"}}`:       true,
		`{"status":"Failure","reason":"NotFound","code":404,"details":{"name":"b","kind":"pods"}}`:       false,
		`{"status":"Failure","reason":"NotFound","code":404,"details":{"name":"a","kind":"namespaces"}}`: false,
		`{"status":"Failure","reason":"NotFound","code":404,"details":{}}`:                               false,
		`404 page not found`: false,
	} {
		err := statusError(&http.Response{StatusCode: http.StatusNotFound, Request: &http.Request{}, Body: io.NopCloser(strings.NewReader(body))})
		if IsGone(err, Pods, "a") != want {
			t.Errorf("%s: want gone %v", body, want)
		}
	}
}

func TestAKeyCannotAddressACollection(t *testing.T) {
	for _, key := range []Key{{Namespace: "a"}, {Name: "a"}, {Namespace: "a", Name: ".."}, {Namespace: "a", Name: "b/c"}, {Namespace: "..", Name: "a"}} {
		if checkKey(Pods, key) == nil {
			t.Errorf("%+v was accepted", key)
		}
	}
}

func TestAnOddObjectDoesNotBreakItsList(t *testing.T) {
	list := `{"items":[{"metadata":{"name":"a","Name":"x","creationTimestamp":null},"spec":{"b":1,"b":"` + "\xff" + `\ud800"}}],"metadata":{}}`
	var names []string
	_, err := decodeList(strings.NewReader(list), func(item members) error {
		object, err := newObject(item)
		if err == nil {
			names = append(names, object.Name)
		}
		return err
	})
	if err != nil || len(names) != 1 || names[0] != "a" {
		t.Errorf("got %q, %v", names, err)
	}
}
