package main

import (
	"cmp"
	"fmt"
	"maps"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/dynamic"

	"github.com/tidemark/tidemark/test/rig"
)

func init() {
	register(benchmark{order: 36, name: "storage", title: "Watching etcd for three minutes, beside 100 custom kinds", run: benchWatching})
	register(benchmark{order: 37, name: "runaway", title: "Writers that would fill an etcd of 300 MiB", onRequest: true, run: benchWriters(
		writer{name: "creates 1 MiB a second", creates: true, runsAway: true, every: time.Second / 4, sends: 360},
		writer{name: "rewrites 1 MiB a second", runsAway: true, every: time.Second / 4, sends: 360},
	)})
	register(benchmark{order: 38, name: "install", title: "A large install into an etcd of 300 MiB", onRequest: true, run: benchWriters(
		writer{name: "installs 180 MiB in 90 s", creates: true, every: time.Second / 8, sends: 180, rests: 180},
	)})
	register(benchmark{order: 39, name: "busy", title: "A busy etcd of 300 MiB, over three compactions", onRequest: true, run: benchWriters(
		writer{name: "rewrites 256 KiB a second for 16 minutes", every: time.Second, sends: 240},
	)})
}

// benchWatching runs all its daemons side by side, since they mostly wait.
func benchWatching(b *bench) {
	const rule, without, cpu, rss = "ttl: [{name: jobs, preset: job, after: 1d}]\n", "Without `storage`", "% of a core", "RSS MiB"
	var installing errgroup.Group
	for i := range b.size(100) {
		installing.Go(func() error {
			kind := fmt.Sprint("Thing", i)
			b.cluster.InstallCRD(rig.CRD{APIVersion: "example.org/v1", Kind: kind})
			b.cluster.Delete(b.cluster.Create(rig.Ref("example.org/v1", kind, "default", "one")))
			return nil
		})
	}
	_ = installing.Wait()
	b.cluster.Tidemark("", "scan").OK() // Each kind that is asked for adds series.
	fmt.Printf("\nThe API server has %d series.\n", len(b.cluster.Metrics()))

	daemons, started := map[*rig.Daemon]string{}, map[*rig.Daemon]float64{}
	for range b.rounds {
		for name, config := range map[string]string{tidemark: rule + "storage: {limit: 8Gi}", without: rule} {
			daemons[b.cluster.Daemon(rig.DaemonOptions{Config: config})] = name
		}
	}
	for d := range daemons {
		started[d] = d.Metric("process_cpu_seconds_total")
	}
	period := time.Duration(b.size(180)) * time.Second
	time.Sleep(period)
	r := results{tidemark: {}, without: {}}
	for d, name := range daemons {
		r[name][rss] = append(r[name][rss], d.RSS()/mib)
		r[name][cpu] = append(r[name][cpu], 100*(d.Metric("process_cpu_seconds_total")-started[d])/period.Seconds())
		if name == tidemark {
			d.WaitMetric(1, "tidemark_storage_readable")
		}
	}
	printResults([]contender{{name: tidemark}, {name: without}}, r)
	b.atMost("more % of a core", r.median(tidemark, cpu)-r.median(without, cpu), 1)
	b.atMost("more MiB", r.median(tidemark, rss)-r.median(without, rss), 3)
}

// writer sends so many MiB in ConfigMaps of 256 KiB, and is then watched for so many seconds.
type writer struct {
	name              string
	creates, runsAway bool
	every             time.Duration
	sends, rests      int
}

// benchWriters gives each writer a cluster of its own.
func benchWriters(writers ...writer) func(*bench) {
	return func(b *bench) { watchWriters(b, writers) }
}

