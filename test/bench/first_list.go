package main

import (
	"context"
	"syscall"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/pager"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 13, name: "first-list", title: "CPU for the first list of 50,000 Jobs", run: benchFirstList})
}

func benchFirstList(b *bench) {
	storeJobs(b, b.cluster, b.cluster.Namespace(), b.size(50_000), jobBytes, time.Now().Add(distant))
	r := b.turns(
		contender{tidemark, func(t rig.T, c *rig.Cluster) figures {
			d := c.Daemon(rig.DaemonOptions{Config: jobRule})
			awaitCollector(t, c)
			return figures{"CPU s": d.CPU().Seconds()}
		}},
		contender{"dynamic client", listDynamically},
	)
	b.atMost("CPU ÷ the dynamic client's", r.ratio("CPU s", tidemark, "dynamic client"), 0.34)
}

// listDynamically decodes every Job, page by page, and keeps none.
func listDynamically(t rig.T, c *rig.Cluster) figures {
	before, jobs := ownCPU(t), c.Resource("batch/v1", "Job")
	pages := pager.New(func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
		return jobs.List(ctx, options)
	})
	rig.Must(t, pages.EachListItem(t.Context(), metav1.ListOptions{}, func(runtime.Object) error { return nil }))
	return figures{"CPU s": (ownCPU(t) - before).Seconds()}
}

func ownCPU(t rig.T) time.Duration {
	var usage syscall.Rusage
	rig.Must(t, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
