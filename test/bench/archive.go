package main

import (
	"fmt"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{
		order: 19, name: "archive", title: "3,000 Jobs that fall due together, until stored in a directory and gone",
		run: benchArchive, freshTurns: true,
	})
}

func benchArchive(b *bench) {
	n := b.size(3_000)
	r := b.shortTurns(
		contender{tidemark, func(t rig.T, c *rig.Cluster) figures {
			// It outlasts the turn: ext4 without a journal makes files slowly for minutes after many were removed.
			d := c.Daemon(rig.DaemonOptions{Config: fmt.Sprintf("archive: {directory: %q}\n%s", b.TempDir(), jobRule), Args: []string{"--delete.rate=0"}})
			awaitCollector(t, c)
			measured := drain(t, c, n, func(*rig.Object) {})
			d.WaitMetricAtLeast(float64(n), "tidemark_archive_writes_total", "result=success")
			return measured
		}},
		contender{"bare DELETEs", func(t rig.T, c *rig.Cluster) figures {
			return drain(t, c, n, func(first *rig.Object) { deleteAll(t, c, first, n) })
		}},
	)
	b.atLeast("rate ÷ bare DELETEs", r.ratio("Jobs/s", tidemark, "bare DELETEs"), 0.4)
	b.atMost("requests for each Job", r.median(tidemark, "requests each"), 2)
}
