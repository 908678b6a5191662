// Package web serves the metrics, the probes, the report and the status page.
package web

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	toolkit "github.com/prometheus/exporter-toolkit/web"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/reconcile/ttl"
	"github.com/tidemark/tidemark/web/page"
)

// Options are the --web flags.
type Options struct {
	ListenAddresses []string
	// ConfigFile turns on TLS or basic authentication, as in other exporters.
	ConfigFile string
	// ShowNames lets the page name objects and items of outside data.
	ShowNames bool
	// Pprof serves Go's profiles.
	Pprof bool
}

// Routes are where the answers come from.
type Routes struct {
	Metrics prometheus.Gatherer
	// Healthy says what is stuck, or is nil.
	Healthy func() error
	Ready   func() bool
	State   func() collector.State
	// Upcoming visits each tracked object, for the page.
	Upcoming func(visit func(ttl.Expiry))
}

// Server is a running web server.
type Server struct {
	http   *http.Server
	failed chan error
}

// Listen binds the addresses and serves on them until Close.
func Listen(options Options, routes Routes, log *slog.Logger) (*Server, error) {
	if err := toolkit.Validate(options.ConfigFile); err != nil {
		return nil, fmt.Errorf("cannot use --web.config.file: %w", err)
	}
	var listeners []net.Listener
	for _, address := range options.ListenAddresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			for _, open := range listeners {
				_ = open.Close()
			}
			return nil, fmt.Errorf("%w; choose another --web.listen-address", err)
		}
		listeners = append(listeners, listener)
	}
	s := &Server{
		http:   &http.Server{Handler: routes.handler(options, log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute},
		failed: make(chan error, 1),
	}
	flags := &toolkit.FlagConfig{WebListenAddresses: &options.ListenAddresses, WebConfigFile: &options.ConfigFile}
	go func() { s.failed <- toolkit.ServeMultiple(listeners, s.http, flags, log) }()
	return s, nil
}

// Failed yields the error if the server stops by itself.
func (s *Server) Failed() <-chan error { return s.failed }

// Close stops the server.
func (s *Server) Close() { _ = s.http.Close() }

func (routes Routes) handler(options Options, log *slog.Logger) http.Handler {
	mux, state := http.NewServeMux(), func() collector.State {
		s := routes.State()
		if !options.ShowNames {
			for i := range s.Rules {
				s.Rules[i].HideNames()
			}
		}
		return s
	}
	mux.Handle("GET /metrics", promhttp.HandlerFor(routes.Metrics, promhttp.HandlerOpts{
		ErrorLog:      slog.NewLogLogger(log.Handler(), slog.LevelError),
		ErrorHandling: promhttp.ContinueOnError,
	}))
	mux.HandleFunc("GET /-/healthy", func(w http.ResponseWriter, _ *http.Request) {
		if err := routes.Healthy(); err != nil {
			http.Error(w, "Stuck: "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "Healthy")
	})
	mux.HandleFunc("GET /-/ready", func(w http.ResponseWriter, _ *http.Request) {
		if !routes.Ready() {
			http.Error(w, "Not ready: this replica cannot admit requests now; see its log", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "Ready")
	})
	mux.HandleFunc("GET /api/v1/report", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		encoder := json.NewEncoder(w)
		encoder.SetIndent("", "  ")
		_ = encoder.Encode(newReport(state())) // Only a client that has left makes it fail.
	})
	if options.Pprof {
		mux.HandleFunc("GET /debug/pprof/", pprof.Index)
		mux.HandleFunc("GET /debug/pprof/profile", pprof.Profile)
		mux.HandleFunc("GET /debug/pprof/trace", pprof.Trace)
	}
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) {
		// The page links by query: behind a proxy it cannot know its own path.
		if path, linked := map[string]string{"metrics": "/metrics", "report": "/api/v1/report"}[r.URL.Query().Get("show")]; linked {
			r = r.Clone(r.Context())
			r.URL.Path = path
			mux.ServeHTTP(w, r)
			return
		}
		page.Serve(w, page.Input{
			State: state(), ShowNames: options.ShowNames, Upcoming: routes.Upcoming, Filter: r.FormValue("q"), All: r.FormValue("all") != "",
		})
	})
	return mux
}
