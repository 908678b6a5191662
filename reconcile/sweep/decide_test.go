package sweep

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/tidemark/tidemark/internal/config"
	"github.com/tidemark/tidemark/internal/kube"
	"github.com/tidemark/tidemark/internal/plan"
	"github.com/tidemark/tidemark/internal/times"
)

func flytePolicy(t *testing.T, settings string) policy {
	c, err := config.Parse("test.yaml", []byte("sweeps: [{name: s, preset: flyteworkflow, "+settings+"}]"))
	if err != nil {
		t.Fatal(err)
	}
	return policy{&c.Sweeps[0], c.ProtectedNamespaces, times.Calendar{}}
}

func TestTheSelectorsPickExactlyTheObjectsThatAreDue(t *testing.T) {
	random := rand.New(rand.NewPCG(4, 0))
	now := time.Date(2026, 3, 1, 12, 30, 0, 0, time.UTC)
	for _, after := range []string{"1s", "5h", "22h", "23h", "3d"} {
		p := flytePolicy(t, "after: "+after)
		objects, values := make([]*kube.Object, 2000), map[group][]string{}
		for i := range objects {
			ended := now.Add(time.Duration(random.IntN(150)-130) * time.Hour)
			o := &kube.Object{Key: kube.Key{Namespace: "a"}, Labels: map[string]string{}}
			for _, choices := range [][]string{
				{"termination-status", "terminated", "terminated", "running"},
				{"completed-time", ended.Format("2006-01-02.15"), ended.Format("2006-01-02.15"), "garbled", ""},
				{"hour-of-day", strconv.Itoa(ended.Hour()), "99"},
				{kube.KeepKey, "true", "false", ""},
			} {
				if random.IntN(3) > 0 {
					o.Labels[choices[0]] = choices[1+random.IntN(len(choices)-1)]
				}
			}
			if d, _ := p.decide(o, now); d.state == plan.Due {
				values[d.group] = append(values[d.group], d.value)
			}
			objects[i] = o
		}

		var selectors []labels.Selector
		for g, values := range values {
			text, _ := p.selector(g, values, now)
			selector, err := labels.Parse(text)
			if err != nil {
				t.Fatal(err)
			}
			selectors = append(selectors, selector)
		}
		if len(selectors) < 2 {
			t.Fatalf("after %s: only %d groups are due", after, len(selectors))
		}
		for _, o := range objects {
			picked := slices.ContainsFunc(selectors, func(s labels.Selector) bool { return s.Matches(labels.Set(o.Labels)) })
			if d, _ := p.decide(o, now); picked != (d.state == plan.Due) {
				t.Fatalf("after %s: %v is %q, and picked is %t", after, o.Labels, d.state, picked)
			}
		}
	}
}

func TestAnUndatedHourThatComesRoundDuringARoundIsNoLongerSelected(t *testing.T) {
	p, listedWhole := flytePolicy(t, "after: 1h"), time.Date(2026, 3, 1, 12, 50, 0, 0, time.UTC)
	if _, due := p.selector(group{label: 1}, []string{"13"}, listedWhole); !due {
		t.Error("yesterday's 13:00 is not due")
	}
	if selector, due := p.selector(group{label: 1}, []string{"13"}, listedWhole.Add(10*time.Minute)); due {
		t.Errorf("at 13:00, %s would take what has just ended", selector)
	}
}

func TestPlainNamespacesAreListedOneByOneAndProtectedOnesNever(t *testing.T) {
	for namespaces, want := range map[string][]string{
		"[b, a, b, kube-system]": {"a", "b"},
		"[kube-system]":          nil,
		`[a, "team-*"]`:          {""},
	} {
		if got := flytePolicy(t, "after: 1h, namespaces: "+namespaces).scopes(""); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", namespaces, got, want)
		}
	}
}
