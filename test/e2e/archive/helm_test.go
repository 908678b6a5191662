package archive

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

const chartTemplate = `
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data: {size: {{ .Values.size }}{{ if .Values.debug }}, debug: "on"{{ end }}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
        - name: web
          image: example.invalid/web:{{ .Values.size }}
          {{- if .Values.debug }}
          env: [{name: DEBUG, value: "on"}]
          {{- end }}`

func takesTheNextHelmUpgrade(t *testing.T, c *rig.Cluster) {
	chart, ns := t.TempDir(), c.Namespace()
	rig.WriteFile(t, filepath.Join(chart, "Chart.yaml"), "{apiVersion: v2, name: app, version: 1.0.0}")
	rig.WriteFile(t, filepath.Join(chart, "templates/all.yaml"), chartTemplate)
	helm := func(verb, values string) {
		t.Helper()
		args := []string{verb, "app", chart, "--namespace=" + ns, "--server-side=true", "--set=" + values}
		rig.Exec(t, rig.Command{Path: rig.Program(t, "helm"), Args: args, Env: []string{"KUBECONFIG=" + c.Kubeconfig}}).OK()
	}
	helm("install", "size=small,debug=true")
	config := fmt.Sprintf("{brake: none, ttl: [{name: apps, apiVersion: v1, kind: Namespace, namespaces: [%s], after: 0s}]}", ns)
	c.Tidemark(config, "once").OK()
	c.WaitGone(rig.Ref("v1", "Namespace", "", ns))

	proxy := c.Proxy()
	restore := rig.DaemonOptions{Kubeconfig: proxy.Kubeconfig, Args: []string{"restore", "ns/" + ns}}
	says(t, rig.Tidemark(t, restore), 0, "Restored Deployment "+ns+"/web")
	if creates, patches := proxy.Count(rig.Match{Verb: "create", Resource: "configmaps"}),
		proxy.Count(rig.Match{Verb: "patch", Resource: "configmaps"}); creates+patches != 1 {
		t.Errorf("the ConfigMap took %d creates and %d patches", creates, patches)
	}

	helm("upgrade", "size=large,debug=false")
	settings := rig.ConfigMap(ns, "settings")
	container := c.Kubectl("get", "deploy/web", "-n", ns, "-o=jsonpath={..containers[0].image}{..containers[0].env}").OK()
	if data := fmt.Sprint(c.Get(settings).Object["data"]); data != "map[size:large]" || container != "example.invalid/web:large" {
		t.Errorf("after the upgrade there are %s and %s", data, container)
	}
	if marked := c.Kubectl("get", "cm,secret,deploy", "-n", ns, "-l=tidemark.dev/keep", "-o=name").OK(); marked != "" {
		t.Errorf("these are marked to keep: %s", marked)
	}

	t.Log("An apply overwrites nothing, even if the object could not be seen.")
	proxy.Inject(rig.Match{Verb: "get", Resource: "configmaps"}, rig.Fault{Status: 403})
	says(t, rig.Tidemark(t, restore), 1, "Left ConfigMap "+ns+"/settings alone")
	if size := rig.Field(c.Get(settings), "data", "size"); size != "large" || proxy.Count(rig.Match{Verb: "patch", Resource: "configmaps"}) != 2 {
		t.Errorf("the size is %s, or no apply was tried", size)
	}
}
