package scan

import (
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidemark/tidemark/internal/brake"
	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/manifest"
)

var now = time.Date(2026, 6, 1, 0, 0, 0, 0, time.UTC)

type transport func(*http.Request) (*http.Response, error)

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) { return t(r) }

// scanOf scans objects, given as the insides of YAML mappings, that were created a year ago. intercept may answer a list, or a request for metrics.
func scanOf(t *testing.T, intercept func(*url.URL) (status int, body string), objects ...string) (*Report, error) {
	t.Helper()
	return scanWithin(t, 1000, intercept, objects...)
}

func scanWithin(t *testing.T, requests int, intercept func(*url.URL) (status int, body string), objects ...string) (*Report, error) {
	t.Helper()
	manifests, err := manifest.Parse("test", []byte("{"+strings.Join(objects, "}\n---\n{")+"}"))
	if err != nil {
		t.Fatal(err)
	}
	server, err := manifest.NewServer(manifests, "etl", now.AddDate(-1, 0, 0))
	if err != nil {
		t.Fatal(err)
	}
	connection := server.Config()
	connection.Transport = transport(func(r *http.Request) (*http.Response, error) {
		if intercept != nil && (r.URL.Query().Has("limit") || r.URL.Path == "/metrics") {
			if status, body := intercept(r.URL); status != 0 {
				return &http.Response{StatusCode: status, Body: io.NopCloser(strings.NewReader(body)), Request: r}, nil
			}
		}
		return server.RoundTrip(r)
	})
	c, err := cluster.New(connection, cluster.Options{DryRun: true, Served: server.Served, Now: func() time.Time { return now }})
	if err != nil {
		t.Fatal(err)
	}
	return Run(t.Context(), c, Options{Protected: config.Globs{"kube-system"}, MaxRequests: requests, Seen: func() {}})
}

func job(metadata string, daysAgo int) string {
	return fmt.Sprintf(`apiVersion: batch/v1, kind: Job, metadata: {%s}, status: {conditions: [{type: Complete, status: "True", lastTransitionTime: %s}]}`,
		metadata, now.AddDate(0, 0, -daysAgo).Format(`"`+time.RFC3339+`"`))
}

func replicaSet(revision int) string {
	return fmt.Sprintf(`apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web-%d, annotations: {deployment.kubernetes.io/revision: "%[1]d"},
		ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: web, uid: web, controller: true}]},
		spec: {replicas: 0, template: {spec: {volumes: [{configMap: {name: web-%[1]d}}]}}}`, revision)
}

var mess = []string{
	job("name: a", 0), job("name: b", 3), job("name: c", 7), job("name: d, labels: {argocd.argoproj.io/instance: shop}", 40),
	job("name: kept, labels: {tidemark.dev/keep: 'true'}", 40), job("name: own, annotations: {tidemark.dev/ttl: 90d}", 40),
	job("name: protected, namespace: kube-system", 40), job("name: keyed, annotations: {janitor/ttl: 90d}", 40),
	replicaSet(1), replicaSet(2), replicaSet(3), replicaSet(4), replicaSet(10),
	`apiVersion: tekton.dev/v1beta1, kind: TaskRun, metadata: {name: run}, status: {conditions: [{type: Succeeded, status: "True", lastTransitionTime: "2026-01-01T00:00:00Z"}]}`,
	"apiVersion: v1, kind: ConfigMap, metadata: {name: web-1}",
	"apiVersion: v1, kind: ConfigMap, metadata: {name: kube-root-ca.crt}",
	`apiVersion: v1, kind: ConfigMap, metadata: {name: "odd\u2028ttl: x", labels: {argocd.argoproj.io/instance: shop, cleanup.kyverno.io/ttl: 1d}}`,
	`apiVersion: v1, kind: ConfigMap, metadata: {name: "left\u2028ttl: x"}`,
	"apiVersion: v1, kind: Secret, metadata: {name: unused}",
	"apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {volumeClaimTemplates: [{metadata: {name: data}}]}",
	"apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-db-7}",
	"apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: scratch}, spec: {resources: {requests: {storage: 5Gi}}}",
	"apiVersion: v1, kind: PersistentVolume, metadata: {name: disk}, spec: {capacity: {storage: 1Ti}}, status: {phase: Released}",
	"apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: never-read, annotations: {janitor/ttl: 1d}}",
	"apiVersion: v1, kind: Namespace, metadata: {name: gone, deletionTimestamp: '2026-05-01T00:00:00Z', finalizers: [example.org/hold]}",
	"apiVersion: v1, kind: Pod, metadata: {name: leaving, deletionTimestamp: '2026-06-01T00:00:20Z'}",
}

