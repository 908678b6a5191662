package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/tidemark/tidemark/internal/webhook"
	"github.com/tidemark/tidemark/reconcile/quota"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

func (p *program) addFlags() {
	o, flag := &p.options, p.app.Flag
	flag("config.file", "The rules. Without it, annotated Jobs, Pods, Deployments, StatefulSets, Services and ConfigMaps expire.").
		PlaceHolder("FILE").Envar("TIDEMARK_CONFIG_FILE").IsSetByUser(&p.configGiven).StringVar(&o.ConfigFile)
	flag("kubeconfig", "The cluster to work on. Default: kubectl's rules, then the surrounding cluster.").
		PlaceHolder("FILE").StringVar(&o.Kubeconfig)
	flag("context", "The kubeconfig's context to use.").
		PlaceHolder("NAME").StringVar(&o.Context)
	flag("dry-run", "Write nothing at all, and log what would be deleted. It is safe beside a live installation.").BoolVar(&o.DryRun)
	flag("delete.rate", "Deletions a second for each cluster, with a burst of one second's worth; 0 is unlimited.").Default("200").Float64Var(&o.DeleteRate)
	parsed(&o.Namespace, namespaceName, flag("namespace", "Tidemark's own namespace, which is protected and holds the Lease, the state, "+
		"certificates and global ledgers. Unlike kubectl's, it narrows nothing. Default: the Pod's own, else tidemark-system.").
		PlaceHolder("NAME").IsSetByUser(&p.namespaceGiven))
	flag("leader-elect", "Delete and settle only while holding a Lease, so that several replicas can run.").BoolVar(&o.LeaderElect)
	flag("node", "Run only the rules with runOn: node, on this node's Pods and directories.").
		PlaceHolder("NAME").Envar("TIDEMARK_NODE").StringVar(&o.Node)
	flag("shard", "Which share of a fleet's clusters this process serves, from 0.").Default("0").Envar("TIDEMARK_SHARD").IsSetByUser(&p.shardGiven).IntVar(&o.Shard.Index)
	flag("total-shards", "How many shares a fleet's clusters are divided into.").Default("1").Envar("TIDEMARK_TOTAL_SHARDS").IntVar(&o.Shard.Total)
	flag("collector.namespaces", "Also export TTL counts by namespace.").BoolVar(&o.ByNamespace)
	flag("web.listen-address", "Where to serve metrics, probes and the status page. Repeatable.").Default(":9890").StringsVar(&o.Web.ListenAddresses)
	flag("web.show-object-names", "On the status page, name the objects that go next or have gone, and failing items of outside data.").BoolVar(&o.Web.ShowNames)
	flag("web.pprof", "Serve Go's profiles under /debug/pprof/, for `go tool pprof`.").BoolVar(&o.Web.Pprof)
	flag("web.config.file", "An exporter-toolkit file that turns on TLS or basic authentication, for the probes too.").PlaceHolder("FILE").StringVar(&o.Web.ConfigFile)

	flag("webhook.listen-address", "Where to serve the admission webhook. Without it quotas are off, and no CRD is needed.").
		PlaceHolder("ADDRESS").StringVar(&o.Webhook.ListenAddress)
	flag("webhook.url", "How API servers reach the webhook, in place of a Service, as in a fleet or on kcp: https://HOST[:PORT][/PATH].").PlaceHolder("URL").StringVar(&o.Webhook.URL)
	flag("webhook.service", "The Service through which API servers reach the webhook. The defaults are --namespace and 443.").
		PlaceHolder("[NAMESPACE/]NAME[:PORT]").StringVar(&o.Webhook.Service)
	flag("webhook.cert-dir", "A directory with tls.crt, tls.key and perhaps ca.crt, which is followed. Default: the daemon makes and rotates its own.").
		PlaceHolder("DIR").StringVar(&o.Webhook.CertDir)
	flag("webhook.client-ca", "Accept reviews only from callers with a certificate signed by an authority in this file.").
		PlaceHolder("FILE").StringVar(&o.Webhook.ClientCA)
	flag("webhook.configuration", "Fill this existing ValidatingWebhookConfiguration, and never create it. Default: create one named "+webhook.DefaultConfiguration+".").
		PlaceHolder("NAME").StringVar(&o.Webhook.Configuration)
	flag("webhook.drain", "How long to go on admitting after being told to stop.").
		Default(webhook.DefaultDrain.String()).DurationVar(&o.Webhook.Drain)
	flag("webhook.exempt-namespace", "A namespace, or a glob of them, in which no quota applies. Repeatable.").
		PlaceHolder("NAME").StringsVar(&o.Exempt)
	flag("webhook.fail-open", "Allow what a Deny quota covers while no replica can decide, at the risk of exceeding the limit.").BoolVar(&o.FailOpen)
	flag("quota.reservation-ttl", "How long to reserve room for an admitted request whose object does not appear. Keep it above the API server's --request-timeout.").
		Default(quota.DefaultReservationTTL.String()).DurationVar(&o.ReservationTTL)
}

