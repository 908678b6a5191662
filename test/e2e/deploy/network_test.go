package deploy_test

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
)

// network stands in for kube-proxy. The API server is told to reach Services through it, so a
// webhook is called by its Service's real name and address, and no packet leaves loopback.
type network struct {
	configFile string
	server     *http.Server

	mu sync.Mutex
	// backends has the loopback addresses behind each CLUSTER-IP:PORT.
	backends map[string][]string
}

func startNetwork() (*network, error) {
	dir, err := os.MkdirTemp("", "tidemark-")
	if err != nil {
		return nil, err
	}
	socket := filepath.Join(dir, "socket")
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return nil, err
	}
	n := &network{configFile: filepath.Join(dir, "egress.yaml"), backends: map[string][]string{}}
	n.server = &http.Server{Handler: n}
	go func() { _ = n.server.Serve(listener) }()
	return n, os.WriteFile(n.configFile, fmt.Appendf(nil, `
apiVersion: apiserver.k8s.io/v1beta1
kind: EgressSelectorConfiguration
egressSelections: [{name: cluster, connection: {proxyProtocol: HTTPConnect, transport: {uds: {udsName: %q}}}}]`, socket), 0o600)
}

func (n *network) close() {
	_ = n.server.Close()
	_ = os.RemoveAll(filepath.Dir(n.configFile))
}

func (n *network) add(service, backend string) (remove func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.backends[service] = append(n.backends[service], backend)
	return func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		n.backends[service] = slices.DeleteFunc(n.backends[service], func(other string) bool { return other == backend })
	}
}

func (n *network) dial(service string) net.Conn {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, i := range rand.Perm(len(n.backends[service])) {
		if backend, err := net.Dial("tcp", n.backends[service][i]); err == nil {
			return backend
		}
	}
	return nil
}

// ServeHTTP answers a CONNECT.
func (n *network) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	backend := n.dial(r.RequestURI)
	if backend == nil {
		http.Error(w, "no endpoints", http.StatusBadGateway)
		return
	}
	defer backend.Close()
	client, _, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	fmt.Fprint(client, "HTTP/1.1 200 OK\r\n\r\n")
	go func() {
		defer backend.Close()
		_, _ = io.Copy(backend, client)
	}()
	_, _ = io.Copy(client, backend)
}