func TestAScanFindsWhatItsRulesWouldDelete(t *testing.T) {
	r, err := scanOf(t, nil, mess...)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string]string{
		"Finished Jobs":                     "4, 2 due; 1 over 30d, 1 of 7-30d, 1 of 1-7d, 1 under 1d; 1 managed by GitOps",
		"Finished TaskRuns":                 "1, 1 due; 1 over 30d",
		"Job with another tool's TTL":       "1; kube-janitor; such as etl/keyed",
		"ConfigMap with another tool's TTL": "1; kyverno; 1 managed by GitOps; such as etl/odd\u2028ttl: x",
		"Old ReplicaSets":                   "1, 1 due; 1 over 30d",
		"Unused ConfigMaps":                 "1, 0 due; such as etl/left\u2028ttl: x",
		"Unused claims":                     "1, 0 due; 5Gi of storage; such as etl/scratch",
		"Released volumes":                  "1; 1Ti of storage; such as disk",
		"Namespace stuck terminating":       "1; 1 over 30d; waiting for example.org/hold; such as gone",
	}
	for _, f := range r.Findings {
		got := fmt.Sprint(f.Objects)
		if f.Due != nil {
			got += fmt.Sprintf(", %d due", f.Due.Objects)
		}
		if got += "; " + strings.Join(f.notes(), "; "); got != want[f.Title] {
			t.Errorf("%s: %s", f.Title, got)
		}
		delete(want, f.Title)
	}
	if len(want) > 0 || r.Gaps != nil || r.Namespaces[0].Name != "etl" {
		t.Errorf("not found: %v\n%+v", want, r)
	}
	for _, bars := range []bool{false, true} {
		table := fmt.Sprint(r.Table(bars))
		if strings.Contains(table, "█") != bars || !strings.Contains(table, "The size of secrets is not known") {
			t.Error(table)
		}
	}
}

func TestTheSuggestedConfigWaitsForApprovalAndWarnsOfAllButFinishedObjects(t *testing.T) {
	for rules, objects := range map[int][]string{6: mess, 1: {"apiVersion: v1, kind: Service, metadata: {name: tidy}"}} {
		r, err := scanOf(t, nil, objects...)
		var text strings.Builder
		if err != nil || r.WriteConfig(&text) != nil {
			t.Fatal(err)
		}
		c, err := config.Parse("scan", []byte(text.String()))
		if err != nil || len(c.Warnings) > 0 || len(c.TTL) != rules || !c.Brake.Limits().Strict {
			t.Fatalf("%v, %+v\n%s", err, c, &text)
		}
		for _, rule := range c.TTL {
			waits := rule.Limits == brake.Limits{} || rule.Limits.Strict && rule.NeedsApproval()
			doubtful := rule.Name == "unused-configmaps" || rules == 1
			if rule.DryRun != doubtful || !waits && !doubtful || rule.Warns() != (rule.Preset == nil) {
				t.Errorf("%+v", rule)
			}
			if rule.Kind == "Secret" || rule.Kind == "TaskRun" && rule.APIVersion != "tekton.dev/v1beta1" {
				t.Errorf("%+v", rule)
			}
		}
		if regexp.MustCompile(`1 managed by GitOps.\s+# GitOps would bring back those like etl/d:`).MatchString(text.String()) != (rules > 1) {
			t.Errorf("GitOps:\n%s", &text)
		}
		c, err = config.Parse("scan", []byte(strings.Replace(text.String(), "# alertmanager:", "alertmanager:", 1)))
		if err != nil || c.Alertmanager == nil || len(c.Warnings) > 0 && rules > 1 {
			t.Errorf("with the Alertmanager: %v\n%s", err, &text)
		}
	}
}

func TestNothingIsUnusedWhileAReferringKindIsUnread(t *testing.T) {
	for _, status := range []int{http.StatusForbidden, http.StatusInternalServerError} {
		r, err := scanOf(t, func(u *url.URL) (int, string) {
			if strings.HasSuffix(u.Path, "/cronjobs") {
				return status, ""
			}
			return 0, ""
		}, mess...)
		if err != nil || !strings.Contains(fmt.Sprint(r.Gaps), "counts as unused, because not all cronjobs.batch") {
			t.Fatalf("%v, %+v", err, r)
		}
		for _, f := range r.Findings {
			if strings.HasPrefix(f.ID, "unused") {
				t.Errorf("%d: %+v", status, f)
			}
		}
	}
}

