package archive

import (
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/minio/minio-go/v7"

	"github.com/tidemark/tidemark/test/rig"
)

func TestWhatGoesToS3IsFoundAndRestoredWithTheCallersRights(t *testing.T) {
	t.Parallel()
	c, s3 := rig.Shared(t), rig.StartS3(t)
	ns, proxy := c.Namespace(), c.Proxy()
	config := fmt.Sprintf(`
archive: {s3: {endpoint: %q, region: us-east-1, bucket: records, prefix: prod}}
ttl: [{name: jobs, preset: job, after: 7m, namespaces: [%s], announce: true}]`, s3.EndpointURL(), ns)
	run := func(kubeconfig string, args ...string) rig.Result {
		return rig.Tidemark(t, rig.DaemonOptions{Config: config, Kubeconfig: kubeconfig, Args: args, Env: rig.S3Env})
	}
	finished := func(name string) *rig.Object {
		return c.FinishJob(c.Create(rig.Job(ns, name)), rig.Failed, time.Now().Add(-time.Hour))
	}
	extract, load := finished("extract"), finished("load")

	rig.Must(t, s3.MakeBucket(t.Context(), "records", minio.MakeBucketOptions{}))
	wrongKey := []string{"AWS_ACCESS_KEY_ID=" + rig.S3AccessKey, "AWS_SECRET_ACCESS_KEY=wrong"}
	says(t, rig.Tidemark(t, rig.DaemonOptions{Config: config, Kubeconfig: proxy.Kubeconfig, Args: []string{"once"}, Env: wrongKey}),
		1, "so it stays", "check archive.s3 and the credentials")
	if n := proxy.Count(rig.Match{Verb: "delete"}); n > 0 {
		t.Fatalf("%d deletions without a record", n)
	}

	old, foreign := "prod/2020-01-01/etl/120000_Job_old_AAAAAAAAAA.json", "prod/2020-01-01/notes.txt"
	for _, key := range []string{old, foreign} {
		_, err := s3.PutObject(t.Context(), "records", key, strings.NewReader("{}"), 2, minio.PutObjectOptions{})
		rig.Must(t, err)
	}
	d := c.Daemon(rig.DaemonOptions{Config: config, Kubeconfig: leastRights(c, t, config), Env: rig.S3Env})
	c.WaitGone(extract, load)
	d.WaitMetric(2, "tidemark_archive_writes_total", "result=success")
	d.WaitLog("Removed old records", "records=1")
	rig.Eventually(t, "the deletion's Event", func() bool { return len(c.Events(load)) == 1 })

	history := run("", "history", "job/load", "-n", ns, "-o", "json")
	says(t, history, 0, "skipped s3://records/"+foreign)
	var records []struct{ Rule, Reason, UID, ResourceVersion string }
	rig.Must(t, json.Unmarshal([]byte(history.Stdout), &records))
	if got, want := fmt.Sprint(records), fmt.Sprintf("[{jobs 7m from its finish, by the rule %s %s}]", load.GetUID(), load.GetResourceVersion()); got != want {
		t.Errorf("history has %s, want %s", got, want)
	}

	says(t, run(c.User("[]").Kubeconfig, "restore", "job/load", "-n", ns), 1, "your own rights")
	printed := run("", "restore", "job/load", "-n", ns, "--print").OK()
	load = c.Create(rig.Parse(t, printed))
	says(t, run(c.Kubeconfig, "restore", "--rule", "jobs", "--since", "1h"), 0, "Restored Job "+ns+"/extract", "Left Job "+ns+"/load alone")
	if extract = c.Get(extract); rig.Field(extract, "spec", "suspend") != "true" || extract.GetLabels()["tidemark.dev/keep"] != "true" ||
		c.Get(load).GetResourceVersion() != load.GetResourceVersion() {
		t.Errorf("the Jobs are %v and %v", extract, c.Get(load))
	}
}

