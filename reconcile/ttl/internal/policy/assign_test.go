package policy

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
)

// served is a small cluster's discovery.
func served() Answers {
	answers := Answers{}
	add := func(group, version, kind string, namespaced bool, verbs ...string) {
		s := kube.Served{
			Resource: kube.Resource{Group: group, Version: version, Name: strings.ToLower(kind) + "s", Kind: kind, Namespaced: namespaced},
			Verbs:    append(verbs, "list", "watch"),
		}
		for _, groupVersion := range []config.APIVersion{config.APIVersion(s.APIVersion()), Everything} {
			answers[groupVersion] = Answer{Served: append(answers[groupVersion].Served, s)}
		}
	}
	add("", "v1", "Pod", true, "delete")
	add("", "v1", "Event", true, "delete")
	add("", "v1", "Namespace", false, "delete")
	add("", "v1", "Node", false, "delete")
	add("events.k8s.io", "v1", "Event", true, "delete")
	add("example.org", "v1", "Thing", true, "delete")
	add("example.org", "v2", "Thing", true, "delete")
	add("example.org", "v1", "Global", false, "delete")
	add("example.org", "v1", "Reading", true)
	add("tidemark.dev", "v1alpha1", "CustomQuota", true, "delete")
	answers["dead.example.org/v1"] = Answer{Err: errors.New("503")}
	answers["example.org/v0"] = Answer{}
	return answers
}

func TestRulesAreAssignedToKindsOrSayWhyNot(t *testing.T) {
	for _, c := range []struct{ rules, kinds, problem string }{
		{"{name: a, apiVersion: v1, kind: pods}, {name: b, apiVersion: v1, kind: POD}", "pods/v1=ab", ""},
		{"{name: a, kind: '*'}", "events/v1=a globals/v1=a pods/v1=a things/v1=a", ""},
		{"{name: a, kind: '*', namespaces: [etl], excludeKinds: [pods, Event.events.k8s.io]}", "things/v1=a", ""},
		{"{name: a, kind: '*', excludeKinds: [pod, event, global]}, {name: b, apiVersion: example.org/v2, kind: Thing}, {name: c, apiVersion: v1, kind: Node}", "nodes/v1=c things/v2=ab", ""},
		{"{name: a, kind: '*', excludeKinds: [pods.v1, things.v2.example.org, Global.Example.org, events.other.org]}", "events/v1=a", ""},
		{"{name: a, preset: pod, runOn: node}", "", ""},
		{"{name: a, preset: pod, runOn: node}, {name: b, preset: pod}", "pods/v1=ab", ""},

		{"{name: a, apiVersion: v1, kind: Pdo}", "", "did you mean Pod?"},
		{"{name: a, apiVersion: dead.example.org/v1, kind: X}, {name: b, preset: pod}", "pods/v1=b", "503"},
		{"{name: a, apiVersion: example.org/v1, kind: Reading}", "", "cannot be listed, watched and deleted"},
		{"{name: a, apiVersion: example.org/v1, kind: Global, namespaces: [etl]}", "", "have no namespace"},
		// A rule that cannot be applied must not hand its objects to the next.
		{"{name: a, apiVersion: example.org/v0, kind: things}, {name: b, " + thing + "}", "", "rule a also covers things.example.org"},
		{"{name: a, apiVersion: example.org/v2, kind: things}, {name: b, " + thing + "}", "", "use one version for a kind"},
		{"{name: a, apiVersion: example.org/v3, kind: Thing}, {name: b, kind: '*', excludeKinds: [pod, event, global]}", "", "starting"},
	} {
		cfg, rules := parse(t, "ttl: ["+c.rules+"]")
		a := Assign(cfg, rules, served())
		var kinds []string
		for _, p := range a.Policies {
			var names []string
			for _, r := range p.Rules {
				names = append(names, r.Name)
			}
			kinds = append(kinds, p.Resource.Name+"/"+p.Resource.Version+"="+strings.Join(names, ""))
		}
		slices.Sort(kinds)
		problems := fmt.Sprint(slices.Collect(maps.Values(a.Problems)))
		if strings.Join(kinds, " ") != c.kinds || !strings.Contains(problems, c.problem) || c.problem == "" && len(a.Problems) > 0 {
			t.Errorf("%s\ngot %v and problems %q", c.rules, kinds, problems)
		}
	}
}

func TestMetadataIsEnoughUnlessARuleReadsMore(t *testing.T) {
	for keys, want := range map[string]bool{
		"after: 1h": false, "since: {label: a}": false, "when: has(object.metadata.labels)": false, "afterField: .metadata.labels.ttl": false,
		"since: {conditions: [A]}": true, "since: {field: .status.at}": true, "when: has(object.spec)": true, "afterField: .spec.ttl": true,
	} {
		if policyOf(t, "ttl: [{name: r, "+thing+", "+keys+"}]").NeedsContent() != want {
			t.Errorf("%s: want content %v", keys, want)
		}
	}
}
