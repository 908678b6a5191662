package config_test

import (
	"strings"
	"testing"

	"github.com/tidemark/tidemark/internal/config"
)

func TestAReclaimThatCannotWorkIsRefused(t *testing.T) {
	const jobs, week = "preset: job, after: 7d, ", ", after: 7d, reclaim: {after: 1h}"
	for fields, want := range map[string]string{
		jobs + "reclaim: {above: 80}":                       "after: is missing",
		jobs + "reclaim: {after: 7d}":                       "not shorter than the rule's own",
		jobs + "reclaim: {after: forever}":                  "not shorter than the rule's own",
		jobs + "reclaim: {after: 1h, above: 101}":           "write 1 to 100",
		jobs + "reclaim: {after: 1h, above: 60}":            "75 must be from 0 to above (60)",
		jobs + "reclaim: {after: 1h, until: -1}":            "must be a whole number, 0 or more",
		"preset: job, reclaim: {after: 1h}":                 "which this rule lacks",
		"preset: job, after: forever, reclaim: {after: 1h}": "which this rule lacks",
		"preset: pod, runOn: node" + week:                   "remove reclaim or runOn",
		"apiVersion: v1, kind: Namespace" + week:            "never the Namespace",
	} {
		if _, err := config.Parse("config.yaml", []byte("ttl: [{name: r, "+fields+"}]")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want an error with %q", fields, err, want)
		}
	}
}
