package unused

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

func hashedConfigMaps(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, proxy := c.Namespace(), c.Proxy()
	config := recipe(t, "hashed-configmaps.yaml", ns)
	byHand, rootCA := c.Create(rig.ConfigMap(ns, "by-hand")), rig.ConfigMap(ns, "kube-root-ca.crt")
	rig.Eventually(t, "the root certificate", func() bool { return c.Exists(rootCA) })
	c.Label(rootCA, "generated", "true")
	release := func(revision string) *rig.Object {
		settings := c.Create(rig.ConfigMap(ns, "settings-"+revision))
		deploy(c, ns, 0, settings.GetName(), revision)
		return c.Label(settings, "generated", "true")
	}
	oldest, previous := release("1"), release("2")
	d := c.Daemon(rig.DaemonOptions{Config: config, Kubeconfig: proxy.KubeconfigFor(leastRights(t, config).Token)})
	wantPlan(t, c.Tidemark(config, "plan", "-o", "json"), "")

	// The controller now drops the first ReplicaSet from the history.
	release("3")
	d.WaitMetric(1, "tidemark_ttl_tracked_objects")
	wantPlan(t, c.Tidemark(config, "plan", "-n", ns, "-o", "json"), "settings-1 scheduled")
	for name, want := range map[string]string{
		"settings-1": "7d from when it became unused", "settings-2": "it is used by ReplicaSet web-",
		"settings-3": "it is used by Deployment web, ReplicaSet web-", rootCA.GetName(): "a controller publishes it",
	} {
		if got := c.Tidemark(config, "explain", "cm/"+name, "-n", ns).OK(); !strings.Contains(got, want) {
			t.Errorf("want %q in:\n%s", want, got)
		}
	}

	d.Reload(strings.Replace(config, "7d", "0s", 1))
	c.WaitGone(oldest)
	wantDeleted(t, proxy, "settings-1")
	if hasStamp(c.Get(previous)) || hasStamp(c.Get(byHand)) || hasStamp(c.Get(rootCA)) {
		t.Error("a ConfigMap that is not unused has a stamp")
	}
}

func TestTheRecipeForClaimsKeepsOneThatIsMountedAtTheLastMoment(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, proxy := c.Namespace(), c.Proxy()
	config := recipe(t, "unused-claims.yaml", ns)
	claim := func(name string) *rig.Object {
		return c.Apply("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: %s, name: %s}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}", ns, name)
	}
	mount := func(name string) *rig.Object {
		return c.Apply(`{apiVersion: v1, kind: Pod, metadata: {namespace: %s, name: %s},
  spec: {containers: [{name: main, image: example.invalid/a}], volumes: [{name: v, persistentVolumeClaim: {claimName: %[2]s}}]}}`, ns, name)
	}
	c.Apply(`{apiVersion: apps/v1, kind: StatefulSet, metadata: {namespace: %s, name: db}, spec: {replicas: 0, selector: {matchLabels: {app: db}},
  template: {metadata: {labels: {app: db}}, spec: {containers: [{name: main, image: example.invalid/a}]}},
  volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]}}`, ns)
	claim("data-db-3")
	mount("running")
	claim("running")
	c.SetStatus(mount("ended"), "{phase: Succeeded}")
	claim("ended")
	late := claim("late")
	options := rig.DaemonOptions{Config: config, Kubeconfig: proxy.KubeconfigFor(leastRights(t, config).Token)}

	heal := proxy.Inject(rig.Match{Verb: "list", Resource: "cronjobs"}, rig.Fault{Status: http.StatusForbidden})
	for _, command := range []string{"plan", "once"} {
		blind := options
		blind.Args = []string{command}
		if result := rig.Tidemark(t, blind); result.Code != 1 || !strings.Contains(result.Stderr, "cronjobs") || hasStamp(c.Get(late)) {
			t.Errorf("%s without CronJobs:\n%s", command, result.Output())
		}
	}
	heal()

	d := c.Daemon(options)
	d.WaitMetric(2, "tidemark_ttl_tracked_objects")
	wantPlan(t, c.Tidemark(config, "plan", "-o", "json", "--until=29d"), "")
	resume := proxy.StallWatches(rig.Match{Resource: "pods"})
	mount("late")
	d.Reload(strings.Replace(config, "30d", "0s", 1))
	d.WaitLog("Keeping an object past its deadline", "it is used by Pod late")
	d.WaitMetric(1, "tidemark_ttl_deleted_objects_total")
	resume()
	c.WaitFor(late, "no stamp", func(o *rig.Object) bool { return !hasStamp(o) })
	wantDeleted(t, proxy, "ended")
}

func TestUnusedSecretsGoWithoutTheirDataBeingRead(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, proxy := c.Namespace(), c.Proxy()
	c.Apply(`
{apiVersion: v1, kind: ServiceAccount, metadata: {namespace: %[1]s, name: builder}, imagePullSecrets: [{name: pull}]}
---
{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {namespace: %[1]s, name: web},
 spec: {tls: [{secretName: tls}], defaultBackend: {service: {name: web, port: {number: 80}}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: %[1]s}, spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi},
 csi: {driver: example.org, volumeHandle: a, nodeStageSecretRef: {namespace: %[1]s, name: disk}}}}`, ns)
	for name, more := range map[string]string{
		"pull": "", "tls": "", "disk": "", "spare": "", "sh.helm.release.v1.a.v1": "", "token": "annotations: {kubernetes.io/service-account.name: builder}",
	} {
		c.Apply("{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s, labels: {generated: 'true'}, %s}, immutable: true}", ns, name, more)
	}
	config := approved + "ttl: [{name: r, apiVersion: v1, kind: Secret, namespaces: [" + ns + "], selector: generated, unused: true, undo: 0s, after: %s}]"
	kubeconfig := proxy.KubeconfigFor(leastRights(t, fmt.Sprintf(config, "1h")).Token)
	for _, pass := range []struct{ after, deleted string }{{"1h", ""}, {"0s", "spare"}} {
		rig.Tidemark(t, rig.DaemonOptions{Config: fmt.Sprintf(config, pass.after), Args: []string{"once"}, Kubeconfig: kubeconfig}).OK()
		wantDeleted(t, proxy, pass.deleted)
	}
	for _, r := range proxy.Requests(rig.Match{Resource: "secrets"}) {
		if !strings.Contains(r.Header.Get("Accept"), "PartialObjectMetadata") {
			t.Errorf("%s %s asked for Secrets' data", r.Verb, r.Path)
		}
	}
}
