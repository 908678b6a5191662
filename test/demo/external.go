package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	d := &scratchDisk{}
	register(scene{order: 40, name: "external", title: "Outside data follows its owner", prepare: d.prepare, play: d.play})
}

// scratchDisk has a directory for each ConfigMap of one namespace.
type scratchDisk struct{ root string }

func (d *scratchDisk) prepare(s *stage) {
	d.root = s.TempDir()
	s.namespace("runs")
	s.configure("externals", fmt.Sprintf(`
- name: scratch
  owner: {apiVersion: v1, kind: ConfigMap, namespace: runs}
  directory: {root: %s, layout: "{name}"}
  every: 2s
  startupDelay: 0s
  brake: {percent: 50, items: 10}
  grace: 3s`, d.root))
}

func (d *scratchDisk) play(s *stage) {
	fill := func(name string) { rig.WriteFile(s, filepath.Join(d.root, name, "results.csv"), "42\n") }

	s.say("Each run has a ConfigMap and a scratch directory. The owner of run-0 went while nobody was watching.")
	for _, name := range []string{"run-1", "run-10"} {
		s.cluster.Create(rig.ConfigMap("runs", name))
		fill(name)
	}
	fill("run-0")
	fill("Notes")
	d.list(s)

	s.kubectl("delete", "configmap", "run-1", "-n", "runs").OK()
	s.say("After the grace period, and a live read that finds no owner, the orphans move to the trash for four days:")
	s.daemon.WaitMetric(2, "tidemark_external_deleted_total")
	s.show(strings.Join(s.daemon.LogLines("Deleted outside data"), "\n"))
	if left := d.list(s); !slices.Equal(left, []string{".tidemark-root.json", ".tidemark-trash", "Notes", "run-10"}) {
		s.Fatalf("the disk holds %q", left)
	}

	s.say("Now twenty directories have no owner, as they would halfway through a restore. Tidemark halts instead:")
	for i := range 20 {
		fill(fmt.Sprint("restored-", i))
	}
	s.daemon.WaitMetric(1, "tidemark_external_halted")
	s.show(s.daemon.WaitLog("Halted"))

	s.say("The owners come back, and the halt ends by itself, with nothing lost.")
	s.cluster.CreateMany(20, func(i int) *rig.Object { return rig.ConfigMap("runs", fmt.Sprint("restored-", i)) })
	s.daemon.WaitMetric(0, "tidemark_external_halted")
	s.daemon.WaitMetric(21, "tidemark_external_items")
	s.metrics("tidemark_external_items", "tidemark_external_deleted_total", "tidemark_external_halted")
}

func (d *scratchDisk) list(s *stage) (names []string) {
	entries, err := os.ReadDir(d.root)
	rig.Must(s, err)
	for _, entry := range entries {
		names = append(names, entry.Name())
	}
	s.prompt("ls -A " + d.root)
	s.show(strings.Join(names, "  "))
	return names
}
