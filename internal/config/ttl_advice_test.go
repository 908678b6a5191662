package config

import (
	"fmt"
	"strings"
	"testing"
)

func TestRulesThatLikelyDeleteTooMuchAreRefusedUnlessTheySayItIsMeant(t *testing.T) {
	const (
		job       = "apiVersion: batch/v1, kind: jobs, after: 1h"
		namespace = "apiVersion: v1, kind: Namespace"
		shadowed  = "rule r1 never applies, because r0 comes first"
	)
	for rules, want := range map[string]string{
		"preset: job; preset: job, outcome: failed":                                                  shadowed,
		"preset: job, selector: a=b; " + job + ", since: creation, selector: a=b, namespaces: [etl]": shadowed,
		"preset: job, outcome: failed; preset: job":                                                  "",
		"preset: job, selector: a=b; preset: job, selector: a=c":                                     "",
		"preset: job, skipControlled: true; preset: job":                                             "",
		"preset: job; preset: pod":                                                                   "",
		"kind: '*', excludeKinds: [Secret]; kind: '*'":                                               "",

		job:                       "a Job that still runs is deleted too; use `preset: job`",
		job + ", since: creation": "",
		"apiVersion: batch.volcano.sh/v1alpha1, kind: Job, after: 1h": "",

		namespace + ", after: 3d":                        "this deletes every Namespace",
		namespace + ", after: 3d, selector: env=preview": "",
		namespace: "",
		namespace + ", after: 3d, matchAll: true":                         "",
		namespace + ", after: 3d, selector: env!=prod, matchAll: true":    "",
		"apiVersion: v1, kind: ns, after: 3d":                             "this deletes every ns",
		"apiVersion: apiextensions.k8s.io/v1, kind: crds, after: 3d":      "this deletes every crds",
		job + ", when: has(object.metadata.labels)":                       "a Job that still runs",
		"preset: job, after: 1d; preset: job, outcome: failed, after: 7d": "r1 never applies",

		"preset: pod, outcome: failed; apiVersion: v1, kind: Pod, selector: a=b": "r1 never sees a Pod that has not finished, because r0 comes first",
		"apiVersion: v1, kind: Pod, selector: a=b; preset: pod, outcome: failed": "",
		"preset: pod, outcome: failed, selector: a=b; apiVersion: v1, kind: Pod": "",

		namespace + ", after: 3d, selector: env!=prod":                      "it only excludes",
		namespace + ", after: 3d, namespaceSelector: '!keep,env notin (a)'": "it only excludes",
		namespace + ", after: 3d, selector: 'env,env!=prod'":                "",
		"apiVersion: v1, kind: Service, after: 3d, selector: env!=prod":     "every Service without that label",
		"preset: job, after: 3d, selector: env!=prod":                       "",

		"apiVersion: v1, kind: Pod, after: 14d":                  "a Pod that still runs is deleted too; use `preset: pod`",
		"apiVersion: v1, kind: Pod, after: 14d, since: creation": "",
		"apiVersion: v1, kind: pvc, after: 14d":                  "a claim that is in use is deleted too",
		"apiVersion: v1, kind: pvc, after: 14d, since: creation": "",

		"preset: helm-release, after: 1d; apiVersion: v1, kind: Secret, after: 1d": "",
		"apiVersion: v1, kind: Secret; preset: helm-release, after: 1d":            shadowed,
	} {
		text := []byte("brake: strict\nttl:\n")
		for i, rule := range strings.Split(rules, "; ") {
			text = fmt.Appendf(text, "- {name: r%d, %s}\n", i, rule)
		}
		c, err := ParseInstalled("test", text)
		if err != nil {
			t.Fatal(err)
		}
		harmless := want == "" || strings.HasPrefix(want, "r1 never sees") || want == shadowed
		if _, err := Parse("test", text); (err == nil) != harmless {
			t.Errorf("%s: got the error %v", rules, err)
		}
		if got := fmt.Sprint(c.Warnings); !strings.Contains(got, want) || want == "" && len(c.Warnings) > 0 {
			t.Errorf("%s\ngot  %s\nwant %s", rules, got, want)
		}
	}
}
