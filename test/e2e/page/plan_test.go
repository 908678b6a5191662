package page_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/test/rig"
)

var seededRules = []string{"live", "trial", "paused", "napping", "halted"}

const seededConfig = `
ttl:
  - {name: live, apiVersion: v1, kind: ConfigMap, selector: rule=live, namespaces: [%[1]s], maxNewlyOverdue: 100}
  - {name: trial, apiVersion: v1, kind: ConfigMap, selector: rule=trial, namespaces: [%[1]s], dryRun: true}
  - {name: paused, apiVersion: v1, kind: ConfigMap, selector: rule=paused, namespaces: [%[1]s], maxNewlyOverdue: 100}
  - {name: napping, apiVersion: v1, kind: ConfigMap, selector: rule=napping, namespaces: [%[1]s], maxNewlyOverdue: 100}
  - {name: halted, apiVersion: v1, kind: ConfigMap, selector: rule=halted, namespaces: [%[1]s], maxNewlyOverdue: 0}
sweeps:
  - {name: runs, preset: flyteworkflow, after: 10d, every: 1h, namespaces: [%[1]s]}
externals:
  - {name: scratch, owner: {apiVersion: v1, kind: Secret}, directory: {root: %[2]q, layout: "{namespace}/{name}"}, startupDelay: 0s, grace: 3h,
     brake: {percent: 100, items: 100}}
`

// seed fills two teams' namespaces with objects in every state, and returns the rules for them.
// With few owners, the external takes its root for another cluster's, and halts.
func (s scene) seed(random *rand.Rand, teams [2]string, owners uint64) string {
	namespaces, root := []string{s.Namespace("team=" + teams[0]), s.Namespace("team=" + teams[1])}, s.t.TempDir()
	ttls := []string{"0s", "0s", "10m", "40m", "4h", "12h", "2d", "5d", "20d", "90d", "soon", "forever"}
	var objects []*rig.Object
	for i := range 60 {
		namespace, name := namespaces[random.IntN(2)], fmt.Sprint("object-", i)
		switch kind := random.IntN(len(seededRules) + 2); kind {
		case len(seededRules):
			objects = append(objects, workflow(namespace, name, time.Now().Add(-time.Duration(12+random.IntN(10)*24)*time.Hour)))
		case len(seededRules) + 1:
			rig.WriteFile(s.t, filepath.Join(root, namespace, name, "data"), "")
		default:
			o := expiring(namespace, name, ttls[random.IntN(len(ttls))])
			o.SetLabels(map[string]string{"rule": seededRules[kind]})
			objects = append(objects, o)
		}
	}
	for i := range owners {
		rig.WriteFile(s.t, filepath.Join(root, namespaces[0], fmt.Sprint("owned-", i), "data"), "")
		objects = append(objects, rig.Ref("v1", "Secret", namespaces[0], fmt.Sprint("owned-", i)))
	}
	s.CreateMany(len(objects), func(i int) *rig.Object { return objects[i] })
	return fmt.Sprintf(seededConfig, strings.Join(namespaces, ", "), root)
}

// figures are what the page must show for a plan: the headlines, the timeline, and each TTL rule's counts.
func figures(p plan.Plan) string {
	ends := []time.Duration{0, 15 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour, 72 * time.Hour, 168 * time.Hour, 720 * time.Hour, 1 << 62}
	var going, kept [9]int
	total, withinDay := 0, 0
	for _, item := range p.Items {
		if item.Rule == "scratch" && item.Hold != nil {
			item.Deadline = time.Now().Add(3 * time.Hour) // The plan gives none while a root is halted.
		}
		if item.Deadline.IsZero() {
			continue
		}
		total++
		at, stays := item.Deadline, item.DryRun || item.Hold != nil && item.Hold.Until.IsZero()
		if !stays && item.Hold != nil {
			at = item.Hold.Until
		}
		if column := slices.IndexFunc(ends, func(end time.Duration) bool { return time.Until(at) <= end }); stays {
			kept[column]++
		} else if going[column]++; time.Until(at) <= 24*time.Hour {
			withinDay++
		}
	}
	lines := []string{fmt.Sprint(withinDay), fmt.Sprint(total)}
	for i := range going {
		lines = append(lines, strings.TrimSuffix(fmt.Sprintf("%d+%d", going[i], kept[i]), "+0"))
	}
	var rules []string
	for _, t := range p.Totals {
		if slices.Contains(seededRules, t.Rule) && t.Matched > 0 {
			rules = append(rules, fmt.Sprint(t.Rule, " ", t.Due+t.Scheduled+t.Held, t.Due, t.Held, t.Invalid))
		}
	}
	slices.Sort(rules)
	return strings.Join(append(lines, rules...), "\n")
}

const ruleCounts = `[...document.querySelectorAll("#rules tr:has(b)")]
	.map(r => [r.querySelector("b"), ...r.querySelectorAll(".n")].slice(0, 5).map(e => e.innerText).join(" "))
	.filter(counts => !counts.endsWith(" 0 0 0 0")).sort().join("\n")`

func agreesWithPlan(t *testing.T, b *browser, s scene) {
	for seed := range uint64(3) {
		teams, home := [2]string{fmt.Sprint("red-", seed), fmt.Sprint("blue-", seed)}, "--namespace="+s.Namespace()
		config := s.seed(rand.New(rand.NewPCG(seed, 0)), teams, 1+15*seed)
		s.Tidemark(config, "pause", "--rule=paused", home).OK()
		s.Tidemark(config, "pause", "--rule=napping", "--for=2h", home).OK()
		d := s.Daemon(rig.DaemonOptions{Config: config, Args: []string{home}})
		for _, selector := range []string{"", "team=" + teams[0]} {
			args := []string{"plan", "-o", "json", home}
			if selector != "" {
				args = append(args, "--namespace-selector="+selector)
			}
			rig.Until(t, func() error {
				b.open(d.URL+"/?q="+url.QueryEscape(selector), "light", desktop)
				var p plan.Plan
				rig.Must(t, json.Unmarshal([]byte(s.Tidemark(config, args...).OK()), &p))
				if got, want := b.text("#going, #tracked, .timeline text")+"\n"+b.eval(ruleCounts), figures(p); got != want || len(p.Items) < 15 {
					return fmt.Errorf("seed %d, %q: the page has\n%s\nand the plan\n%s", seed, selector, got, want)
				}
				return nil
			})
		}
		b.save("seeded")
		d.Stop()
	}
}
