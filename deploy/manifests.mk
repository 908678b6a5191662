# The chart's copies of shared files, and the plain manifests, rendered from the chart.

HELM_CHART := deploy/helm/tidemark
HELM   = $$(go run ./test/rig/fetch helm)

# $(call render,RELEASE,FLAGS) leaves out what would tell kubectl's users that Helm manages the result.
render = $(HELM) template $(1) $(HELM_CHART) --namespace tidemark-system --kube-version 1.34.0 --no-hooks $(2) >.cache/rendered.yaml && \
	grep -v -e '^\# Source: ' -e 'managed-by: Helm$$' -e '^$$' .cache/rendered.yaml

.PHONY: chart-files manifests

# They are copies because Flux drops a chart's symbolic links, and then installs what is left without an error.
chart-files:
	@rm -rf $(HELM_CHART)/crds $(HELM_CHART)/files/dashboards && mkdir $(HELM_CHART)/crds $(HELM_CHART)/files/dashboards
	cp deploy/crds/*.yaml $(HELM_CHART)/crds/
	cp dashboards/*.json $(HELM_CHART)/files/dashboards/
	cp alerts/tidemark.yaml $(HELM_CHART)/files/alerts.yaml
	cp internal/config/default.yaml $(HELM_CHART)/files/default-config.yaml

manifests: chart-files ## Render deploy/deployment.yaml and deploy/daemonset.yaml from the chart
	@mkdir -p .cache
	@{ echo '# Rendered from the chart by `make manifests`. Apply deploy/crds first, and set the image.'; \
		printf 'apiVersion: v1\nkind: Namespace\nmetadata:\n  name: tidemark-system\n'; \
		$(call render,tidemark); } >.cache/deployment.yaml
	@{ echo '# Rendered from the chart by `make manifests`. Create the namespace tidemark-system first, and set the image.'; \
		$(call render,tidemark-host,--values deploy/helm/daemonset.values.yaml); } >.cache/daemonset.yaml
	mv .cache/deployment.yaml .cache/daemonset.yaml deploy/
