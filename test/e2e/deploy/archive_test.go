package deploy_test

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/test/rig"
)

func TestOnlyARuleThatReadsANamespacesContentsMayListEverything(t *testing.T) {
	t.Parallel()
	const archive, previews = "archive: {s3: {bucket: abc, prefix: p}}, ", "ttl: [{name: a, apiVersion: v1, kind: Namespace, "
	for config, want := range map[string]bool{
		archive + previews + "}]":                              true,
		previews + "keepHolds: yes, dryRun: true}]":            true,
		previews + "}]":                                        true,
		previews + "keepHolds: no}]":                           true,
		previews + "keepHolds: no, undo: 0s}]":                 false,
		archive + previews + "keepHolds: no, archive: false}]": false,
		archive + previews + "keepHolds: no, dryRun: true}]":   false,
		"ttl: [{name: a, apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition}]":                    true,
		archive + "brake: strict, freezes: [{from: 2026-12-20, until: 2027-01-04}], ttl: [{name: a, preset: job}]": false,
	} {
		all := render(t, "config: {"+config+"}")
		printed := rig.Tidemark(t, rig.DaemonOptions{Config: "{" + config + "}", Args: []string{"rbac", "--offline"}}).OK()
		for _, roles := range []objects{all, rig.ParseAll(t, printed)} {
			wildcards := slices.DeleteFunc(granted(t, roles, "tidemark"), func(r right) bool { return !strings.Contains(fmt.Sprint(r), "*") })
			if want != (len(wildcards) > 0) || want && !slices.Equal(wildcards, []right{{verb: "list", group: "*", resource: "*"}}) {
				t.Errorf("%s gets %v", config, wildcards)
			}
		}
	}
}

func TestTheArchivesDirectoryGetsAVolume(t *testing.T) {
	t.Parallel()
	const config = "config: {archive: {directory: /records}, ttl: [{name: a, preset: job}]}\n"
	all := render(t, config+"archive: {size: 5Gi, accessMode: ReadWriteOnce}\ndeployment: {replicas: 1}", "--namespace="+rig.Shared(t).Namespace())
	claim, deployment := all.one(t, "PersistentVolumeClaim"), all.one(t, "Deployment")
	rig.Must(t, tryDry(t, claim))
	rig.Must(t, tryDry(t, deployment))
	spec := podTemplate(t, deployment).Spec
	if mount := spec.Containers[0].VolumeMounts[1]; mount.Name != spec.Volumes[1].Name || mount.MountPath != "/records" ||
		spec.Volumes[1].PersistentVolumeClaim.ClaimName != claim.GetName() || *spec.SecurityContext.FSGroup != 65532 ||
		rig.Field(deployment, "spec", "strategy", "rollingUpdate", "maxSurge") != "0" {
		t.Errorf("the Deployment is %v", deployment)
	}
	if len(render(t, config+"archive: {existingClaim: mine}").ofKind("PersistentVolumeClaim")) > 0 {
		t.Error("a claim is made beside the one that exists")
	}
	for values, want := range map[string]string{
		config:                 "set archive.size",
		"archive: {size: 5Gi}": "give config an archive.directory",
		config + "archive: {size: 5Gi, existingClaim: mine}":                                 "unset one",
		config + "archive: {size: 5Gi, accessMode: ReadWriteOnce}":                           "set deployment.replicas to 1",
		"{daemonSet: {enabled: true}, config: {archive: {directory: /r}, " + nodePods + "}}": "`archive: false`",
	} {
		if result := template(t, values); result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: want an error with %q, have code %d and %s", values, want, result.Code, result.Stderr)
		}
	}
}

func TestTheSchemaKnowsEverySectionOfTheConfig(t *testing.T) {
	var schema struct {
		Properties struct {
			Config struct{ Properties map[string]any }
		}
	}
	rig.Must(t, json.Unmarshal([]byte(rig.ReadFile(t, filepath.Join(chart(t), "values.schema.json"))), &schema))
	for field := range reflect.TypeFor[config.Config]().Fields() {
		if key := field.Tag.Get("yaml"); key != "" && schema.Properties.Config.Properties[key] == nil {
			t.Errorf("values with config.%s would be refused", key)
		}
	}
}
