package kube

import (
	"net/http"
	"sync/atomic"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/connrotation"
)

// Renewable returns a function that gives the endpoint new credentials for the
// same server. Requests under way finish with the old ones, and nothing that
// was learnt about the cluster is lost. Call Renewable before the first request.
func (e *Endpoint) Renewable() (renew func(*rest.Config) error) {
	transport := &renewableTransport{}
	transport.current.Store(new(e.Client.http.Transport))
	e.Client.http.Transport = transport
	return func(config *rest.Config) error {
		next, err := rest.TransportFor(transportConfig(config, e.Client.dialer))
		if err != nil {
			return err
		}
		utilnet.CloseIdleConnectionsFor(*transport.current.Swap(&next))
		return nil
	}
}

type renewableTransport struct {
	current atomic.Pointer[http.RoundTripper]
}

func (t *renewableTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	return (*t.current.Load()).RoundTrip(r)
}

// transportConfig returns a copy of config whose connections all go through dialer.
func transportConfig(config *rest.Config, dialer *connrotation.Dialer) *rest.Config {
	config = rest.CopyConfig(config)
	config.Dial = dialer.DialContext
	config.DisableCompression = true
	if config.Proxy == nil {
		// Naming a proxy function keeps the transport out of client-go's process-wide cache,
		// where it would outlive a cluster that has left.
		config.Proxy = utilnet.NewProxierWithNoProxyCIDR(http.ProxyFromEnvironment)
	}
	if config.UserAgent == "" {
		config.UserAgent = "tidemark"
	}
	return config
}
