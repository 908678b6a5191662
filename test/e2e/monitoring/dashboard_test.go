package monitoring_test

import (
	"encoding/json"
	"image"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidemark/tidemark/test/rig"
)

type dashboard struct {
	UID        string
	Panels     []panel
	Templating struct{ List []variable }
}

type variable struct{ Name, Type, Query, AllValue string }

type panel struct {
	Type, Title, Description string
	Datasource               struct{ UID string }
	GridPos                  struct{ X, Y, W, H int }
	FieldConfig              struct{ Defaults struct{ Unit string } }
	Targets                  []struct{ Expr string }
}

// dashboards reads the committed JSON, without its rows' titles.
func dashboards(t *testing.T) (all []dashboard) {
	paths, err := filepath.Glob(rig.Root(t, "dashboards", "*.json"))
	if err != nil || len(paths) == 0 {
		t.Fatalf("found no dashboards: %v", err)
	}
	for _, path := range paths {
		var d dashboard
		rig.Must(t, json.Unmarshal([]byte(rig.ReadFile(t, path)), &d))
		d.Panels = slices.DeleteFunc(d.Panels, func(p panel) bool { return p.Type == "row" })
		all = append(all, d)
	}
	return all
}

// choice is what a viewer has picked for some variables. The others are at All.
type choice map[string]string

// expand fills in the variables as Grafana would. One that the dashboard lacks stays, and matches nothing.
func (d dashboard) expand(expr string, chosen choice) string {
	pairs := []string{"$__rate_interval", "30m", "$__range", "6h"}
	for _, v := range d.Templating.List {
		value, picked := chosen[v.Name]
		if !picked {
			value = v.AllValue
		}
		pairs = append(pairs, "$"+v.Name, value)
	}
	return strings.NewReplacer(pairs...).Replace(expr)
}

func TestDashboardsNeedNoEditing(t *testing.T) {
	fixedRate := regexp.MustCompile(`rate\([^\[]*\[\d`)
	for _, d := range dashboards(t) {
		if v := d.Templating.List[0]; v.Name != "datasource" || v.Type != "datasource" {
			t.Errorf("%s begins with the variable %v", d.UID, v)
		}
		var taken []image.Rectangle
		for _, p := range d.Panels {
			if p.Description == "" || p.FieldConfig.Defaults.Unit == "" || p.Datasource.UID != "${datasource}" || len(p.Targets) == 0 {
				t.Errorf("%s lacks a description, a unit, the data source variable or a query: %+v", d.UID, p)
			}
			for _, target := range p.Targets {
				if fixedRate.MatchString(target.Expr) {
					t.Errorf("%s / %s does not use $__rate_interval", d.UID, p.Title)
				}
			}
			at := p.GridPos
			place := image.Rect(at.X, at.Y, at.X+at.W, at.Y+at.H)
			if place.Empty() || place.Max.X > 24 || slices.ContainsFunc(taken, place.Overlaps) {
				t.Errorf("%s / %s has no room at %v", d.UID, p.Title, place)
			}
			taken = append(taken, place)
		}
	}
}
