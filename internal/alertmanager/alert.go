// Package alertmanager keeps an alert firing for each object that will soon be deleted.
//
// Alertmanager knows an alert by its labels, and tells people only of new ones. So the labels follow from
// the objects alone, and any leader sends the same.
package alertmanager

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

const (
	alertName = "TidemarkExpiresSoon"
	// defaultSeverity is not info, which kube-prometheus-stack's inhibit rules mute.
	defaultSeverity = "warning"
	// MaxNamed is the most objects of a group that get an alert each. A larger group gets one in all.
	MaxNamed = 5
	// maxAlerts is the most that fire for one cluster.
	maxAlerts = 2000
)

// Group is the objects that go soon and have one namespace, rule and kind, and the same copied labels.
type Group struct {
	Cluster, Node, Namespace, Rule, Kind string
	Labels                               map[string]string
	Count                                int
	// First are the objects that go first, in that order and at most MaxNamed.
	First []Object
}

type Object struct {
	Name     string
	Deadline time.Time
	// Advice says what Command does, as in "To keep it, run".
	Advice, Command string
}

// alert is an item of /api/v2/alerts.
type alert struct {
	Labels      map[string]string `json:"labels"`
	Annotations map[string]string `json:"annotations"`
	StartsAt    time.Time         `json:"startsAt"`
	EndsAt      time.Time         `json:"endsAt"`
}

// id is equal for alerts with the same labels.
type id uint64

func idOf(labels map[string]string) id { return id(model.LabelsToSignature(labels)) }

func (g *Group) labels(external map[string]string) map[string]string {
	labels := map[string]string{
		"alertname": alertName,
		"cluster":   cmp.Or(g.Cluster, external["cluster"]), "node": g.Node, "namespace": g.Namespace, "rule": g.Rule, "kind": g.Kind,
	}
	for _, others := range []map[string]string{g.Labels, external} {
		for name, value := range others {
			labels[name] = cmp.Or(labels[name], value)
		}
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" }) // As Alertmanager does.
	return labels
}

func (g *Group) place() (text string) {
	if g.Namespace != "" && g.Kind != "Namespace" {
		text = " in namespace " + g.Namespace
	}
	if g.Cluster != "" {
		text += " on " + g.Cluster
	}
	return text
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// named is the alert for one object. Its deadline is a label, so that an extension ends it.
func (g *Group) named(o Object, groupLabels map[string]string) alert {
	labels := maps.Clone(groupLabels)
	labels["name"], labels["deadline"] = o.Name, stamp(o.Deadline)
	return alert{Labels: labels, Annotations: map[string]string{
		"summary":     fmt.Sprintf("%s %s%s will be deleted at %s.", g.Kind, o.Name, g.place(), stamp(o.Deadline)),
		"description": fmt.Sprintf("%s: %s", o.Advice, o.Command),
		"command":     o.Command, "deadline": stamp(o.Deadline), "count": "1",
	}}
}

// counted is the one alert for a large group.
func (g *Group) counted(labels map[string]string) alert {
	var lines, commands []string
	for _, o := range g.First {
		lines = append(lines, fmt.Sprintf("%s goes at %s. %s: %s", o.Name, stamp(o.Deadline), o.Advice, o.Command))
		commands = append(commands, o.Command)
	}
	if more := g.Count - len(g.First); more > 0 {
		lines = append(lines, fmt.Sprintf("And %d more, which `kubectl tidemark plan` lists.", more))
	}
	first := stamp(g.First[0].Deadline)
	return alert{Labels: labels, Annotations: map[string]string{
		"summary":     fmt.Sprintf("Objects of kind %s%s will be deleted: %d, the first at %s.", g.Kind, g.place(), g.Count, first),
		"description": strings.Join(lines, "\n"),
		"command":     strings.Join(commands, "\n"), "deadline": first, "count": fmt.Sprint(g.Count),
	}}
}

// alertsFor returns the alerts of some groups, and the number that found no room. A group whose one alert is
// firing keeps it to its last object: naming the last few would tell people of them again.
func alertsFor(groups []Group, external map[string]string, firing func(id) bool) (alerts map[id]alert, dropped int) {
	alerts = map[id]alert{}
	for _, g := range groups {
		labels := g.labels(external)
		if key := idOf(labels); g.Count > MaxNamed || firing(key) {
			alerts[key] = g.counted(labels)
			continue
		}
		for _, o := range g.First {
			a := g.named(o, labels)
			alerts[idOf(a.Labels)] = a
		}
	}
	if len(alerts) > maxAlerts {
		// One that fires keeps its place, since its end would say that the object is safe or gone.
		waiting := slices.DeleteFunc(slices.Collect(maps.Keys(alerts)), firing)
		slices.SortFunc(waiting, func(a, b id) int {
			return cmp.Or(cmp.Compare(alerts[b].Annotations["deadline"], alerts[a].Annotations["deadline"]), cmp.Compare(a, b))
		})
		dropped = min(len(alerts)-maxAlerts, len(waiting))
		for _, key := range waiting[:dropped] {
			delete(alerts, key)
		}
	}
	return alerts, dropped
}
