package config

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/brake"
)

func TestProtectedNamespacesAddToTheBuiltInOnes(t *testing.T) {
	for text, want := range map[string]string{
		"protectedNamespaces: [prod-*]":                                        "[kube-system kube-public kube-node-lease prod-*]",
		"protectedNamespaces: [a, kube-system]":                                "[kube-public kube-node-lease a kube-system]",
		"{protectedNamespaces: [a], unprotectedNamespaces: [kube-system]}":     "[kube-public kube-node-lease a]",
		"{unprotectedNamespaces: [kube-system, kube-public, kube-node-lease]}": "[]",
	} {
		c := parsed(t, text)
		if got, public := fmt.Sprint(c.ProtectedNamespaces), fmt.Sprint(parsed(t, c.Public).ProtectedNamespaces); got != want || public != want {
			t.Errorf("%s: got %s, and %s from the public part", text, got, public)
		}
	}
	if _, err := Parse("test", []byte("unprotectedNamespaces: [kube-systen]")); !strings.Contains(fmt.Sprint(err), `did you mean "kube-system"`) {
		t.Errorf("got %v", err)
	}
}

func TestOnKCPARuleForNamespacesMustSayThatKeepDoesNotHold(t *testing.T) {
	const text = "{clusters: {kcp: {exports: [a]}}, ttl: [{name: r, apiVersion: v1, kind: Namespace%s}]}"
	parsed(t, fmt.Sprintf(text, ", keepHolds: false"))
	if _, err := Parse("test", fmt.Appendf(nil, text, "")); !strings.Contains(fmt.Sprint(err), "write `keepHolds: false`") {
		t.Errorf("got %v", err)
	}
}

func TestAnUpgradeKeepsWhatTheLastReleaseAcceptedAndHalted(t *testing.T) {
	// The keys matchAll and since are what the upgrade asks for.
	brakes := func(top, keys string) [4]brake.Rule {
		all := parsed(t, top+`
ttl:
  - {name: previews, apiVersion: v1, kind: Namespace, after: 3d, matchAll: true`+keys+`}
  - {name: claims, apiVersion: v1, kind: pvc, after: 30d, since: creation}
sweeps: [{name: flyte, preset: flyteworkflow, after: 1d}]`).Protecting("tidemark-system").Brakes()
		return [4]brake.Rule{all["previews"], all["claims"], all["flyte"], all["previews"]}
	}
	// Release 78e6da4 gave these: the versions of the three rules, and the digest in a halt of the first.
	plain := [4]string{"b34bd28cbc375652", "e82ce5f60e63db82", "d23d15b5cc8cb0f8", "1676e175148a9dbae339a6204800b264"}
	replaced := [4]string{"75589816b9534643", "4c39e45a2e540cf6", "7100aa1f83bfbcf0", "1676e175148a9dbae339a6204800b264"}
	for _, c := range []struct {
		top, keys string
		stored    [4]string
	}{
		{"", "", plain},
		{"", ", keepHolds: false", plain},
		{"protectedNamespaces: [prod-*]", "", replaced},
		{"protectedNamespaces: [prod-*]\nunprotectedNamespaces: [kube-system]", "", replaced},
		{"brake: strict", ", keepHolds: true", [4]string{"977631601be20a8b", "020353b401e35671", "214b8bb7ae1a1738", "40a43777b189b432916bfcb7d974b5a8"}},
		{"brake: strict\nprotectedNamespaces: [prod-*]", ", keepHolds: false", [4]string{"140aae87067f04eb", "93f4413c9efc4611", "cfba5e8c7b6c6066", "c59a20461ef82e47d81e55614620a932"}},
	} {
		for i, rule := range brakes(c.top, c.keys) {
			if !rule.Is(c.stored[i]) {
				t.Errorf("%q, %q: %s is not recognised", c.top, c.keys, c.stored[i])
			}
		}
	}
	unprotected, now := brakes("unprotectedNamespaces: [kube-system]", "")[0], brakes("", "")[0].Version
	if unprotected.Is(plain[0]) || unprotected.Is(now) || brakes("", ", keepHolds: false")[0].Is(now) {
		t.Error("an edit that deletes more passes for the accepted rule")
	}
}