func watchWriters(b *bench, writers []writer) {
	measured := make([]figures, len(writers))
	var group errgroup.Group
	for i, w := range writers {
		group.Go(func() error { return rig.Run(b.Context(), func(t rig.T) { measured[i] = w.run(b, t) }) })
	}
	rig.Must(b, group.Wait())

	columns := []string{"MiB/s sent", "named after s", "denied after s", "denials", "neighbour's writes", "etcd % full"}
	printHeader(append([]string{"A writer that"}, columns...)...)
	for i, w := range writers {
		row := []string{w.name}
		for _, column := range columns {
			row = append(row, number(measured[i][column]))
		}
		if printRow(row...); w.runsAway {
			b.atLeast(w.name+": denials", measured[i]["denials"], 1)
			b.atLeast(w.name+": seconds from naming to denial", measured[i]["denied after s"]-measured[i]["named after s"], 1)
		} else {
			b.atMost(w.name+": denials", measured[i]["denials"], 0)
		}
	}
}

// run fails at NOSPACE, and if any write of a neighbour does.
func (w writer) run(b *bench, t rig.T) figures {
	limit := int64(b.size(300)) * mib
	c := rig.StartCluster(t, rig.ClusterOptions{EtcdQuota: limit, Flags: []string{fmt.Sprintf("--etcd-compaction-interval=%ds", b.size(300))}})
	c.ApplyFiles("deploy/crds/*.yaml")
	ns, address := c.Namespace(), rig.Address(t)
	d := c.Daemon(rig.DaemonOptions{
		Config: fmt.Sprintf("storage: {limit: %d, runaway: deny}", limit),
		Args:   []string{"--webhook.drain=0s", "--webhook.listen-address=" + address, "--webhook.url=https://" + address},
	})
	client, err := dynamic.NewForConfig(c.ConfigFor(c.User(`[{apiGroups: [""], resources: [configmaps], verbs: ["*"]}]`).Token))
	rig.Must(t, err)
	report := c.Create(rig.ConfigMap(ns, "report"))
	reports := client.Resource(report.GroupVersionKind().GroupVersion().WithResource("configmaps")).Namespace(ns)

	write := func(version int) (err error) {
		o := rig.ConfigMap(ns, "report")
		if o.Object["data"] = map[string]any{"a": fmt.Sprintf("%06d", version) + strings.Repeat("x", 256*kib)}; w.creates {
			o.SetName(fmt.Sprint("report-", version))
			_, err = reports.Create(t.Context(), o, metav1.CreateOptions{})
		} else {
			_, err = reports.Update(t.Context(), o, metav1.UpdateOptions{})
		}
		return err
	}

	began, written := time.Now(), figures{}
	done := make(chan error, 1)
	go func() { done <- w.send(b, write, written) }()
	for measured, second := (figures{}), time.Tick(time.Second); ; {
		select {
		case <-second:
			measured["neighbour's writes"]++
			c.Create(rig.ConfigMap(ns, fmt.Sprint("neighbour-", measured["neighbour's writes"])))
			if measured["named after s"] == 0 && d.Metric("tidemark_storage_runaway", "namespace="+ns) > 0 {
				measured["named after s"] = time.Since(began).Seconds()
			}
		case err := <-done:
			rig.Must(t, err)
			maps.Copy(measured, written)
			measured["etcd % full"] = 100 * c.Metrics().Sum("apiserver_storage_size_bytes") / float64(limit)
			return measured
		}
	}
}

// send keeps to its schedule, and makes up for a write that was slow.
func (w writer) send(b *bench, write func(version int) error, measured figures) error {
	began, mebibytes := time.Now(), b.size(w.sends)
	for version := range 4 * mebibytes {
		time.Sleep(time.Until(began.Add(time.Duration(version) * w.every)))
		if err := write(version); err != nil && !apierrors.IsForbidden(err) {
			return err
		} else if err != nil {
			measured["denied after s"] = cmp.Or(measured["denied after s"], time.Since(began).Seconds())
			measured["denials"]++
		}
	}
	measured["MiB/s sent"] = float64(mebibytes) / time.Since(began).Seconds()
	time.Sleep(time.Duration(b.size(w.rests)) * time.Second)
	return nil
}
