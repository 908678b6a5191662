// Package inputs_test gives the commands files that are made to cost much, under caps on time and memory.
package inputs_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/cmd"
	"github.com/tidemark/tidemark/test/rig"
)

// With this variable set, the test binary is the command. The usual one has the race detector, which no cap could hold.
const asCommand = "TIDEMARK_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		os.Exit(cmd.Main(os.Args[1:], os.Stdout, os.Stderr))
	}
	os.Exit(m.Run())
}

func fileWith(t *testing.T, text string) string {
	return rig.WriteFile(t, filepath.Join(t.TempDir(), "file.yaml"), text)
}

func numbered(format string, n int) string {
	var text strings.Builder
	for i := range n {
		fmt.Fprintf(&text, format, i)
	}
	return text.String()
}

func TestNoFileBlowsUp(t *testing.T) {
	const (
		pod   = "apiVersion: v1\nkind: Pod\nmetadata: {name: a}\n"
		disk  = "x-e: &e {owner: {apiVersion: v1, kind: Pod}, directory: {root: /a, layout: '{namespace}/{name}'}}\n"
		quota = "apiVersion: tidemark.dev/v1alpha1\nkind: CustomQuota\nmetadata: {name: a}\n"
		check = "check"
		plan  = "plan --objects"
	)
	expect := "plan --objects=" + fileWith(t, pod) + " --expect"
	for name, c := range map[string]struct{ command, text, want string }{
		"unknown keys":    {check, numbered("k%d: 1\n", 24_000), "and 23980 more"},
		"one root":        {check, disk + "externals:\n" + numbered("- {<<: *e, name: e%d}\n", 2500), "and 2479 more"},
		"exports":         {check, "clusters: {kcp: {exports: [" + numbered("e%d, ", 49_000) + "]}}", ": ok"},
		"alert labels":    {check, "alertmanager: {urls: ['http://a'], labels: [" + numbered("l%d, ", 49_000) + "]}", ": ok"},
		"an aliased text": {plan, pod + "a: &a " + strings.Repeat("x", 1<<20) + "\nb: [" + strings.Repeat("*a, ", 3000) + "]", "excessive aliasing"},
		"a repeated key":  {plan, pod + strings.Repeat("key: 1\n", 2000), `"key" already defined`},
		"nested merges":   {plan, pod + "a: " + strings.Repeat("{<<: ", 5000) + "{" + numbered("k%d: 1, ", 20_000) + strings.Repeat("}", 5001), "excessive aliasing"},
		"a huge limit":    {"rbac --offline --quota-file", quota + "spec: {limit: '1e-999999999', sources: [{kind: Pod}]}", "pods"},
		"unmet items":     {expect, strings.Repeat("- {kind: Pod, namespace: default, name: a, state: due}\n", 10_000), "is not what"},
	} {
		t.Run(name, func(t *testing.T) {
			const maxCPU, maxMiB = 3 * time.Second, 200
			const caps = "ulimit -t 10; ulimit -d 1048576; " // These end a runaway.
			command := exec.Command("sh", "-c", caps+`exec "$0" `+c.command+` "$1" --kubeconfig=none`, os.Args[0], fileWith(t, c.text))
			command.Env = []string{asCommand + "=1"}
			output, _ := command.CombinedOutput() // Most are refused.
			ended := command.ProcessState
			cpu, mib := ended.UserTime()+ended.SystemTime(), ended.SysUsage().(*syscall.Rusage).Maxrss>>10
			if t.Logf("%d KB took %v and %d MiB", len(c.text)/1000, cpu, mib); cpu > maxCPU || mib > maxMiB || !strings.Contains(string(output), c.want) {
				t.Errorf("want %q within %v and %d MiB, have %.500s", c.want, maxCPU, maxMiB, output)
			}
		})
	}
}
