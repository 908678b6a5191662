package config

import (
	"errors"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"

	promconfig "github.com/prometheus/common/config"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Alertmanager says where to send the warnings of notifyBefore.
type Alertmanager struct {
	URLs           []AlertmanagerURL `yaml:"urls"`
	HTTPConfig     *HTTPConfig       `yaml:"httpConfig"`
	Labels         []MetadataKey     `yaml:"labels"`
	ExternalLabels map[string]string `yaml:"externalLabels"`
	Severity       string            `yaml:"severity"`
}

// ownAlertLabels tell one alert from another, so nothing that is copied from an object may replace them.
var ownAlertLabels = []string{"alertname", "severity", "cluster", "node", "namespace", "rule", "kind", "name", "deadline"}

func (a *Alertmanager) validate(v validator) {
	v.need("urls", "list every replica, as in [http://alertmanager-0.example.org:9093]")
	taken := sets.New(ownAlertLabels...)
	for _, key := range a.Labels {
		if taken.Has(key.AlertLabel()) {
			v.fail("labels", "%s would be the label %s, which an alert has already; remove it", key, key.AlertLabel())
		}
		taken.Insert(key.AlertLabel())
	}
	for _, name := range slices.Sorted(maps.Keys(a.ExternalLabels)) {
		if name == "" || MetadataKey(name).AlertLabel() != name {
			v.fail("externalLabels", "%q cannot name a label; use letters, digits and underscores", name)
		} else if name != "cluster" && taken.Has(name) {
			v.fail("externalLabels", "an alert has the label %s already; choose another name", name)
		}
	}
}

// Warns reports whether the rule, or an ExpiryRule under it, may warn ahead of a deletion.
func (r *TTLRule) Warns() bool { return r.NotifyBefore > 0 || r.Delegate != nil }

// CopiedLabels are the keys that a rule's alerts take from an object or its Namespace. It is also called on nil.
func (a *Alertmanager) CopiedLabels(r *TTLRule) []MetadataKey {
	if a == nil || !r.Warns() {
		return nil
	}
	return a.Labels
}

// AlertmanagerURL is the address of one replica, with any path prefix and without a final slash.
type AlertmanagerURL string

func (u *AlertmanagerURL) UnmarshalText(text []byte) error {
	*u = AlertmanagerURL(strings.TrimRight(string(text), "/"))
	switch parsed, err := url.Parse(string(*u)); {
	case err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" || strings.ContainsAny(string(*u), "?#"):
		return errors.New("write an address such as http://alertmanager-0.example.org:9093")
	case parsed.User != nil:
		return errors.New("logs would show its password; move that to httpConfig.basic_auth")
	case strings.Contains(parsed.Path, "/api/v"):
		return errors.New("leave out the path of the API, which Tidemark adds")
	}
	return nil
}

// HTTPConfig is Prometheus' http_config, with its own keys.
type HTTPConfig struct{ Client promconfig.HTTPClientConfig }

// yamlNoise is what the library says of lines and types that the user has not written.
var yamlNoise = regexp.MustCompile(`yaml: unmarshal errors:\s*|line \d+: | in type \S+| into \S+`)

func (h *HTTPConfig) readNode(v validator) {
	loaded, err := promconfig.LoadHTTPConfig(plainText(v.node))
	if err != nil {
		v.fail("", "%s; write it as Prometheus' http_config, with keys such as basic_auth, authorization and tls_config",
			strings.ReplaceAll(yamlNoise.ReplaceAllString(err.Error(), ""), "\n ", ";"))
		return
	}
	h.Client = *loaded
}
