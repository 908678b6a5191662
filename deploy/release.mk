# The image and the archives. Both are made of binaries that Go cross-compiles, so nothing is emulated.

IMAGE     ?= localhost/tidemark:dev
PLATFORMS ?= linux/amd64 linux/arm64
DIST      ?= dist
BUILDAH   ?= buildah
# false lets `make push` reach a registry in plain HTTP, or one with an unknown certificate.
TLS_VERIFY ?= true
# The roots that the image trusts, for S3 and for API servers with public certificates.
CA_BUNDLE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))

CONTEXT := $(DIST)/context

.PHONY: binaries context image push release

binaries:
	set -e; for platform in $(PLATFORMS); do \
		GOOS=$${platform%/*} GOARCH=$${platform#*/} $(GO_BUILD) -o $(CONTEXT)/$$platform/tidemark .; \
	done

context: binaries ## Gather in dist/context what deploy/Dockerfile needs
	@test -s '$(CA_BUNDLE)' || { echo 'Found no CA roots; name a PEM file with CA_BUNDLE=' >&2; exit 1; }
	install -m 644 '$(CA_BUNDLE)' $(CONTEXT)/ca-certificates.crt

image: context ## Build IMAGE for amd64 and arm64 with buildah
	@if $(BUILDAH) manifest exists $(IMAGE); then $(BUILDAH) manifest rm $(IMAGE) >/dev/null; fi
	set -e; for platform in $(PLATFORMS); do \
		$(BUILDAH) build --quiet --platform $$platform --manifest $(IMAGE) --timestamp $$(git log -1 --format=%ct 2>/dev/null || echo 0) \
			--build-arg VERSION=$(VERSION) --build-arg REVISION=$(REVISION) --file deploy/Dockerfile $(CONTEXT); \
	done

push: image ## Build IMAGE and push it to its registry
	$(BUILDAH) manifest push --all --tls-verify=$(TLS_VERIFY) $(IMAGE) docker://$(IMAGE)

release: binaries ## Write archives, the packaged chart and their checksums to dist/release
	rm -rf $(DIST)/release && mkdir -p $(DIST)/release
	set -e; for platform in $(PLATFORMS); do \
		ln -sf tidemark $(CONTEXT)/$$platform/kubectl-tidemark; \
		tar -czf $(DIST)/release/tidemark-$(VERSION)-$${platform%/*}-$${platform#*/}.tar.gz \
			$(wildcard README.md LICENSE) docs examples alerts/tidemark.yaml dashboards/*.json deploy/crds deploy/*.yaml \
			-C $(CONTEXT)/$$platform tidemark kubectl-tidemark; \
	done
	$(HELM) package $(HELM_CHART) --app-version $(VERSION) --destination $(DIST)/release
	cd $(DIST)/release && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) tidemark-* >SHA256SUMS
