package main

import (
	"fmt"
	"strings"

	"github.com/grafana/grafana-foundation-sdk/go/common"
	"github.com/grafana/grafana-foundation-sdk/go/dashboard"
)

var datasource = common.DataSourceRef{Type: new("prometheus"), Uid: new("${datasource}")}

// shorthand spells out the selectors. Only quotas and the counts by namespace are filtered by it:
// on other series, `namespace` is the scraper's name for Tidemark's own.
var shorthand = strings.NewReplacer(
	"JOB", `job=~"$job"`,
	"CLUSTER", `job=~"$job", cluster=~"$cluster"`,
	"RULE", `job=~"$job", cluster=~"$cluster", rule=~"$rule"`,
	"QUOTA", `job=~"$job", cluster=~"$cluster", namespace=~"$namespace", quota=~"$quota", group=~"$group"`,
	"WHOLE", `job=~"$job", cluster=~"$cluster", namespace=~"$namespace", quota=~"$quota"`,
	"[RATE]", "[$__rate_interval]",
)

type board struct {
	name, title, description string
	variables                []variable
	rows                     []row
}

// variable offers the values that a label has in some series.
type variable struct{ label, series string }

var (
	jobVariable       = variable{"job", "tidemark_build_info"}
	clusterVariable   = variable{"cluster", `{__name__=~"tidemark_(cluster_up|rule_ready)", JOB}`}
	ruleVariable      = variable{"rule", "tidemark_rule_ready{CLUSTER}"}
	namespaceVariable = variable{"namespace", "tidemark_quota_limit{CLUSTER}"}
	quotaVariable     = variable{"quota", `tidemark_quota_limit{CLUSTER, namespace=~"$namespace"}`}
	groupVariable     = variable{"group", `tidemark_quota_limit{CLUSTER, namespace=~"$namespace", quota=~"$quota"}`}
)

// row is a line of panels of equal width. Without a title it belongs to the row above.
type row struct {
	title  string
	panels []panel
}

//nolint:staticcheck // The SDK prefers its second schema, which only the newest Grafanas read.
func (b board) build() (dashboard.Dashboard, error) {
	builder := dashboard.NewDashboardBuilder("Tidemark / "+b.title).
		Uid("tidemark-"+b.name).Description(b.description).Tags([]string{"tidemark"}).
		Time("now-6h", "now").Refresh("1m").Tooltip(dashboard.DashboardCursorSyncCrosshair).
		Link(dashboard.NewDashboardLinkBuilder("Tidemark").Type(dashboard.DashboardLinkTypeDashboards).
			Tags([]string{"tidemark"}).IncludeVars(true).KeepTime(true)).
		WithVariable(dashboard.NewDatasourceVariableBuilder("datasource").Label("Data source").Type("prometheus"))
	for _, v := range b.variables {
		builder.WithVariable(v.build())
	}
	var id uint32
	for _, r := range b.rows {
		if r.title != "" {
			id++
			builder.WithRow(dashboard.NewRowBuilder(r.title).Id(id))
		}
		for _, p := range r.panels {
			id++
			builder.WithPanel(p.build(id, uint32(24/len(r.panels))))
		}
	}
	return builder.Build()
}

// build makes All a pattern that also matches a missing label: one cluster has no `cluster`, and a global quota no `namespace`.
func (v variable) build() *dashboard.QueryVariableBuilder {
	query := fmt.Sprintf("label_values(%s, %s)", shorthand.Replace(v.series), v.label)
	return dashboard.NewQueryVariableBuilder(v.label).Label(strings.ToUpper(v.label[:1]) + v.label[1:]).
		Datasource(datasource).Query(dashboard.StringOrMap{String: &query}).Definition(query).
		Refresh(dashboard.VariableRefreshOnTimeRangeChanged).Sort(dashboard.VariableSortAlphabeticalAsc).
		Multi(true).IncludeAll(true).AllValue(".*").
		Current(dashboard.VariableOption{
			Text:  dashboard.StringOrArrayOfString{String: new("All")},
			Value: dashboard.StringOrArrayOfString{String: new("$__all")},
		})
}
