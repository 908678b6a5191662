package config

import (
	"fmt"
	"strings"
	"testing"

	"filippo.io/age"
)

func TestMistakesInArchivesWindowsAndFreezes(t *testing.T) {
	identity, _ := age.GenerateX25519Identity()
	job := func(keys string) string { return "ttl: [{name: a, preset: job, " + keys + "}]" }
	const external = "\nexternals: [{name: e, owner: {apiVersion: v1, kind: Pod}, "
	for text, want := range map[string]string{
		"archive: {keep: 1d}": "either directory or s3",
		"archive: {directory: /a, s3: {bucket: abc, prefix: p}}":                                                                "either directory or s3",
		"archive: {directory: records}":                                                                                         "must be an absolute path",
		"archive: {s3: {bucket: abc}}":                                                                                          "archive.s3.prefix: is missing",
		"archive: {directory: /a, keep: 0s}":                                                                                    "archive.keep: must be more than 0s",
		"archive: {directory: /a, recipients: [age1nope]}":                                                                      "must be a public key",
		"archive: {directory: /a, recipients: ['# none']}":                                                                      "must be a public key",
		"archive: {directory: /a, recipients: [" + identity.String() + "]}":                                                     "must be a public key",
		"archive: {directory: /a/b}" + external + "directory: {root: /a, layout: '{namespace}/{name}'}}]":                       "overlaps the archive",
		"archive: {s3: {bucket: abc, prefix: p}}" + external + "s3: {bucket: abc, prefix: p/q, layout: '{namespace}/{name}'}}]": "overlaps the archive",
		job("archive: true"):                               "the config has no archive",
		job("window: {hours: 09:00-09:00}"):                "would never open",
		job("window: {days: []}"):                          "window.days: is empty",
		job("window: {days: [Mo-Do]}"):                     "it is not a day",
		job("window: {timeZone: UTC}"):                     "always open",
		job("window: {days: [Mon], timeZone: Berlin}"):     "not a time zone",
		job("window: {days: [Mon], timeZone: Local}"):      "not a time zone",
		"freezes: [{from: 2026-12-20}]":                    "needs both ends",
		"freezes: [{from: 2026-12-20, until: 2026-12-20}]": "must be later than from",
	} {
		_, err := Parse("f", []byte(text))
		if got := fmt.Sprint(err); !strings.Contains(got, want) || strings.Contains(got, "AGE-SECRET") {
			t.Errorf("%s\ngot %s, want %s", text, got, want)
		}
	}
}

func TestCheckWarnsOfSecretsThatCouldNotBeRestored(t *testing.T) {
	identity, _ := age.GenerateX25519Identity()
	for _, c := range []struct {
		archive, rule string
		warns         bool
	}{
		{"", "apiVersion: v1, kind: Secret", true},
		{"", "apiVersion: v1, kind: Namespace", true},
		{"", "kind: '*'", true},
		{"", "kind: '*', excludeKinds: [secrets]", false},
		{"", "apiVersion: v1, kind: Secret, archive: false", false},
		{"", "preset: job", false},
		{"recipients: [" + identity.Recipient().String() + "]", "apiVersion: v1, kind: Secret", false},
	} {
		loaded, err := Parse("f", fmt.Appendf(nil, "archive: {directory: /a, %s}\nttl: [{name: a, %s}]", c.archive, c.rule))
		if err != nil {
			t.Fatal(err)
		}
		if strings.Contains(fmt.Sprint(loaded.Warnings), "archive.recipients") != c.warns {
			t.Errorf("%+v: got %v", c, loaded.Warnings)
		}
	}
}

func TestThePublicPartOfAnArchivingConfigHasTheSameRules(t *testing.T) {
	whole, err := Parse("f", []byte("archive: {s3: {bucket: abc, prefix: p}}\nttl: [{name: a, preset: job, archive: yes}, {name: b, preset: pod, archive: false}]"))
	if err != nil {
		t.Fatal(err)
	}
	public, err := Parse("f", []byte(whole.Public))
	if err != nil || public.Archive != nil || Digest(&public.TTL[0]) != Digest(&whole.TTL[0]) || Digest(&public.TTL[1]) != Digest(&whole.TTL[1]) {
		t.Errorf("got %v from %s", err, whole.Public)
	}
}
