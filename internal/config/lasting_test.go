package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestRulesThatWaitForAStateAreChecked(t *testing.T) {
	const (
		claims     = "apiVersion: v1, kind: pvc, after: 1d, unused: true"
		secrets    = "apiVersion: v1, kind: Secret, after: 1d, unused: true"
		scaledDown = "apiVersion: apps/v1, kind: Deployment, after: 1d, when: object.spec.replicas == 0"
		namespaces = "apiVersion: v1, kind: Namespace, selector: a=b, after: 1d"
	)
	for rule, want := range map[string]string{
		claims:                       "",
		claims + ", since: matched":  "",
		claims + ", since: creation": "counts from when the object became unused; remove it",
		secrets:                      "add a selector",
		secrets + ", selector: a!=b": "add a selector that requires a label",
		secrets + ", selector: a=b":  "",

		"apiVersion: v1, kind: Service, unused: true":             "only a PersistentVolumeClaim, a ConfigMap or a Secret",
		"apiVersion: example.org/v1, kind: Secret, unused: true":  "only a PersistentVolumeClaim, a ConfigMap or a Secret",
		"kind: '*', unused: true":                                 "only a PersistentVolumeClaim, a ConfigMap or a Secret",
		"preset: helm-release, selector: a=b, unused: true":       "has its own clock",
		"apiVersion: v1, kind: pvc, after: 1d, unused: false":     "a claim that is in use is deleted too",
		"apiVersion: v1, kind: Service, after: 1d, since: matchd": "write creation, matched, or",

		scaledDown:                       "write `since: matched`",
		scaledDown + ", since: matched":  "",
		scaledDown + ", since: creation": "",

		namespaces + ", since: {activity: [replicaset, Rollout.v1alpha1.argoproj.io]}": "",
		namespaces + ", since: {activity: [Rollout]}":                                  "KIND.VERSION.GROUP",
		namespaces + ", since: {activity: []}":                                         "is empty",
		namespaces + ", since: {activity: [Job], label: a}":                            "exactly one of",
		namespaces + ", since: {activity: [Job], layout: '2006-01-02'}":                "goes with label",
		scaledDown + ", since: {activity: [Job]}":                                      "goes with that kind alone",
	} {
		c, err := Parse("test", []byte("brake: strict\nttl: [{name: r, "+rule+"}]"))
		got := fmt.Sprint(err)
		if err == nil {
			got = strings.Trim(fmt.Sprint(c.Warnings), "[]")
		}
		if !strings.Contains(got, want) || want == "" && got != "" || want != "" && err == nil {
			t.Errorf("%s\ngot  %s\nwant %s", rule, got, want)
		}
	}
}

func TestEachClockHasItsOwnDigest(t *testing.T) {
	seen := map[string]string{}
	for _, since := range []string{"creation", "matched", "{activity: [Job]}", "{activity: [Pod]}", "{activity: [Job.v1.example.org]}"} {
		c, err := Parse("test", []byte("ttl: [{name: r, apiVersion: v1, kind: Namespace, since: "+since+"}]"))
		if err != nil {
			t.Fatal(err)
		}
		digest := Digest(&c.TTL[0])
		if seen[digest] != "" {
			t.Errorf("a reload would take %s for %s", since, seen[digest])
		}
		seen[digest] = since
	}
}

func TestARuleForUnusedObjectsShadowsNoOther(t *testing.T) {
	c, err := Parse("test", []byte(`
brake: strict
ttl:
  - {name: unused, apiVersion: v1, kind: ConfigMap, unused: true, after: 1d}
  - {name: opt-in, apiVersion: v1, kind: ConfigMap}`))
	if err != nil || len(c.Warnings) > 0 {
		t.Errorf("%v, %+v", err, c)
	}
}
