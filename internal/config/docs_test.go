package config

import (
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/manual"
	"github.com/tidemark/tidemark/test/rig"
)

// allKeys are the keys of a type and of everything below it.
func allKeys(t reflect.Type) (all []string) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	for _, field := range fields(t) {
		all = append(append(all, field.Tag.Get("yaml")), allKeys(field.Type)...)
	}
	return all
}

func TestEveryKeyIsDocumentedOnItsPage(t *testing.T) {
	page := func(name string) string { return rig.ReadFile(t, rig.Root(t, "docs", name+".md")) }
	for _, c := range []struct {
		keys []string
		text string
	}{
		{append(keys(reflect.TypeFor[Config]()), keys(reflect.TypeFor[Rule]())...), ""},
		{allKeys(reflect.TypeFor[TTLRule]()), page("ttl")},
		{allKeys(reflect.TypeFor[Archive]()), page("undo")},
		{allKeys(reflect.TypeFor[Alertmanager]()), page("ttl")},
		{allKeys(reflect.TypeFor[Storage]()), page("storage")},
		{allKeys(reflect.TypeFor[Sweep]()), page("sweeps")},
		{allKeys(reflect.TypeFor[External]()), page("externals")},
		{allKeys(reflect.TypeFor[Clusters]()), page("fleets")},
	} {
		words := regexp.MustCompile(`\w+`).FindAllString(strings.Join(manual.Code(c.text+page("configuration")), " "), -1)
		for _, key := range c.keys {
			if !slices.Contains(words, key) {
				t.Errorf("%s is not documented", key)
			}
		}
	}
	for _, row := range manual.Rows(page("configuration")+page("ttl")+page("sweeps")+page("externals"), "Key") {
		for _, path := range manual.Code(row[0]) {
			if key := path[strings.LastIndex(path, ".")+1:]; !slices.Contains(allKeys(reflect.TypeFor[Config]()), key) {
				t.Errorf("%s is documented, but is not a key", path)
			}
		}
	}
}

func TestEveryConfigInTheDocsLoads(t *testing.T) {
	section := regexp.MustCompile(`(?m)^(` + strings.Join(keys(reflect.TypeFor[Config]()), "|") + `):`)
	loaded := 0
	for path, page := range manual.Pages(t) {
		for _, block := range slices.DeleteFunc(manual.Blocks(page, "yaml"), func(block string) bool { return !section.MatchString(block) }) {
			loaded++
			if _, err := Parse(filepath.Base(path), []byte(block)); err != nil {
				t.Error(err)
			}
		}
	}
	if loaded == 0 {
		t.Error("no config was found")
	}
}
