package kube

import (
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestManagedByReadsTheMarksOfArgoCDAndFlux(t *testing.T) {
	const kustomized = "kustomize.toolkit.fluxcd.io/name: apps, kustomize.toolkit.fluxcd.io/namespace: flux"
	for metadata, want := range map[string]GitOps{
		"": {},
		"annotations: {argocd.argoproj.io/tracking-id: 'shop:apps/Deployment:a/web'}":     {"Argo CD", "Application", "shop"},
		"annotations: {argocd.argoproj.io/tracking-id: 'shop:apps/Deployment:a/old-web'}": {},
		"labels: {argocd.argoproj.io/instance: shop}":                                     {"Argo CD", "Application", "shop"},
		"labels: {app.kubernetes.io/instance: shop}":                                      {},
		"labels: {" + kustomized + "}":                                                    {"Flux", "Kustomization", "flux/apps"},
		"labels: {helm.toolkit.fluxcd.io/name: db, helm.toolkit.fluxcd.io/namespace: a}":  {"Flux", "HelmRelease", "a/db"},

		"labels: {" + kustomized + "}, annotations: {kustomize.toolkit.fluxcd.io/reconcile: disabled}": {},
		"labels: {" + kustomized + "}, ownerReferences: [{controller: true}]":                          {},
	} {
		raw, err := yaml.YAMLToJSON([]byte("metadata: {name: web, namespace: a, " + metadata + "}"))
		if err != nil {
			t.Fatal(err)
		}
		object, err := ParseObject(raw)
		if err != nil {
			t.Fatal(err)
		}
		if got := ManagedBy(object); got != want || (got.Warning() == "") != (want == GitOps{}) {
			t.Errorf("%s: got %+v, %q", metadata, got, got.Warning())
		}
	}
}

func TestOnlyAKustomizationIsSureToBringAnObjectBack(t *testing.T) {
	for kind, sure := range map[string]bool{"Kustomization": true, "HelmRelease": false} {
		if warning := (GitOps{"Flux", kind, "a/db"}).Warning(); strings.Contains(warning, "will bring it back") != sure {
			t.Errorf("got %q", warning)
		}
	}
}