func TestADirectoryWithoutRecipientsHasNoSecretAndSurvivesBadFiles(t *testing.T) {
	t.Parallel()
	c, root := rig.Shared(t), t.TempDir()
	ns := c.Namespace()
	config := fmt.Sprintf(`
brake: none
undo: 0s
archive: {directory: %q}
x-rule: &all {after: 0s, namespaces: [%s]}
ttl:
  - {<<: *all, name: secrets, apiVersion: v1, kind: Secret}
  - {<<: *all, name: roles, apiVersion: rbac.authorization.k8s.io/v1, kind: Role}
  - {<<: *all, name: pods, apiVersion: v1, kind: Pod, since: creation}`, root, ns)
	// This leaves a copy of the data in an annotation.
	c.Kubectl("apply", "-n", ns, "-f", rig.WriteFile(t, filepath.Join(t.TempDir(), "db.yaml"),
		"{apiVersion: v1, kind: Secret, metadata: {name: db}, stringData: {password: hunter2}}")).OK()
	role := func(name string) *rig.Object { return rig.Ref("rbac.authorization.k8s.io/v1", "Role", ns, name) }
	odd := c.Create(role("..system: it's 日本" + strings.Repeat("x", 300)))
	c.Create(role("cut"))
	pod := c.Create(rig.Pod(ns, "report"))
	says(t, c.Tidemark(config, "once"), 0, "cannot be restored")

	files, _ := filepath.Glob(filepath.Join(root, "*", ns, "*.json"))
	for _, file := range files {
		if text := rig.ReadFile(t, file); strings.Contains(text, "hunter2") || strings.Contains(text, "aHVudGVyMg") {
			t.Errorf("%s has the Secret's data", file)
		}
		if strings.Contains(file, "_Role_cut_") {
			rig.Must(t, os.Truncate(file, 100))
		}
	}
	if len(files) != 4 {
		t.Fatalf("the records are %q", files)
	}

	configFile := rig.WriteFile(t, filepath.Join(t.TempDir(), "my rules.yaml"), config)
	explained := c.Tidemark("", "explain", "role/"+odd.GetName(), "-n", ns, "--config.file="+configFile)
	_, command, _ := strings.Cut(regexp.MustCompile("`tidemark history [^`]*").FindString(explained.Stderr), " ")
	says(t, rig.Exec(t, rig.Command{Path: "/bin/sh", Args: []string{"-c", `"$0" ` + command, rig.Binary(t)}}), 0, odd.GetName(), "0s from its creation")

	says(t, c.Tidemark(config, "restore", "--since", "1h"), 1,
		"_Role_cut_", "damaged or cut short", "Did not restore Secret", "Did not create Pod", "Objects restored: 1", "not as they were: 2")
	if !c.Exists(odd) || c.Exists(pod) {
		t.Error("the Role is not back, or the Pod is")
	}
}

func TestADeeplyNestedObjectIsArchivedAndRestoredInLittleMemory(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns, nested := c.Namespace(), map[string]any{}
	c.InstallCRD(rig.CRD{APIVersion: "nested.example.org/v1", Kind: "Doll"})
	for range 5000 {
		nested = map[string]any{"inner": nested}
	}
	doll := rig.Ref("nested.example.org/v1", "Doll", ns, "deep")
	doll.Object["spec"] = map[string]any{"list": []any{nested}}
	config := fmt.Sprintf(`
brake: none
archive: {directory: %q}
ttl: [{name: dolls, apiVersion: nested.example.org/v1, kind: Doll, after: 0s}]`, t.TempDir())
	d := c.Daemon(rig.DaemonOptions{Config: config})
	d.WaitMetric(1, "tidemark_rule_ready")
	idle := d.PeakRSS() // The race detector doubles it.
	if c.WaitGone(c.Create(doll)); d.PeakRSS()-idle > 60<<20 {
		t.Errorf("the daemon took %.0f MiB more", (d.PeakRSS()-idle)/(1<<20))
	}
	says(t, c.Tidemark(config, "restore", "doll/deep"), 0, "Restored Doll")
}

func TestAWebhookThatFailsLeavesNoRecord(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	ns := c.Namespace()
	report := c.Create(rig.Ref("v1", "ConfigMap", ns, "report"))
	broken := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(http.StatusInternalServerError)
	}))
	defer broken.Close()
	authority := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: broken.Certificate().Raw})
	webhook := c.Apply(`
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
  - name: broken.example.org
    admissionReviewVersions: [v1]
    sideEffects: None
    clientConfig: {url: %[2]q, caBundle: %[3]s}
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
    rules: [{apiGroups: [""], apiVersions: [v1], operations: [DELETE], resources: [configmaps]}]`,
		ns, broken.URL, base64.StdEncoding.EncodeToString(authority))
	defer c.Delete(webhook)
	rig.Eventually(t, "the webhook to be in force", func() bool {
		return c.Kubectl("delete", "configmap", report.GetName(), "-n", ns, "--dry-run=server").Code != 0
	})
	config := fmt.Sprintf(`
archive: {directory: %q}
ttl: [{name: reports, apiVersion: v1, kind: ConfigMap, after: 0s, namespaces: [%s]}]`, t.TempDir(), ns)
	says(t, c.Tidemark(config, "once"), 1, "failed calling webhook")
	says(t, c.Tidemark(config, "history"), 0, "Nothing found")
}
