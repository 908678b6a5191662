// Package webhook is the plumbing under an admission webhook: one TLS listener
// for all clusters, its certificates, and each cluster's registration.
// It knows nothing of what the handlers decide.
package webhook

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/validation"
)

const (
	// DefaultDrain outlasts the time a Service takes to drop a stopping Pod.
	DefaultDrain = 5 * time.Second
	// DefaultConfiguration names the ValidatingWebhookConfiguration that the daemon creates.
	DefaultConfiguration = "tidemark"
	// SecretName names the Secret through which replicas share their authority.
	SecretName = "tidemark-webhook"
)

type Options struct {
	ListenAddress string
	// URL and Service say how an API server reaches the listener. Exactly one is set.
	URL     string
	Service string // [NAMESPACE/]NAME[:PORT]
	// CertDir holds tls.crt, tls.key and perhaps ca.crt. If it is empty, the server makes its own.
	CertDir string
	// ClientCA is a file of the authorities that must have signed a caller's certificate.
	ClientCA string
	// Configuration names a ValidatingWebhookConfiguration that someone else
	// owns. It is filled but never created, so that removing it is final.
	Configuration string
	// Namespace holds the Secret, and the Service unless that names another.
	Namespace string
	// Drain is how long the server goes on answering once it is told to stop.
	Drain time.Duration
	// TurnAway answers a review that cannot be given to its handler for now.
	TurnAway func(w http.ResponseWriter, r *http.Request, cause error)
}

func (o Options) Validate() error {
	switch {
	case o.ListenAddress == "" && o.URL+o.Service+o.CertDir+o.ClientCA+o.Configuration != "":
		return errors.New("the --webhook.* flags have no effect without --webhook.listen-address: set it, or remove them")
	case o.ListenAddress == "":
		return nil
	case o.Drain < 0:
		return errors.New("--webhook.drain must not be negative")
	case o.Configuration != "" && len(validation.IsDNS1123Subdomain(o.Configuration)) > 0:
		return fmt.Errorf("--webhook.configuration: %q is not the name of a Kubernetes object", o.Configuration)
	}
	_, err := o.address()
	return err
}

type address struct {
	host    string  // the name that the certificate must carry
	url     url.URL // has no host if there is a service
	service admissionv1.ServiceReference
}

func (o Options) address() (address, error) {
	switch {
	case o.URL != "" && o.Service != "":
		return address{}, errors.New("--webhook.url and --webhook.service exclude each other: keep one")
	case o.URL != "":
		u, err := url.Parse(o.URL)
		if err != nil || u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
			return address{}, errors.New("--webhook.url must be https://HOST[:PORT][/PATH], with no user, query or fragment")
		}
		u.Path, u.RawPath = strings.TrimRight(u.Path, "/"), ""
		return address{host: u.Hostname(), url: *u}, nil
	case o.Service != "":
		return parseService(o.Service, o.Namespace)
	}
	return address{}, errors.New("--webhook.listen-address needs --webhook.url or --webhook.service, to tell the API server where to call")
}

func parseService(text, namespace string) (address, error) {
	name, portText, hasPort := strings.Cut(text, ":")
	if before, after, ok := strings.Cut(name, "/"); ok {
		namespace, name = before, after
	}
	if !hasPort {
		portText = "443"
	}
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 || len(validation.IsDNS1123Label(name)) > 0 || len(validation.IsDNS1123Label(namespace)) > 0 {
		return address{}, fmt.Errorf("--webhook.service: %q is not [NAMESPACE/]NAME[:PORT], such as tidemark-system/tidemark:443", text)
	}
	return address{
		host:    name + "." + namespace + ".svc",
		service: admissionv1.ServiceReference{Namespace: namespace, Name: name, Port: new(int32(port))},
	}, nil
}

func (a address) clientConfig(cluster, hook string, bundle []byte) admissionv1.WebhookClientConfig {
	path := "/admit/" + hook
	if cluster != "" {
		path = "/clusters/" + cluster + path
	}
	if a.url.Host != "" {
		a.url.Path += path
		return admissionv1.WebhookClientConfig{URL: new(a.url.String()), CABundle: bundle}
	}
	a.service.Path = &path
	return admissionv1.WebhookClientConfig{Service: &a.service, CABundle: bundle}
}
