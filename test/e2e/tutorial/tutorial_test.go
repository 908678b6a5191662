// Package tutorial_test follows docs/tutorial.md, command by command.
package tutorial_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/manual"
	"github.com/tidemark/tidemark/test/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func TestTheTutorialWorksAsWritten(t *testing.T) {
	c := rig.Shared(t)
	c.Create(rig.Ref("v1", "Namespace", "", "etl"))
	var jobs []*rig.Object
	for i, days := range []int{30, 20, 10, 2, 1} {
		jobs = append(jobs, c.FinishJob(c.Create(rig.Job("etl", fmt.Sprint("nightly-", i+1))), rig.Succeeded, time.Now().AddDate(0, 0, -days)))
	}
	claim := c.Apply(`{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {namespace: etl, name: import},
		spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 50Gi}}}}`)
	wantThere := func(when string, objects ...*rig.Object) {
		for _, o := range objects {
			if !c.Exists(o) {
				t.Fatalf("%s is gone %s", o.GetName(), when)
			}
		}
	}

	page, term := rig.ReadFile(t, rig.Root(t, "docs", "tutorial.md")), newTerminal(t, c)
	followUntil := func(text string) {
		part, rest, found := strings.Cut(page, text)
		if page = rest; !found {
			t.Fatalf("the tutorial no longer says %q", text)
		}
		term.follow(part)
	}
	followUntil("## 5. Approve")
	wantThere("before the approval", jobs...)
	followUntil("## Take back a mistake")
	c.WaitGone(jobs[1:3]...)

	followUntil("Add this rule")
	file := filepath.Join(term.dir, "tidemark.yaml")
	rig.WriteFile(t, file, strings.Replace(rig.ReadFile(t, file), "\nttl:\n", "\n"+manual.Blocks(page, "yaml")[0], 1))
	followUntil("## Set a quota")
	if labels := c.Get(rig.ConfigMap("tutorial", "report")).GetLabels(); labels["tidemark.dev/keep"] != "true" {
		t.Errorf("the restored report has the labels %v", labels)
	}
	followUntil("## Go on")
	wantThere("at the end", jobs[0], jobs[3], jobs[4], claim)
}

// terminal is a shell in a clone.
type terminal struct {
	t      *testing.T
	c      *rig.Cluster
	dir    string
	env    []string
	daemon *rig.Daemon
}

func newTerminal(t *testing.T, c *rig.Cluster) *terminal {
	bin, dir := t.TempDir(), t.TempDir()
	for name, path := range map[string]string{"tidemark": rig.Binary(t), "kubectl": rig.Program(t, "kubectl"), "helm": rig.Program(t, "helm")} {
		rig.Must(t, os.Symlink(path, filepath.Join(bin, name)))
	}
	rig.Must(t, os.CopyFS(filepath.Join(dir, "deploy"), os.DirFS(rig.Root(t, "deploy"))))
	return &terminal{t: t, c: c, dir: dir, env: []string{"PATH=" + bin + ":" + os.Getenv("PATH"), "KUBECONFIG=" + c.Kubeconfig}}
}

// step is a command with its further lines, and what the page shows of its output.
var step = regexp.MustCompile(`(?m)^\$ (.*<<END\n(?s:.*?)\nEND|.*\\\n.*|.*)\n((?:[^$].*\n)*)`)

func (term *terminal) follow(text string) {
	steps := step.FindAllStringSubmatch(strings.Join(manual.Blocks(text, "console"), ""), -1)
	if len(steps) == 0 {
		term.t.Fatal("found no command")
	}
	// There is no registry and no kubelet here. test/node has both.
	for _, s := range steps {
		switch command, shown := s[1], s[2]; {
		case strings.HasPrefix(command, "make push "):
		case strings.HasPrefix(command, "helm "):
			rig.Must(term.t, term.run(strings.Replace(command, " --wait", "", 1)+" --no-hooks", shown))
			term.runPod()
		case command == "tidemark status": // It takes the daemon a moment.
			rig.Until(term.t, func() error { return term.run(command, shown) })
		default:
			rig.Must(term.t, term.run(command, shown))
		}
	}
}

// runPod gives the daemon the chart's config and rights.
func (term *terminal) runPod() {
	config := rig.Field(term.c.Get(rig.ConfigMap(rig.SystemNamespace, "tidemark")), "data", "tidemark.yaml")
	if term.daemon != nil {
		term.daemon.Reload(config)
		return
	}
	address := rig.Address(term.t)
	term.daemon = term.c.Daemon(rig.DaemonOptions{
		Config: config, Kubeconfig: term.c.KubeconfigFor(term.c.ServiceAccountToken(rig.SystemNamespace, "tidemark")),
		Args: []string{"--leader-elect", "--webhook.configuration=tidemark", "--webhook.listen-address=" + address, "--webhook.url=https://" + address},
	})
}

var failure = regexp.MustCompile(`(?m)^(Error|tidemark:) `)

func (term *terminal) run(command, shown string) error {
	result := rig.Exec(term.t, rig.Command{Path: "sh", Args: []string{"-c", command}, Dir: term.dir, Env: term.env})
	if (result.Code != 0) != failure.MatchString(shown) {
		return fmt.Errorf("%s exits with %d:\n%s", command, result.Code, result.Output())
	}
	rest := strings.Split(result.Output(), "\n")
	for line := range strings.Lines(strings.ReplaceAll("\n"+shown, "\n…\n", "\n")[1:]) {
		// An ellipsis stands for any text, and columns may be of any width.
		pattern := regexp.MustCompile("^" + strings.ReplaceAll(regexp.QuoteMeta(words(line)), "…", ".*") + "$")
		i := slices.IndexFunc(rest, func(got string) bool { return pattern.MatchString(words(got)) })
		if i < 0 {
			return fmt.Errorf("%s does not print %q:\n%s", command, line, result.Output())
		}
		rest = rest[i+1:]
	}
	term.t.Logf("$ %s\n%s", command, result.Output())
	return nil
}

func words(line string) string { return strings.Join(strings.Fields(line), " ") }
