package cmd

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/alecthomas/kingpin/v2"
	"k8s.io/apimachinery/pkg/util/validation"
)

const podNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

func (p *program) addFlags() {
	o, flag := &p.options, p.app.Flag
	flag("config.file", "The rules. Without it, annotated Jobs, Pods, Deployments, StatefulSets, Services and ConfigMaps expire.").
		PlaceHolder("FILE").Envar("TIDEMARK_CONFIG_FILE").IsSetByUser(&p.configGiven).Action(given("--config.file", &o.ConfigFile)).StringVar(&o.ConfigFile)
	flag("kubeconfig", "The cluster to work on. Default: kubectl's rules, then the surrounding cluster.").
		PlaceHolder("FILE").Action(given("--kubeconfig", &o.Kubeconfig)).StringVar(&o.Kubeconfig)
	flag("context", "The kubeconfig's context to use.").
		PlaceHolder("NAME").Action(given("--context", &o.Context)).StringVar(&o.Context)
	flag("dry-run", "Write nothing at all, and log what would be deleted. It is safe beside a live installation.").BoolVar(&o.DryRun)
	flag("delete.rate", "Deletions a second for each cluster, with a burst of one second's worth; 0 is unlimited.").Default("200").Float64Var(&o.DeleteRate)
	flag("namespace", "Tidemark's own namespace, which is protected and holds the Lease, the state, certificates and global ledgers. Unlike kubectl's, it narrows nothing. Default: the Pod's own, else tidemark-system.").
		PlaceHolder("NAME").IsSetByUser(&p.namespaceGiven).StringVar(&o.Namespace)
	flag("leader-elect", "Delete and settle only while holding a Lease, so that several replicas can run.").BoolVar(&o.LeaderElect)
	flag("node", "Run only the rules with runOn: node, on this node's Pods and directories.").
		PlaceHolder("NAME").Envar("TIDEMARK_NODE").Action(given("--node", &o.Node)).StringVar(&o.Node)
	flag("shard", "Which share of a fleet's clusters this process serves, from 0.").Default("0").Envar("TIDEMARK_SHARD").IsSetByUser(&p.shardGiven).IntVar(&o.Shard.Index)
	flag("total-shards", "How many shares a fleet's clusters are divided into.").Default("1").Envar("TIDEMARK_TOTAL_SHARDS").IntVar(&o.Shard.Total)
	flag("collector.namespaces", "Also export TTL counts by namespace.").BoolVar(&o.ByNamespace)
	flag("web.listen-address", "Where to serve metrics, probes and the status page. Repeatable.").Default(":9890").StringsVar(&o.Web.ListenAddresses)
	flag("web.show-object-names", "On the status page, name the objects that go next or have gone, and failing items of outside data.").BoolVar(&o.Web.ShowNames)
	flag("web.pprof", "Serve Go's profiles under /debug/pprof/, for `go tool pprof`.").BoolVar(&o.Web.Pprof)
	flag("web.config.file", "An exporter-toolkit file that turns on TLS or basic authentication, for the probes too.").PlaceHolder("FILE").StringVar(&o.Web.ConfigFile)
}

// given refuses a flag with an empty value: falling back to the default would widen or move what is deleted.
func given(name string, value *string) kingpin.Action {
	return func(*kingpin.ParseContext) error {
		if *value == "" {
			return fmt.Errorf("%s is empty, which is often an unset variable; give it a value or leave it out", name)
		}
		return nil
	}
}

func (p *program) checkFlags() error {
	o := &p.options
	if !(o.DeleteRate >= 0) {
		return errors.New("--delete.rate must be 0, for unlimited, or more")
	}
	if o.Namespace == "" {
		o.Namespace = ownNamespace()
	}
	if len(validation.IsDNS1123Label(o.Namespace)) > 0 {
		return fmt.Errorf("--namespace %q is not a namespace's name", o.Namespace)
	}
	if o.Node != "" && len(validation.IsDNS1123Subdomain(o.Node)) > 0 {
		return fmt.Errorf("--node %q is not a node's name", o.Node)
	}
	return nil
}

// noteNamespace is for whoever takes --namespace for kubectl's, and would get the opposite.
func (p *program) noteNamespace() {
	if p.namespaceGiven {
		p.log.Info("--namespace is Tidemark's own, which is protected. It does not narrow the rules; their `namespaces` does",
			"namespace", p.options.Namespace)
	}
}

func ownNamespace() string {
	own, _ := os.ReadFile(podNamespaceFile) // Outside a Pod there is none.
	return cmp.Or(strings.TrimSpace(string(own)), "tidemark-system")
}
