package webhook

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/shared"
)

const (
	// An API server gives a webhook 30 seconds at most.
	longestRequest = 30 * time.Second
	// An API server drops idle connections after 90 seconds. Were this side to
	// close one first, a review already on its way would fail.
	idleTimeout = 5 * time.Minute
	// An HTTP/2 connection carries so many reviews at once, and each may send so much before it is read.
	streams, streamWindow = 250, 64 << 10
)

// Server is the one listener that answers for every cluster.
type Server struct {
	options  Options
	address  address
	log      *slog.Logger
	listener net.Listener
	routes   sync.Map // a *route by the name of its cluster
	keys     *keyring
	callers  *callers // nil asks for no certificate
	draining atomic.Bool
}

// Cluster is an API server that sends reviews. Its name is empty outside a fleet.
type Cluster struct {
	Name   string
	Client *kube.Client
	Log    *slog.Logger
}

// Listen binds the port and reads the files that options name. Unless options
// name a certificate directory, home holds the Secret that replicas share.
func Listen(options Options, home *kube.Client, log *slog.Logger) (*Server, error) {
	address, err := options.address()
	if err != nil {
		return nil, err
	}
	s := &Server{options: options, address: address, log: log}
	s.keys = &keyring{log: log, trust: s.trust}
	if options.CertDir == "" {
		s.keys.source = &sharedAuthority{client: home, namespace: options.Namespace, host: address.host, lifetime: authorityLifetime, log: log}
	} else {
		s.keys.source = certDir{path: options.CertDir, host: address.host}
		if err := s.keys.refresh(context.Background(), time.Now()); err != nil {
			return nil, err
		}
	}
	if options.ClientCA != "" {
		s.callers = &callers{path: options.ClientCA}
		if err := s.callers.reload(); err != nil {
			return nil, err
		}
	}
	if s.listener, err = net.Listen("tcp", options.ListenAddress); err != nil {
		return nil, fmt.Errorf("--webhook.listen-address: %w", err)
	}
	return s, nil
}

func (s *Server) Problem() error {
	if s.draining.Load() {
		return errors.New("it is shutting down")
	}
	if expiry, ok := s.CertificateExpiry(); ok && time.Now().Before(expiry) {
		return nil
	}
	if failed := s.keys.failed.Load(); failed != nil && *failed != nil {
		return fmt.Errorf("it has no valid certificate: %w", *failed)
	}
	return errors.New("it has no valid certificate")
}

// CertificateExpiry returns the end of the certificate in use, if there is one yet.
func (s *Server) CertificateExpiry() (time.Time, bool) {
	serving := s.keys.serving.Load()
	if serving == nil {
		return time.Time{}, false
	}
	return serving.Leaf.NotAfter, true
}

// Run serves until ctx ends, and then drains: it turns unready, answers for as
// long as callers may still be sent here, and finishes what it has begun.
// The handlers must keep working until Run returns.
func (s *Server) Run(ctx context.Context) error {
	alive := context.WithoutCancel(ctx)
	defer shared.Start(alive, s.keys.run)()

	server := &http.Server{
		Handler:           s.handler(),
		TLSConfig:         &tls.Config{GetConfigForClient: s.tlsConfig, MinVersion: tls.VersionTLS12},
		ReadHeaderTimeout: longestRequest,
		ReadTimeout:       longestRequest,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    64 << 10,
		// A review that waits its turn must not fill the connection's window, or the one whose turn it is gets no body.
		HTTP2: &http.HTTP2Config{
			MaxConcurrentStreams: streams, MaxReceiveBufferPerStream: streamWindow, MaxReceiveBufferPerConnection: streams * streamWindow,
		},
		// Every TCP health check is a failed handshake.
		ErrorLog: slog.NewLogLogger(s.log.Handler(), slog.LevelDebug),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.ServeTLS(s.listener, "", "") }()
	s.log.Info("Webhook is listening", "address", s.listener.Addr().String())
	select {
	case err := <-failed:
		return fmt.Errorf("serving the webhook: %w", err)
	case <-ctx.Done():
	}

	s.draining.Store(true)
	time.Sleep(s.options.Drain)
	finish, cancel := context.WithTimeout(alive, longestRequest)
	defer cancel()
	if err := server.Shutdown(finish); err != nil {
		return errors.Join(fmt.Errorf("finishing the last reviews: %w", err), server.Close())
	}
	return nil
}

func (s *Server) tlsConfig(*tls.ClientHelloInfo) (*tls.Config, error) {
	serving := s.keys.serving.Load()
	if serving == nil {
		return nil, errors.New("there is no certificate yet")
	}
	config := &tls.Config{
		Certificates: []tls.Certificate{*serving},
		MinVersion:   tls.VersionTLS12,
		NextProtos:   []string{"h2", "http/1.1"},
		// Each handshake has a config of its own, which could not read another's ticket.
		SessionTicketsDisabled: true,
	}
	if s.callers != nil {
		s.callers.logged.Report(s.log, s.callers.reload(), "Keeping the last good client authorities", "The client authorities load again")
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, s.callers.pool.Load()
	}
	return config, nil
}

func (s *Server) handler() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /admit/{hook}", s.route)
	mux.HandleFunc("POST /clusters/{cluster}/admit/{hook}", s.route)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.draining.Load() {
			// This moves the caller to another replica. Closing its connection
			// unannounced would race with its next review.
			w.Header().Set("Connection", "close")
		}
		// A proxy in front may or may not have removed the URL's own path.
		if prefix := s.address.url.Path; prefix != "" && strings.HasPrefix(r.URL.Path, prefix+"/") {
			if _, pattern := mux.Handler(r); pattern == "" {
				http.StripPrefix(prefix, mux).ServeHTTP(w, r)
				return
			}
		}
		mux.ServeHTTP(w, r)
	})
}
