package collector

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

var webhookCertificateExpiry = prometheus.NewDesc("tidemark_webhook_certificate_expiry_timestamp_seconds",
	"When the certificate that this replica serves expires.", nil, nil)

// Certificate is what the webhook collector reads.
type Certificate interface {
	CertificateExpiry() (expiry time.Time, loaded bool)
}

type webhookCollector struct{ certificate Certificate }

// NewWebhook exports the expiry of the webhook's certificate. Every replica has its own.
func NewWebhook(certificate Certificate) prometheus.Collector { return webhookCollector{certificate} }

func (webhookCollector) Describe(ch chan<- *prometheus.Desc) { ch <- webhookCertificateExpiry }

func (c webhookCollector) Collect(ch chan<- prometheus.Metric) {
	if expiry, loaded := c.certificate.CertificateExpiry(); loaded {
		ch <- prometheus.MustNewConstMetric(webhookCertificateExpiry, prometheus.GaugeValue, float64(expiry.Unix()))
	}
}
