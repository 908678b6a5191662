package alertmanager

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	promconfig "github.com/prometheus/common/config"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/logonce"
	"github.com/tidemark/tidemark/internal/shared"
)

const (
	// roundInterval is the pause between two looks at the objects, and roundTimeout bounds the requests of one.
	roundInterval = 5 * time.Second
	roundTimeout  = 10 * time.Second
)

// Counts are alerts by what became of them. Sent and Failed count each attempt on each replica.
type Counts struct{ Sent, Failed, Dropped uint64 }

// Counters are the Counts of all of a process's notifiers.
type Counters struct {
	sent, failed, dropped atomic.Uint64
	failedAt              atomic.Pointer[time.Time]
}

// FailedAt is when an alert last failed or was dropped, or zero.
func (c *Counters) FailedAt() time.Time { return *cmp.Or(c.failedAt.Load(), &time.Time{}) }

func (c *Counters) lose(counter *atomic.Uint64, alerts int) {
	if alerts > 0 {
		counter.Add(uint64(alerts))
		c.failedAt.Store(new(time.Now()))
	}
}

func (c *Counters) Read() Counts { return Counts{c.sent.Load(), c.failed.Load(), c.dropped.Load()} }

// Notifier sends the alerts of one cluster. It looks at the objects from its own goroutine, so no deletion waits for it.
type Notifier struct {
	Groups   func() []Group
	Counters *Counters
	Log      *slog.Logger

	section *config.Alertmanager
	// client is nil until there is something to send.
	client   *http.Client
	replicas map[config.AlertmanagerURL]*replica
	firing   map[id]alert
	// inherited has when the alerts for large groups end that an earlier leader has left. It is nil until that has been asked.
	inherited map[id]time.Time
	// droppedAt is when dropped alerts were last counted.
	droppedAt time.Time
	logged    logonce.States
}

// Run follows configs until ctx ends. It then leaves the alerts firing, for the next leader.
func (n *Notifier) Run(ctx context.Context, configs <-chan *config.Config) {
	defer n.disconnect()
	for {
		var next <-chan time.Time
		if n.section != nil {
			next = time.After(roundInterval)
		}
		select {
		case <-ctx.Done():
			return
		case c, open := <-configs:
			if !open {
				return
			}
			n.configure(c.Alertmanager)
		case <-next:
			n.round(ctx)
		}
	}
}

func (n *Notifier) configure(section *config.Alertmanager) {
	n.disconnect()
	known := n.replicas
	if n.section, n.replicas = section, map[config.AlertmanagerURL]*replica{}; section == nil {
		n.firing, n.inherited = nil, nil
		return
	}
	for _, url := range section.URLs {
		n.replicas[url] = cmp.Or(known[url], &replica{url: string(url), sent: map[id]alert{}})
	}
}

func (n *Notifier) connect() (err error) {
	settings := promconfig.DefaultHTTPClientConfig
	if n.section.HTTPConfig != nil {
		settings = n.section.HTTPConfig.Client
	}
	n.client, err = promconfig.NewClientFromConfig(settings, "alertmanager")
	n.logged.Report(n.Log, err, "Cannot send alerts; correct alertmanager.httpConfig, or mount the files that it names",
		"alertmanager.httpConfig works now")
	return err
}

func (n *Notifier) disconnect() {
	if n.client != nil {
		n.client.CloseIdleConnections()
		n.client = nil
	}
}

func (n *Notifier) round(ctx context.Context) {
	groups := n.Groups()
	if len(groups) == 0 && n.inherited == nil || ctx.Err() != nil {
		return
	}
	if n.client == nil && n.connect() != nil {
		n.Counters.lose(&n.Counters.failed, len(groups))
		return
	}
	if n.inherited == nil {
		n.recall(ctx)
	}
	now := time.Now()
	n.decide(groups, now)
	n.eachReplica(ctx, func(limited context.Context, r *replica) {
		sent, failed, err := r.update(limited, n.client, n.firing, now)
		if ctx.Err() != nil || sent+failed == 0 {
			return
		}
		n.Counters.sent.Add(uint64(sent))
		n.Counters.lose(&n.Counters.failed, failed)
		if n.logged.Began(r.url, err != nil) {
			n.Log.Error("Cannot send alerts; retrying. Check that Alertmanager runs, and alertmanager.urls and httpConfig", "url", r.url, "err", err)
		}
	})
}

// recall asks which groups have one alert. Without an answer, a group that has shrunk is told of once more.
func (n *Notifier) recall(ctx context.Context) {
	var mu sync.Mutex
	n.inherited = map[id]time.Time{}
	n.eachReplica(ctx, func(ctx context.Context, r *replica) {
		_ = r.counted(ctx, n.client, func(a alert) {
			mu.Lock()
			defer mu.Unlock()
			n.inherited[idOf(a.Labels)] = a.EndsAt
		})
	})
}

func (n *Notifier) decide(groups []Group, now time.Time) {
	external := map[string]string{"severity": cmp.Or(n.section.Severity, defaultSeverity)}
	maps.Copy(external, n.section.ExternalLabels)
	alerts, dropped := alertsFor(groups, external, func(key id) bool {
		return n.firing[key].Labels != nil || n.inherited[key].After(now)
	})
	for key, a := range alerts {
		a.StartsAt = cmp.Or(n.firing[key].StartsAt, now)
		alerts[key] = a
		delete(n.inherited, key)
	}
	n.firing = alerts
	if dropped > 0 && now.Sub(n.droppedAt) >= resendInterval {
		n.droppedAt = now
		n.Counters.lose(&n.Counters.dropped, dropped)
	}
	if n.logged.Began("full", dropped > 0) {
		n.Log.Warn("Too many alerts; those with the latest deadlines wait for room. Shorten notifyBefore", "limit", maxAlerts, "waiting", dropped)
	}
}

func (n *Notifier) eachReplica(ctx context.Context, do func(context.Context, *replica)) {
	ctx, cancel := context.WithTimeout(ctx, roundTimeout)
	defer cancel()
	shared.Each(slices.Collect(maps.Values(n.replicas)), len(n.replicas), func(r *replica) { do(ctx, r) })
}
