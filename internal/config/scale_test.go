package config

import (
	"fmt"
	"runtime"
	"strings"
	"testing"
)

func TestTheCostOfAConfigFollowsItsSize(t *testing.T) {
	for name, form := range map[string]struct{ head, item string }{
		"unknown keys":      {"", "k%d: 1\n"},
		"those of a rule":   {"ttl:\n- name: a\n", "  k%d: 1\n"},
		"those of a client": {"alertmanager:\n  urls: ['http://a']\n  httpConfig:\n", "    k%d: 1\n"},
		"a repeated key":    {"", "brake: %d\n"},
		"anchors":           {"ttl: [{name: a, preset: job, after: 1d}]\n", "x-%d: 1\n"},
		"rules":             {"ttl:\n", "- {name: r%d, preset: job, after: 1d}\n"},
		"rules of one name": {"ttl:\n", "- {name: r, preset: job, after: %dd}\n"},
	} {
		allocated := func(items int) uint64 {
			var text strings.Builder
			text.WriteString(form.head)
			for i := range items {
				fmt.Fprintf(&text, form.item, i)
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, _ = Parse("f", []byte(text.String()))
			runtime.ReadMemStats(&after)
			return after.TotalAlloc - before.TotalAlloc
		}
		if small, large := allocated(200), allocated(2000); large > 20*small {
			t.Errorf("%s: ten times as many take %d times the memory", name, large/small)
		}
	}
}
