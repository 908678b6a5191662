package daemon

//go:generate go test -run TestTheMetricsPageIsCurrent -update-docs

import (
	"log/slog"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidemark/tidemark/reconcile/fleet"
	"github.com/tidemark/tidemark/setup"
	"github.com/tidemark/tidemark/test/manual"
	"github.com/tidemark/tidemark/test/rig"
)

func TestTheMetricsPageIsCurrent(t *testing.T) {
	address := rig.Address(t)
	options := Options{Options: setup.Options{Namespace: "own", Shard: fleet.Shard{Total: 1}}}
	options.Kubeconfig = rig.WriteFile(t, filepath.Join(t.TempDir(), "kubeconfig"), rig.KubeconfigText("https://"+rig.Address(t), nil, "token"))
	options.Quota.Webhook.ListenAddress, options.Quota.Webhook.URL, options.Quota.ReservationTTL = address, "https://"+address, time.Minute
	d, err := New(options, slog.New(slog.DiscardHandler))
	rig.Must(t, err)

	descs := make(chan *prometheus.Desc, 1000)
	d.metrics().Describe(descs)
	close(descs)
	var rows []string
	for desc := range descs {
		if match := regexp.MustCompile(`fqName: "(tidemark_\w+)", help: (".*?"), (?:unit|constLabels): .*variableLabels: \{(.*)\}\}`).FindStringSubmatch(desc.String()); match != nil {
			help, err := strconv.Unquote(match[2])
			rig.Must(t, err)
			rows = append(rows, manual.Row("`"+match[1]+"`", strings.ReplaceAll(match[3], ",", ", "), help))
		}
	}
	slices.Sort(rows)

	var page strings.Builder
	for _, section := range [][2]string{
		{"TTL rules", "ttl_|expiry_"}, {"Undo, the archive and warnings", "undo_|archive_|notifications_"}, {"Sweeps", "sweep_"}, {"Externals", "external_"},
		{"Quotas", "quota_|webhook_"}, {"Storage", "storage_"}, {"Clusters", "cluster|fleet_"}, {"The daemon, and every kind of rule", ""},
	} {
		page.WriteString("\n## " + section[0] + "\n\n" + manual.Header("Metric", "Labels", "Meaning"))
		belongs := regexp.MustCompile("^. `tidemark_(" + section[1] + ")").MatchString
		for _, row := range rows {
			if belongs(row) {
				page.WriteString(row)
			}
		}
		rows = slices.DeleteFunc(rows, belongs)
	}
	manual.Generated(t, "metrics.md", page.String())
}
