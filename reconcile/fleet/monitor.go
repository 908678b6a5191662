package fleet

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/rest"

	"github.com/tidemark/tidemark/internal/cluster"
	"github.com/tidemark/tidemark/internal/shared"
)

// scanInterval is how often the members are looked at, and a cluster that could not be connected is tried again.
const scanInterval = time.Second

var errJoining = errors.New("it is joining")

// session is a member being served.
type session struct {
	// config is compared by identity: another pointer means other credentials.
	config   *rest.Config
	cluster  *cluster.Cluster
	stop     context.CancelFunc
	stopping bool
}

// monitor starts and stops clusters as members come and go. It works from the
// wanted state, not from events, so a deletion that was never announced is
// handled like any other. It waits for no cluster, so none can delay another.
type monitor struct {
	log     *slog.Logger
	members func() map[string]*rest.Config
	connect func(key string, config *rest.Config) (*cluster.Cluster, error)
	serve   func(ctx context.Context, key string, c *cluster.Cluster)
	running sync.WaitGroup

	mu sync.Mutex
	// sessions stay until they have stopped, so that two of one key never overlap.
	sessions map[string]*session
	// failures has each member, with why it could not be connected or nil.
	failures map[string]error
}

// run returns once ctx has ended and every cluster has stopped. A signal on changed has it look at once.
func (m *monitor) run(ctx context.Context, changed shared.Signal) {
	defer m.running.Wait()
	m.sessions = map[string]*session{}
	for tick := time.Tick(scanInterval); ctx.Err() == nil; {
		m.reconcile(ctx, m.members())
		changed.Wait(ctx, tick)
	}
}

func (m *monitor) reconcile(ctx context.Context, members map[string]*rest.Config) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for key, s := range m.sessions {
		if members[key] == nil || !sameServer(s.config, members[key]) {
			s.stopping = true
			s.stop()
		}
	}
	failures := make(map[string]error, len(members))
	for key, config := range members {
		var err error
		if s := m.sessions[key]; s == nil {
			err = m.start(ctx, key, members)
		} else if !s.stopping && s.config != config {
			if err = s.cluster.Client.Renew(config); err == nil {
				s.config = config
				s.cluster.Log.Info("Using new credentials")
			}
		}
		if failures[key] = err; err != nil && m.failures[key] == nil {
			m.log.Error("Cannot connect to a cluster; retrying", "cluster", key, "err", err)
		}
	}
	m.failures = failures
}

func (m *monitor) start(ctx context.Context, key string, members map[string]*rest.Config) error {
	config := members[key]
	c, err := m.connect(key, config)
	if err != nil {
		return err
	}
	c.Log.Info("Cluster joined", "server", config.Host)
	for twin, other := range members {
		if twin != key && sameServer(other, config) {
			c.Log.Warn("Two kubeconfigs name one server, so its rules run twice and its quotas cannot work; keep one", "other", twin)
			break
		}
	}
	serving, stop := context.WithCancel(ctx)
	m.sessions[key] = &session{config: config, cluster: c, stop: stop}
	m.running.Go(func() {
		m.serve(serving, key, c)
		<-serving.Done()
		if c.Close(); ctx.Err() == nil {
			c.Log.Info("Cluster left", "server", config.Host)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		delete(m.sessions, key)
	})
	return nil
}

// status says of each member why it is down, or nil if it is up.
func (m *monitor) status() map[string]error {
	m.mu.Lock()
	defer m.mu.Unlock()
	causes := make(map[string]error, len(m.failures))
	for key, failure := range m.failures {
		if causes[key] = cmp.Or(failure, errJoining); m.sessions[key] != nil {
			causes[key] = m.sessions[key].cluster.Down()
		}
	}
	return causes
}

// sameServer reports whether two configs are sure to mean one cluster, so that what is known about it stays true.
func sameServer(a, b *rest.Config) bool {
	return a.Host == b.Host && a.ServerName == b.ServerName && string(a.CAData) == string(b.CAData)
}
