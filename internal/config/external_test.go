package config

import "testing"

func TestAnExternalThatCouldDeleteTooMuchIsRefused(t *testing.T) {
	const (
		owner = "owner: {apiVersion: v1, kind: Pod}, "
		disk  = `directory: {root: /data, layout: "{name}"}`
		run   = "exec: {list: [ls], delete: [rm]"
	)
	expectRefusals(t, "externals: [{name: e, "+owner, "}]", map[string]string{
		"every: 1m":                                                    "add one of directory, s3 and exec",
		disk + ", " + run + "}":                                        "cannot go with directory",
		disk + ", grace: 0s":                                           "more than 0s",
		disk + ", every: forever":                                      "must be finite",
		disk + ", brake: {percent: 150}":                               "from 0 to 100",
		disk + ", cluster: east":                                       "which this config lacks",
		`directory: {layout: "{name}"}`:                                "root: is missing",
		`directory: {root: "", layout: "{name}"}`:                      "is empty",
		`directory: {root: /, layout: "{name}"}`:                       "whole file system",
		`directory: {root: "/a/{namespace}", layout: "{name}"}`:        "go in the layout",
		`directory: {root: /a/.., layout: "{name}"}`:                   `has ".."`,
		`directory: {root: /a, layout: "{namespace}-{name}"}`:          "two ways",
		`s3: {bucket: data, layout: "{name}"}`:                         "prefix: is missing",
		`s3: {bucket: data, prefix: /, layout: "{name}"}`:              "must be a path",
		`s3: {endpoint: s3, bucket: abc, prefix: a, layout: "{name}"}`: "must be a URL",
		"exec: {list: ls, delete: [rm]}":                               "must be a list",
		"exec: {list: [ls -l], delete: [rm]}":                          "no shell",
		run + ", readMarker: [cat]}":                                   "go together",
		run + ", timeout: 0s}":                                         "more than 0s",
		run + ", outputLimit: lots}":                                   "not a size",
		run + "}, runOn: node":                                         "only a directory",
		`s3: {bucket: abc, prefix: a, layout: "{name}"}}, {name: f, ` + owner +
			`s3: {endpoint: "https://S3.eu-west-1.amazonaws.com/", bucket: abc, prefix: a/b, layout: "{name}"}`: "overlaps that of rule e",
		disk + "}, {name: f, " + owner + `directory: {root: /data/sub/, layout: "{name}"}`: "overlaps that of rule e",
	})
	expectRefusals(t, "clusters: {kubeconfigDir: /fleet}\nexternals: [{name: e, "+owner, "}]", map[string]string{disk: "cluster: is missing"})
}

func TestAPartOfTheBrakeLeavesTheOtherAtItsDefault(t *testing.T) {
	c, err := Parse("test.yaml", []byte(`externals:
  - {name: a, owner: {apiVersion: v1, kind: Node}, directory: {root: /data, layout: "{name}"}, brake: {items: 3}}
  - {name: b, owner: {apiVersion: v1, kind: Node}, directory: {root: /data-2, layout: "{name}"}}`))
	if err != nil {
		t.Fatal(err)
	}
	if a, b := c.Externals[0].Brake, c.Externals[1].Brake; a != (Brake{50, 3}) || b != (Brake{50, 10}) {
		t.Errorf("got %+v and %+v", a, b)
	}
}