func TestSecretsAreWeighedByTheServersMetrics(t *testing.T) {
	for total, want := range map[string]int64{"4e+06": 2_000_000, "-1": 0} {
		r, err := scanOf(t, func(u *url.URL) (int, string) {
			if u.Path != "/metrics" {
				return 0, ""
			}
			return http.StatusOK, `apiserver_resource_objects{group="",resource="secrets"} 2
apiserver_resource_objects{group="example.org",resource="secrets"} 9
apiserver_resource_size_estimate_bytes{group="",resource="secrets"} ` + total
		}, "apiVersion: v1, kind: Secret, metadata: {name: a}")
		if err != nil || r.Kinds[0].Bytes != want {
			t.Errorf("%s: %v, %+v", total, err, r)
		}
	}
}

func TestAKindThatHoldsMostBytesGetsACommentedRule(t *testing.T) {
	var objects []string
	for i := range 12 {
		objects = append(objects, fmt.Sprintf("apiVersion: example.org/v1, kind: Report, metadata: {name: r%d}, results: %s", i, strings.Repeat("x", 100_000)))
	}
	r, err := scanOf(t, nil, objects...)
	var text strings.Builder
	if err != nil || r.WriteConfig(&text) != nil {
		t.Fatal(err)
	}
	table := fmt.Sprint(r.Table(false))
	if strings.Contains(table+text.String(), "nothing to clean") || !strings.Contains(table, "Bulk of reports.example.org") {
		t.Errorf("%s%s", table, &text)
	}
	uncommented := regexp.MustCompile(`(?m)^  # (- |  )`).ReplaceAllString(text.String(), "  $1")
	for rules, file := range map[int]string{1: text.String(), 2: uncommented} {
		c, err := config.Parse("scan", []byte(file))
		if err != nil || len(c.Warnings) > 0 || len(c.TTL) != rules || !c.TTL[rules-1].DryRun || c.Storage == nil {
			t.Errorf("%v, %+v\n%s", err, c, file)
		}
	}
}

func TestFailedHelmRevisionsGetARuleBesideTheSupersededOnes(t *testing.T) {
	var objects []string
	for i := range 32 {
		objects = append(objects, fmt.Sprintf(`apiVersion: v1, kind: Secret, metadata: {name: sh.helm.release.v1.shop.v%d,
			labels: {owner: helm, name: shop, version: "%[1]d", status: %s}}`, i, map[bool]string{true: "superseded", false: "failed"}[i < 7]))
	}
	r, err := scanOf(t, nil, objects...)
	var text strings.Builder
	if err != nil || r.WriteConfig(&text) != nil || len(r.Findings) != 2 || r.Findings[0].ID != "helm-failures" || r.Findings[0].Objects != 22 {
		t.Fatalf("%v\n%s", err, &text)
	}
	for range 2 {
		if c, err := config.Parse("scan", []byte(text.String())); err != nil || len(c.Warnings) > 0 {
			t.Errorf("%v, %+v", err, c)
		}
		text.Reset()
		slices.Reverse(r.Findings)
		_ = r.WriteConfig(&text)
	}
}

func TestAnOverloadedServerIsSoonLeftAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var requests atomic.Int64
		_, err := scanOf(t, func(*url.URL) (int, string) { requests.Add(1); return http.StatusTooManyRequests, "" }, mess...)
		if err == nil || requests.Load() > maxFailures+concurrency {
			t.Errorf("%d requests: %v", requests.Load(), err)
		}
	})
}

func TestSmallKindsAreReadWholeAndLargeOnesShareTheRest(t *testing.T) {
	var kinds []*kind
	for _, pages := range []int{1000, 1, 0, 3, 500} {
		kinds = append(kinds, &kind{objects: pages * unweighedPage})
	}
	share(kinds, 24)
	for i, want := range []int{10, 1, 0, 3, 10} {
		if kinds[i].allowance != want {
			t.Errorf("kind %d may send %d requests, not %d", i, kinds[i].allowance, want)
		}
	}
}
