// Package storage watches how full etcd is, from the API server's own metrics. When growth would use up the room,
// it finds the writer by reviewing the likeliest kinds, and can deny it. It also has rules with `reclaim` make room.
//
// Every replica watches and judges for itself, since reviews may reach any of them. Only the leader registers the webhook.
package storage

import (
	"context"
	"sync"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/deletion"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/logonce"
)

const (
	// The metrics are read every calmInterval, and every alertInterval while etcd is filling.
	calmInterval  = 30 * time.Second
	alertInterval = 5 * time.Second
	// A small etcd fills sooner, so the interval is at most a second for each bytesPerSecond of the limit.
	bytesPerSecond = 32 << 20
)

type Options struct {
	Cluster *cluster.Cluster
	// Namespace is Tidemark's own, and Exempt returns those in which nothing is denied.
	Namespace string
	Exempt    func(*config.Config) []string
	// Reviews is true if the process serves the webhook.
	Reviews bool
	Leading func() bool
	// Reclaimer returns nil unless this replica runs a rule with `reclaim`.
	Reclaimer func() deletion.Reclaimer
}

type Watcher struct {
	Options
	reviews chan struct{}

	// These belong to Run.
	logged     logonce.States
	announced  map[Runaway]time.Time
	reclaiming reclaiming

	mu sync.Mutex
	// settings is nil while the config has no `storage`.
	settings *config.Storage
	exempt   config.Globs
	detector detector
	kinds    []Kind
	problem  error
	denied   uint64
	setHooks func([]registrationv1.ValidatingWebhook)
}

func NewWatcher(options Options) *Watcher {
	return &Watcher{Options: options, reviews: make(chan struct{}, maxReviews), setHooks: noRegistrar}
}

// Run watches for as long as the config asks for that, until configs is closed.
func (w *Watcher) Run(ctx context.Context, configs <-chan *config.Config) {
	for next := (<-chan time.Time)(nil); ; {
		select {
		case c, open := <-configs:
			if !open {
				return
			}
			w.configure(c)
		case <-next:
		}
		if next = nil; w.settings != nil {
			next = time.After(w.look(ctx))
		}
	}
}

func (w *Watcher) configure(c *config.Config) {
	if c.Storage == nil {
		w.reclaiming.withdraw()
	} else if w.logged.Began("no webhook", c.Storage.Runaway == config.DenyRunaway && !w.Reviews) {
		w.Cluster.Log.Warn("`runaway: deny` stops nobody, since this process serves no webhook; " +
			"give it --webhook.listen-address, and no --dry-run")
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.settings, w.exempt = c.Storage, config.Globs{config.Glob(w.Namespace)}
	for _, glob := range w.Exempt(c) {
		w.exempt = append(w.exempt, config.Glob(glob))
	}
	if c.Storage == nil {
		w.detector, w.kinds, w.problem = detector{}, nil, nil
		w.setHooks(nil)
	} else if w.detector.limit = int64(c.Storage.Limit); w.detector.limit == 0 {
		w.detector.episode = nil
	}
}

// look takes one sample and acts on it. It returns when to take the next.
func (w *Watcher) look(ctx context.Context) time.Duration {
	sample, err := Read(ctx, w.Cluster.Client)
	if ctx.Err() != nil {
		return calmInterval
	}
	// A cluster that is down has its own line.
	if w.logged.Began("unreadable", err != nil && !kube.IsUnreachable(err)) {
		w.Cluster.Log.Warn("Cannot tell how full etcd is; all else goes on. To stop asking, remove `storage` from the config", "err", err)
	}
	kinds := sample.Kinds()
	w.mu.Lock()
	w.detector.observe(sample)
	w.kinds, w.problem = kinds[:min(len(kinds), maxKinds)], err
	w.setHooks(w.detector.hooks())
	interval := w.detector.interval()
	w.mu.Unlock()

	status, _ := w.Status()
	w.announce(status, sample.At)
	w.reclaim(ctx, sample, status.Limit)
	return interval
}

func (d *detector) interval() time.Duration {
	interval := calmInterval
	if d.episode != nil && (d.readAt.Sub(d.episode.alarmAt) < calmAfter || len(d.episode.writers) > 0) {
		interval = alertInterval
	}
	if d.limit > 0 {
		interval = min(interval, time.Duration(max(1, d.limit/bytesPerSecond))*time.Second)
	}
	return interval
}

// Status reports false while nothing is watched, and before the first reading.
func (w *Watcher) Status() (s Status, watching bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	s = w.detector.status()
	if s.Cluster, s.Kinds, s.Denied = w.Cluster.Name, w.kinds, w.denied; w.problem != nil {
		s.Problem = w.problem.Error()
	}
	return s, s.Size > 0 || w.problem != nil
}
