package deploy_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

// chat stands in for Slack, and keeps each message as "CHANNEL: TEXT".
type chat struct {
	mu       sync.Mutex
	messages []string
}

func (c *chat) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var message struct {
		Channel     string
		Attachments []struct{ Text string }
	}
	_ = json.NewDecoder(r.Body).Decode(&message) // A garbled one shows as empty.
	c.mu.Lock()
	defer c.mu.Unlock()
	c.messages = append(c.messages, fmt.Sprint(message.Channel, ": ", message.Attachments))
	_, _ = io.WriteString(w, "ok")
}

func (c *chat) with(text string) []string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.messages), func(m string) bool { return !strings.Contains(m, text) })
}

func (c *chat) await(t *testing.T, text string) string {
	t.Helper()
	rig.Eventually(t, "a message with "+text, func() bool { return len(c.with(text)) > 0 })
	return c.with(text)[0]
}

// routed starts an Alertmanager with the shipped routing, which waits a second where that waits longer.
func routed(t *testing.T) (*rig.Alertmanager, *chat) {
	example := rig.Root(t, "examples", "alertmanager", "routing.yml")
	rig.Exec(t, rig.Command{Path: rig.Program(t, "amtool"), Args: []string{"check-config", example}}).OK()
	slack := &chat{}
	server := httptest.NewServer(slack)
	t.Cleanup(server.Close)
	return rig.StartAlertmanager(t, strings.NewReplacer(
		"/etc/alertmanager/slack-url", rig.WriteFile(t, filepath.Join(t.TempDir(), "url"), server.URL), ": 30s", ": 1s", ": 30m", ": 1s",
	).Replace(rig.ReadFile(t, example))), slack
}

// shell runs a printed command as the tenant.
func (m *team) shell(command string) rig.Result {
	path := filepath.Dir(rig.Program(m.t, "kubectl")) + string(os.PathListSeparator) + os.Getenv("PATH")
	return rig.Exec(m.t, rig.Command{Path: "sh", Args: []string{"-c", command}, Env: []string{"KUBECONFIG=" + m.Kubeconfig, "PATH=" + path}})
}