// refuseEmpty refuses an empty value or argument: falling back to the default would widen or move what is deleted.
func refuseEmpty(line *kingpin.ParseContext) error {
	for _, word := range line.Elements {
		name := "an argument"
		if flag, isFlag := word.Clause.(*kingpin.FlagClause); isFlag {
			name = "--" + flag.Model().Name
		}
		// A pause must not fail for want of a reason.
		if word.Value != nil && *word.Value == "" && name != "--reason" {
			return fmt.Errorf("%s is empty, which is often an unset variable; give it a value or leave it out", name)
		}
	}
	return nil
}

type setter func(text string) error

func (s setter) Set(text string) error { return s(text) }
func (setter) String() string          { return "" }

func parsed[T any](into *T, parse func(string) (T, error), flag *kingpin.FlagClause) {
	flag.SetValue(setter(func(text string) (err error) {
		if *into, err = parse(text); err != nil {
			return fmt.Errorf("--%s %q: %w", flag.Model().Name, text, err)
		}
		return nil
	}))
}

// addIn adds kubectl's -n. Its long name there is taken.
func addIn(command *kingpin.CmdClause, namespace *string, help string) {
	parsed(namespace, namespaceName, command.Flag("in", help).Short('n').PlaceHolder("NAMESPACE"))
}

func namespaceName(text string) (string, error) {
	if len(validation.IsDNS1123Label(text)) > 0 {
		return "", errors.New("it is not a namespace's name")
	}
	return text, nil
}

// takeNamespaceFor is for someone who types --namespace without -n, and means what kubectl means by it.
func (p *program) takeNamespaceFor(in *string) {
	if *in == "" && p.namespaceGiven {
		*in, p.options.Namespace = p.options.Namespace, ownNamespace()
	}
}

// objectNamed reads KIND/NAME, or KIND NAME.
func objectNamed(words []string) (kind, name string, err error) {
	kind, name, _ = strings.Cut(strings.Join(words, "/"), "/")
	if words != nil && (kind == "" || name == "" || strings.Contains(name, "/")) {
		err = errors.New("name one object as KIND/NAME, such as job/nightly, and its namespace with -n")
	}
	return kind, name, err
}

func (p *program) checkFlags() error {
	o := &p.options
	if !(o.DeleteRate >= 0) {
		return errors.New("--delete.rate must be 0, for unlimited, or more")
	}
	o.Namespace = cmp.Or(o.Namespace, ownNamespace())
	if o.Node != "" && len(validation.IsDNS1123Subdomain(o.Node)) > 0 {
		return fmt.Errorf("--node %q is not a node's name", o.Node)
	}
	return nil
}

func ownNamespace() string {
	own, _ := os.ReadFile(podNamespaceFile) // Outside a Pod there is none.
	return cmp.Or(strings.TrimSpace(string(own)), "tidemark-system")
}
