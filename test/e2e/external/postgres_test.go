package external_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

// startPostgres returns the environment for psql, and a way to ask the new server a question.
func startPostgres(t *testing.T) (env []string, query func(string) string) {
	postgres, err := filepath.EvalSymlinks(rig.Program(t, "postgres"))
	rig.Must(t, err)
	bin := filepath.Dir(postgres)
	dir, err := os.MkdirTemp("", "postgres") //nolint:usetesting // Another user must be able to enter it.
	rig.Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	var user *syscall.Credential
	if os.Geteuid() == 0 {
		const nobody = 65534
		user = &syscall.Credential{Uid: nobody, Gid: nobody}
		rig.Must(t, os.Chown(dir, nobody, nobody))
	}

	port := fmt.Sprint(rig.Port(t))
	rig.Exec(t, rig.Command{Path: filepath.Join(bin, "initdb"), Args: []string{"--no-sync", "-A", "trust", "-U", "admin", "data"}, Dir: dir, User: user}).OK()
	server := rig.Start(t, rig.Command{Path: postgres, Args: []string{"-D", "data", "-F", "-h", "127.0.0.1", "-p", port, "-k", ""}, Dir: dir, User: user})
	t.Cleanup(func() { server.Signal(syscall.SIGQUIT); server.Wait() }) // It frees its shared memory, as it could not after a kill.
	server.WaitLog("ready to accept connections")

	env = []string{"PATH=" + bin, "PGHOST=127.0.0.1", "PGPORT=" + port, "PGUSER=admin", "PGDATABASE=postgres"}
	return env, func(sql string) string {
		return strings.TrimSpace(rig.Exec(t, rig.Command{Path: filepath.Join(bin, "psql"), Args: []string{"-XAtc", sql}, Env: env}).OK())
	}
}

func TestThePostgresExampleCreatesAndDropsDatabases(t *testing.T) {
	t.Parallel()
	c := rig.Shared(t)
	env, query := startPostgres(t)
	ns := c.Namespace()
	deployment := func(name string) *rig.Object {
		return c.Apply(`{apiVersion: apps/v1, kind: Deployment, metadata: {namespace: %s, name: %s}, spec: {selector: {matchLabels: {a: b}},
  template: {metadata: {labels: {a: b}}, spec: {containers: [{name: main, image: example.invalid/app}]}}}}`, ns, name)
	}
	waitFor := func(want string) {
		t.Helper()
		rig.Until(t, func() error {
			got := query(`SELECT string_agg(datname, ' ' ORDER BY datname) FROM pg_database WHERE datname LIKE 'app%'`)
			if got = strings.ReplaceAll(got, ns, "NS"); got != want {
				return fmt.Errorf("the databases are %q, want %q", got, want)
			}
			return nil
		})
	}
	query("CREATE DATABASE app_other_pr")
	first := deployment("pr-1")
	dry, live := example(t, "postgres.yaml", "/etc/tidemark/postgres", rig.Root(t, "examples/externals/postgres"), "previews", ns)

	rig.Tidemark(t, rig.DaemonOptions{Config: dry, Kubeconfig: c.Kubeconfig, Env: env, Args: []string{"once"}}).OK()
	waitFor("app_other_pr")
	if table := query("SELECT to_regclass('tidemark_marker')"); table != "" {
		t.Error("a dry run wrote the marker")
	}

	d := start(c, rig.DaemonOptions{Config: live, Env: env})
	deployment("pr-10")
	waitFor("app_other_pr app_NS_pr-1 app_NS_pr-10")
	if marker := query("SELECT body FROM tidemark_marker"); !strings.Contains(marker, identity(c)) {
		t.Errorf("the marker is %q", marker)
	}

	deployment(strings.Repeat("long", 15))
	d.WaitLog("name_is_below_63_bytes")
	c.Delete(first)
	waitFor("app_other_pr app_NS_pr-10")
	d.WaitMetric(1, "tidemark_external_deleted_total", "rule=databases")
	d.WaitMetric(1, "tidemark_external_failing_items")
}
