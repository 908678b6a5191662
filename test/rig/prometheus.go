package rig

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"strconv"
	"strings"
)

// Prometheus is a running Prometheus with Tidemark's alerts loaded.
type Prometheus struct {
	*Process
	URL string
}

// StartPrometheus scrapes the daemons each second as the chart's monitors would: with honor_labels,
// as the job "tidemark" in SystemNamespace. labelPairs are more labels for the targets, as KEY=VALUE.
func StartPrometheus(t T, program string, daemons []*Daemon, labelPairs ...string) *Prometheus {
	t.Helper()
	var targets []string
	for _, d := range daemons {
		targets = append(targets, strconv.Quote(strings.TrimPrefix(d.URL, "http://")))
	}
	labels := []string{"namespace: " + SystemNamespace}
	for _, pair := range labelPairs {
		labels = append(labels, strings.Replace(pair, "=", ": ", 1))
	}
	dir, address := t.TempDir(), Address(t)
	config := WriteFile(t, filepath.Join(dir, "prometheus.yaml"), fmt.Sprintf(`
global: {scrape_interval: 1s, evaluation_interval: 1s}
rule_files: [%q]
scrape_configs:
  - job_name: tidemark
    honor_labels: true
    static_configs: [{targets: [%s], labels: {%s}}]
`, Root(t, "alerts", "tidemark.yaml"), strings.Join(targets, ", "), strings.Join(labels, ", ")))
	p := &Prometheus{URL: "http://" + address, Process: Start(t, Command{Path: program, Args: []string{
		"--config.file=" + config, "--storage.tsdb.path=" + filepath.Join(dir, "data"), "--web.listen-address=" + address,
	}})}
	p.Await(func() error {
		_, err := Fetch(t, p.URL+"/-/ready")
		return err
	})
	return p
}

// Query evaluates an expression now. One that Prometheus refuses fails the test.
func (p *Prometheus) Query(expr string) (result Metrics) {
	p.t.Helper()
	_, body, err := get(p.t, http.DefaultClient, p.URL+"/api/v1/query?query="+url.QueryEscape(expr))
	Must(p.t, err)
	var reply struct {
		Error string
		Data  struct {
			Result []struct {
				Metric map[string]string
				Value  [2]any // the time, and the value as text
			}
		}
	}
	if err := json.Unmarshal([]byte(body), &reply); err != nil || reply.Error != "" {
		p.t.Fatalf("%s: %s", expr, body)
	}
	for _, sample := range reply.Data.Result {
		value, err := strconv.ParseFloat(fmt.Sprint(sample.Value[1]), 64)
		Must(p.t, err)
		result = append(result, Series{Name: sample.Metric["__name__"], Labels: sample.Metric, Value: value})
	}
	return result
}
