package scan

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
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
	r, err := scanOf(t, func(u *url.URL) (int, string) {
		if strings.HasSuffix(u.Path, "/machines") {
			return http.StatusInternalServerError, ""
		}
		return 0, ""
	}, application...)
	if err != nil || unusedIn(r) != nil || !strings.Contains(fmt.Sprint(r.Gaps), "counts as unused, because not all machines.vm.example.org") {
		t.Errorf("%v, %+v", err, r)
	}
}

func TestAClaimShowsForHowLongKubernetesHasSeenNoPodUseIt(t *testing.T) {
	const claim = `apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: %s}, spec: {resources: {requests: {storage: 1Gi}}},
		status: {conditions: [{type: %s, status: "%s", lastTransitionTime: "2026-%sT00:00:00Z"}]}`
	r, err := scanOf(t, nil,
		fmt.Sprintf(claim, "a", "Unused", "True", "01-01"), fmt.Sprintf(claim, "b", "Unused", "True", "05-29"),
		fmt.Sprintf(claim, "c", "Unused", "False", "01-01"), fmt.Sprintf(claim, "d", "Resizing", "True", "01-01"))
	if err != nil || fmt.Sprint(unusedIn(r)) != "[4 4Gi of storage; without a Pod: 1 over 30d, 1 of 1-7d; such as etl/a]" {
		t.Errorf("%v, %v", err, unusedIn(r))
	}
}

func TestACustomKindIsReadOnceForItsSizeAndForTheSearch(t *testing.T) {
	var lists atomic.Int64
	r, err := scanOf(t, func(u *url.URL) (int, string) {
		if strings.HasSuffix(u.Path, "/machines") {
			lists.Add(1)
		}
		return 0, ""
	}, application...)
	if err != nil || lists.Load() != 2 || fmt.Sprint(unusedIn(r)) != "[1 such as etl/leftover]" {
		t.Errorf("%v, %v after %d lists; want one to count and one to read", err, unusedIn(r), lists.Load())
	}
}