func TestWarningsReachATenantWhoCanActOnThem(t *testing.T) {
	parallelBut(t, &annotations)
	am, slack := routed(t)
	c := rig.Shared(t)
	c.ControllerManager("clusterrole-aggregation-controller")
	label := "teams=" + rig.UniqueName("x")
	ann, bob := newTeam(t, c, label), newTeam(t, c, label)
	c.Label(rig.Ref("v1", "Namespace", "", ann.Namespace), "team", "data")
	r := install(t, "{quotas: {enabled: false}, rbac: {ruleReaders: [{kind: Group, name: 'system:serviceaccounts'}]}}", setConfig(t, fmt.Sprintf(`
alertmanager: {urls: [%s, "http://%s"], labels: [team]}
ttl:
  - {name: jobs, preset: job, after: 3h, notifyBefore: 90m, namespaces: [%s, %s]}
  - {name: roles, apiVersion: rbac.authorization.k8s.io/v1, kind: Role, after: 1h, notifyBefore: 1h, overrides: false, namespaces: [%[3]s]}
  - {name: previews, apiVersion: v1, kind: Namespace, since: {activity: [Service, ControllerRevision]}, keepHolds: true, after: 1d, notifyBefore: 1d, namespaces: [%[3]s]}`, am.URL, rig.Address(t), ann.Namespace, bob.Namespace)))
	defer r.uninstall()
	awaitAccess(t, account(ann.Namespace, ann.Name), right{"patch", "batch", "jobs", ann.Namespace, ""}, true)

	const odd = "it's <!channel> $(false)"
	ann.job("report", "ci", rig.Succeeded)
	c.Apply("{apiVersion: v1, kind: Service, metadata: {namespace: %s, name: web}, spec: {clusterIP: None}}", ann.Namespace)
	c.Create(rig.Ref("rbac.authorization.k8s.io/v1", "Role", ann.Namespace, odd))
	var many []*rig.Object
	for i := range 7 {
		many = append(many, bob.job(fmt.Sprint("build-", i), "ci", rig.Succeeded))
	}
	daemon := r.run("Deployment")
	firing := func(want string) map[string]rig.Alert {
		t.Helper()
		alerts := map[string]rig.Alert{}
		rig.Until(t, func() error {
			var got []string
			for _, a := range am.Alerts() {
				key := a.Labels["rule"] + ":" + a.Annotations["count"]
				got, alerts[key] = append(got, key), a
			}
			if slices.Sort(got); strings.Join(got, " ") != want {
				return fmt.Errorf("%q are firing, want %q", got, want)
			}
			return nil
		})
		return alerts
	}

	// Each goes to its namespace's team, although the other replica is down.
	alerts := firing("jobs:1 jobs:7 previews:1 roles:1")
	expect(t, slack.await(t, "Job report in namespace "+ann.Namespace), "#data", "annotate --overwrite jobs.batch/report")
	expect(t, slack.await(t, "will be deleted: 7"), "#platform", "build-0", "And 2 more")
	expect(t, slack.await(t, "Namespace "+ann.Namespace), "#data")
	if slack.await(t, "Role it's &lt;!channel>"); len(slack.with("<!channel>")) > 0 {
		t.Error("a name became a mention")
	}
	daemon.WaitMetricAtLeast(4, "tidemark_notifications_total", "result=failed")

	// She hears of her Namespace where she may look. She may neither look in default, nor edit the Namespace.
	rig.Eventually(t, "the warning in her namespace", func() bool {
		return strings.Contains(ann.kubectl("-n", ann.Namespace, "get", "events").OK(), "will delete this namespace, with everything in it")
	})
	expect(t, ann.kubectl("-n", "default", "get", "events").Output(), "Forbidden")
	expect(t, ann.kubectl("annotate", "namespace", ann.Namespace, "tidemark.dev/keep=true").Output(), "Forbidden")
	live := []string{"--live", "-n", ann.Namespace, "--namespace=" + r.namespace}
	expect(t, ann.kubectl(append([]string{"tidemark", "explain", "namespace/" + ann.Namespace}, live...)...).OK(), "previews", "Deadline:")
	expect(t, ann.kubectl(append([]string{"tidemark", "plan"}, live...)...).OK(), "previews", "report")
	expect(t, bob.shell(alerts["jobs:1"].Annotations["command"]).Output(), "Forbidden")

	// A restart repeats nothing, even of a group that has shrunk meanwhile.
	daemon.Stop()
	for _, job := range many[2:] {
		c.Delete(job)
	}
	daemon.Restart()
	firing("jobs:1 jobs:2 previews:1 roles:1")
	marker := rig.Job(bob.Namespace, "marker")
	marker.SetLabels(map[string]string{"team": "other"})
	c.FinishJob(c.Create(marker), rig.Succeeded, time.Now().Add(-2*time.Hour))
	if slack.await(t, "marker"); len(slack.with("")) != 5 {
		t.Errorf("got %q", slack.with(""))
	}

	// The commands work as printed, and end the alerts. So does a deletion.
	ann.shell(alerts["jobs:1"].Annotations["command"]).OK()
	ann.shell(alerts["roles:1"].Annotations["command"]).OK()
	for _, job := range append(many[:2], marker) {
		c.Annotate(job, "tidemark.dev/ttl", "1h")
	}
	firing("previews:1")
	ann.shell(alerts["previews:1"].Annotations["command"]).OK()
	rig.Eventually(t, "a later deadline", func() bool {
		return firing("previews:1")["previews:1"].Labels["deadline"] > alerts["previews:1"].Labels["deadline"]
	})
	daemon.WaitMetric(3, "tidemark_ttl_deleted_objects_total")
}
