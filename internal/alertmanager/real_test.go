package alertmanager

import (
	"encoding/json"
	"log/slog"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/test/rig"
)

// mutesInfo has the effect of kube-prometheus-stack's default: info is muted in a namespace where nothing worse fires.
const mutesInfo = `
route: {receiver: none}
receivers: [{name: none}]
inhibit_rules: [{source_matchers: [alertname=InfoInhibitor], target_matchers: [severity=info], equal: [namespace]}]`

func TestARealAlertmanagerPassesAWarningOnAndEndsItAlthoughOurClockIsAhead(t *testing.T) {
	if testing.Short() {
		t.Skip("needs Alertmanager")
	}
	am := rig.StartAlertmanager(t, mutesInfo)
	notifier := func(namespace, severity string) *Notifier {
		n := &Notifier{Groups: func() []Group { return []Group{group(namespace, 1)} }, Counters: &Counters{}, Log: slog.New(slog.DiscardHandler)}
		n.configure(&config.Alertmanager{URLs: []config.AlertmanagerURL{config.AlertmanagerURL(am.URL)}, Severity: severity})
		t.Cleanup(n.disconnect)
		n.round(t.Context())
		return n
	}
	send := func(n *Notifier, r *replica, firing map[id]alert, now time.Time) {
		_, _, err := r.update(t.Context(), n.client, firing, now)
		rig.Must(t, err)
	}
	// severities are those of the alerts that would reach a receiver.
	severities := func() (all string) {
		body, err := rig.Fetch(t, am.URL+"/api/v2/alerts?inhibited=false&filter=alertname%3D"+alertName)
		rig.Must(t, err)
		var alerts []alert
		rig.Must(t, json.Unmarshal([]byte(body), &alerts))
		for _, a := range alerts {
			all += a.Labels["severity"]
		}
		return all
	}

	n := notifier("etl", "")
	notifier("etl", "info")
	inhibitor := alert{Labels: map[string]string{"alertname": "InfoInhibitor", "namespace": "etl"}, StartsAt: time.Now()}
	send(n, &replica{url: am.URL, sent: map[id]alert{}}, map[id]alert{idOf(inhibitor.Labels): inhibitor}, time.Now())
	rig.Eventually(t, "only the default severity to pass", func() bool { return severities() == "warning" })

	send(n, n.replicas[config.AlertmanagerURL(am.URL)], nil, time.Now().Add(500*time.Millisecond))
	if got := severities(); got != "" {
		t.Errorf("after its end, %q still fires", got)
	}
}
