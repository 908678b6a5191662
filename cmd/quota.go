package cmd

import (
	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/quota"
)

func (p *program) addQuotaFlags() {
	o, flag := &p.options.Quota, p.app.Flag
	flag("webhook.listen-address", "Where to serve the admission webhook. Without it quotas are off, and no CRD is needed.").
		PlaceHolder("ADDRESS").StringVar(&o.Webhook.ListenAddress)
	flag("webhook.url", "How API servers reach the webhook, in place of a Service, as in a fleet or on kcp: https://HOST[:PORT][/PATH].").PlaceHolder("URL").StringVar(&o.Webhook.URL)
	flag("webhook.service", "The Service through which API servers reach the webhook. The defaults are --namespace and 443.").
		PlaceHolder("[NAMESPACE/]NAME[:PORT]").StringVar(&o.Webhook.Service)
	flag("webhook.cert-dir", "A directory with tls.crt, tls.key and perhaps ca.crt, which is followed. Default: the daemon makes and rotates its own.").
		PlaceHolder("DIR").StringVar(&o.Webhook.CertDir)
	flag("webhook.client-ca", "Accept reviews only from callers with a certificate signed by an authority in this file.").
		PlaceHolder("FILE").Action(given("--webhook.client-ca", &o.Webhook.ClientCA)).StringVar(&o.Webhook.ClientCA)
	flag("webhook.configuration", "Fill this existing ValidatingWebhookConfiguration, and never create it. Default: create one named "+webhook.DefaultConfiguration+".").
		PlaceHolder("NAME").StringVar(&o.Webhook.Configuration)
	flag("webhook.drain", "How long to go on admitting after being told to stop.").
		Default(webhook.DefaultDrain.String()).DurationVar(&o.Webhook.Drain)
	flag("webhook.exempt-namespace", "A namespace, or a glob of them, in which no quota applies. Repeatable.").
		PlaceHolder("NAME").StringsVar(&p.options.Exempt)
	flag("webhook.fail-open", "Allow what a Deny quota covers while no replica can decide, at the risk of exceeding the limit.").BoolVar(&o.FailOpen)
	flag("quota.reservation-ttl", "How long to reserve room for an admitted request whose object does not appear. Keep it above the API server's --request-timeout.").
		Default(quota.DefaultReservationTTL.String()).DurationVar(&o.ReservationTTL)
}
