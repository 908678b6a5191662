// Package web serves the metrics, the probes, the report and the status page.
package web

import (
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	versioncollector "github.com/prometheus/client_golang/prometheus/collectors/version"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	toolkit "github.com/prometheus/exporter-toolkit/web"

	"github.com/tidemark/tidemark/collector"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/web/page"
)

// Options are the --web flags.
type Options struct {
	ListenAddresses []string
	// ConfigFile turns on TLS or basic authentication, as in other exporters.
	ConfigFile string
	// ShowNames lets the page name objects and items of outside data.
	ShowNames bool
	Pprof     bool
}

type Routes struct {
	// Clustered gives the metrics the label `cluster`.
	Clustered bool
	// Healthy says what is stuck, and Ready why no request can be admitted.
	Healthy, Ready func() error
	State          func() collector.State
	Objects        page.Objects
}

// Start binds the addresses, and serves on them until the server is closed. If it stops by itself, it calls fail.
func Start(options Options, routes Routes, log *slog.Logger, fail func(error)) (*http.Server, error) {
	if err := toolkit.Validate(options.ConfigFile); err != nil {
		return nil, fmt.Errorf("cannot use --web.config.file: %w", err)
	}
	var listeners []net.Listener
	for _, address := range options.ListenAddresses {
		listener, err := net.Listen("tcp", address)
		if err != nil {
			return nil, fmt.Errorf("%w; choose another --web.listen-address", err)
		}
		listeners = append(listeners, listener)
	}
	server := &http.Server{Handler: routes.handler(options, log), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 5 * time.Minute}
	flags := &toolkit.FlagConfig{WebListenAddresses: &options.ListenAddresses, WebConfigFile: &options.ConfigFile}
	go func() { fail(toolkit.ServeMultiple(listeners, server, flags, log)) }()
	return server, nil
}

func probe(check func() error, passed, failed string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if err := check(); err != nil {
			http.Error(w, failed+": "+err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, passed)
	}
}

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
	metrics := prometheus.NewRegistry()
	metrics.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		versioncollector.NewCollector("tidemark"),
		collector.Collector{Clustered: routes.Clustered, Read: routes.State},
	)
	mux.Handle("GET /metrics", promhttp.HandlerFor(metrics, promhttp.HandlerOpts{
		ErrorLog:      slog.NewLogLogger(log.Handler(), slog.LevelError),
		ErrorHandling: promhttp.ContinueOnError,
	}))
	mux.Handle("GET /-/healthy", probe(routes.Healthy, "Healthy", "Stuck"))
	mux.Handle("GET /-/ready", probe(routes.Ready, "Ready", "Not ready: this replica cannot admit requests now"))
	mux.HandleFunc("GET /api/v1/report", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = plan.WriteJSON(w, state().Report) // Only a client that has left makes it fail.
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
		page.Serve(w, r, page.Input{State: state(), Objects: routes.Objects, ShowNames: options.ShowNames})
	})
	return mux
}
