package ttl

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidemark/tidemark/test/rig"
)

const (
	reloaded = "tidemark_config_last_reload_successful"
	halted   = "tidemark_ttl_halted"
)

func TestAChangedConfigTakesEffectAndABadOneDoesNot(t *testing.T) {
	s := newScene(t)
	o := s.configMap("a")
	d := s.start(s.config("name: old, MAPS, after: 1h"))
	d.WaitMetric(1, tracked, "rule=old")

	d.SetConfig(s.config("name: old, MAPS, aftr: 0s"))
	d.WaitMetric(0, reloaded)
	d.WaitLog("last good one stays", ":2: ttl[0].aftr", "did you mean")
	s.WaitGone(s.configMap("b", ttlKey, "0s"))
	d.WaitMetric(1, tracked, "rule=old")

	d.SetConfig(s.config("name: new, MAPS, after: 0s"))
	s.WaitGone(o)
	d.WaitMetric(1, reloaded)
	if m := d.Metrics(); m.Has(tracked, "rule=old") || m.Has(ready, "rule=old") {
		t.Error("the old rule still has series")
	}

	d.Signal(syscall.SIGHUP)
	rig.Eventually(t, "a reload on SIGHUP", func() bool { return len(d.LogLines("Reloaded")) == 2 })
	d.WaitMetric(1, deleted, "rule=new")
}

func TestAMountedConfigIsFollowedAsPeopleSaveIt(t *testing.T) {
	s, dir := newScene(t), t.TempDir()
	// The kubelet writes each version to a new directory, and swaps a link.
	mount := func(after string) {
		version := t.TempDir()
		rig.WriteFile(t, filepath.Join(version, "config.yaml"), "\ufeff---\r\n# Ours.\r\nx-here: &here ["+s.ns+"]\r\n"+
			"ttl:\r\n- {name: maps, apiVersion: v1, kind: configmaps, namespaces: *here, after: "+after+"}\r\n")
		rig.Must(t, os.Symlink(version, filepath.Join(dir, "..next")))
		rig.Must(t, os.Rename(filepath.Join(dir, "..next"), filepath.Join(dir, "..data")))
	}
	mount("2 weeks")
	o := s.configMap("a")
	d := s.start("", "--config.file="+filepath.Join(dir, "..data", "config.yaml"))
	d.WaitMetric(1, tracked)
	mount("0s")
	s.WaitGone(o)
}

func TestAReloadThatMakesTooMuchOverdueHaltsTheRule(t *testing.T) {
	s := newScene(t)
	s.Multiply(s.configMap("map"+rig.First), 101)
	other := "name: jobs, preset: job, HERE, after: 0s"
	own := "--namespace=" + s.Namespace()
	d := s.start(s.config("name: maps, MAPS, after: 7d", other), own)
	d.WaitMetric(101, tracked)

	mistake := s.config("name: maps, MAPS, after: 0s", other)
	d.SetConfig(mistake)
	d.WaitMetric(1, halted, "rule=maps")
	d.WaitLog("Halted", "newly_overdue=101", "tidemark approve maps "+own)
	s.WaitGone(s.job("a", rig.Succeeded, 0))
	d.WaitMetric(101, overdue, "rule=maps")

	d.SetConfig(s.config("name: maps, MAPS, after: 8d", other))
	d.WaitMetric(0, halted)
	d.WaitMetric(0, overdue)
	d.SetConfig(mistake)
	d.WaitMetric(1, halted, "rule=maps")
	if count := s.proxy.Count(rig.Match{Verb: "delete", Resource: "configmaps"}); count > 0 {
		t.Fatalf("%d were deleted", count)
	}

	s.Tidemark(mistake, "once", "--rule=maps", "--force", own).OK()
	d.WaitMetric(0, halted)
	s.WaitGone(s.configMap("later"))
}

func TestTheBrakeAlsoHoldsForANewKindUntilItsLimitIsRaised(t *testing.T) {
	s := newScene(t)
	all := s.configMaps(3)
	d := s.start(s.config("name: jobs, preset: job, HERE"), "--namespace="+s.Namespace())
	d.WaitMetric(1, ready)
	d.SetConfig(s.config("name: maps, MAPS, after: 0s, maxNewlyOverdue: 2"))
	d.WaitMetric(1, halted)
	s.stillThere(all...)
	d.SetConfig(s.config("name: maps, MAPS, after: 0s, maxNewlyOverdue: 3"))
	s.WaitGone(all...)
}

func TestTheBacklogOfAnAcceptedRuleIsNoMistake(t *testing.T) {
	in := newInstalled(t)
	d := in.start(in.config("name: maps, MAPS, after: 0s, maxNewlyOverdue: 0"), in.flag)
	rig.Eventually(t, "the rule to be accepted", func() bool {
		state := in.Get(in.state())
		return state != nil && strings.Contains(rig.Field(state, "data", "accepted"), "maps")
	})
	d.Stop()
	all := in.configMaps(3)
	d.Restart()
	in.WaitGone(all...)
}

func TestAHaltOutlastsAChangeOfLeader(t *testing.T) {
	s := newScene(t)
	all := []*rig.Object{s.job("a", rig.Succeeded, time.Hour), s.job("b", rig.Succeeded, time.Hour)}
	const rule = "name: jobs, preset: job, HERE, maxNewlyOverdue: 1, after: "
	good, flags := s.config(rule+"7d"), []string{"--leader-elect", "--namespace=" + s.Namespace()}
	leader := s.start(good, flags...)
	leader.WaitMetric(2, tracked)
	standby := s.start(good, flags...)
	for _, d := range []*rig.Daemon{leader, standby} {
		d.SetConfig(s.config(rule + "7m"))
		d.WaitLog("Reloaded")
	}
	leader.WaitMetric(1, halted)
	leader.Stop()
	standby.WaitMetric(1, halted)
	s.stillThere(all...)

	standby.SetConfig(good)
	standby.WaitMetric(0, halted)
}

func TestAConfigFromAPipeIsReadOnce(t *testing.T) {
	s := newScene(t)
	pipe := filepath.Join(t.TempDir(), "pipe")
	rig.Must(t, syscall.Mkfifo(pipe, 0o600))
	go func() { _ = os.WriteFile(pipe, []byte(s.config("name: maps, MAPS, after: 0s")), 0) }()
	d := s.start("", "--config.file="+pipe)
	d.Signal(syscall.SIGHUP)
	d.WaitLog("Nothing to reload")
	s.WaitGone(s.configMap("a"))
	if code := d.Stop(); code != 0 {
		t.Errorf("SIGTERM gave exit code %d", code)
	}
}

func TestReloadsLeaveNothingBehind(t *testing.T) {
	s := newScene(t)
	s.configMap("a")
	s.job("a", rig.Succeeded, 0)
	config := s.config("name: maps, MAPS, after: 1h")
	d := s.start(config)
	d.WaitMetric(1, tracked)
	before := d.Metric("go_goroutines")
	for range 15 {
		d.Reload(s.config("name: jobs, preset: job, HERE, namespaceSelector: '!a', after: 1h"))
		d.WaitMetric(1, tracked, "rule=jobs")
		d.Reload(config)
		d.WaitMetric(1, tracked, "rule=maps")
	}
	// The slack is for idle connections.
	rig.Eventually(t, "the watches and goroutines to end", func() bool {
		return s.proxy.Watches(rig.Match{}) == 1 && d.Metric("go_goroutines") < before+15
	})
}
