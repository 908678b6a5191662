package scan

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

var application = []string{
	`apiVersion: apps/v1, kind: Deployment, metadata: {name: web, labels: {app.kubernetes.io/part-of: shop}},
		spec: {template: {spec: {containers: [{args: [--settings=etl/by-flag]}]}}}`,
	"apiVersion: vm.example.org/v1, kind: Machine, metadata: {name: stopped}, spec: {disks: [{claim: disk}]}",
	"apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: disk}",
	"apiVersion: v1, kind: ConfigMap, metadata: {name: by-flag}, data: {include: by-data}",
	"apiVersion: v1, kind: ConfigMap, metadata: {name: by-data}",
	"apiVersion: v1, kind: ConfigMap, metadata: {name: part, labels: {app.kubernetes.io/part-of: shop}}",
	"apiVersion: v1, kind: ConfigMap, metadata: {name: board, labels: {grafana_dashboard: '1'}}",
	"apiVersion: v1, kind: ConfigMap, metadata: {name: leftover, labels: {app.kubernetes.io/part-of: gone}}",
}

func unusedIn(r *Report) (found []string) {
	for _, f := range r.Findings {
		if strings.HasPrefix(f.ID, "unused") {
			found = append(found, fmt.Sprint(f.Objects, " ", strings.Join(f.notes(), "; ")))
		}
	}
	return found
}

func TestOnlyATrueLeftoverIsReportedAsUnused(t *testing.T) {
	r, err := scanOf(t, nil, application...)
	if err != nil || fmt.Sprint(unusedIn(r)) != "[1 such as etl/leftover]" {
		t.Errorf("%v, %v", err, unusedIn(r))
	}
}

func TestNothingIsUnusedWhileACustomKindFails(t *testing.T) {
	r, err := scanOf(t, func(path string) (int, string) {
		if strings.HasSuffix(path, "/machines") {
			return http.StatusInternalServerError, ""
		}
		return 0, ""
	}, application...)
	if err != nil || unusedIn(r) != nil || !strings.Contains(fmt.Sprint(r.Gaps), "counts as unused, because not all machines.vm.example.org") {
		t.Errorf("%v, %+v", err, r)
	}
}
