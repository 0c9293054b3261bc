# What a release is made of. Each platform compiles all dependencies again.
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null)
DIST ?= dist
PLATFORMS ?= linux-amd64 linux-arm64 darwin-amd64 darwin-arm64 windows-amd64 windows-arm64
IMAGE_ARCHES ?= amd64 arm64
RELEASE_FLAGS ?= -trimpath
# When set, such as registry.example.com/berth:0.1.0, the image is pushed there too.
PUSH ?=

.PHONY: dist image manifests always

$(DIST)/berth-%: always
	GOOS=$(word 1,$(subst -, ,$*)) GOARCH=$(basename $(word 2,$(subst -, ,$*))) go build $(RELEASE_FLAGS) \
		-ldflags='-s -w -X berth.internal/berth/internal/version.version=$(VERSION)' -o $@ ./cmd/berth

BINARIES = $(foreach p,$(PLATFORMS),berth-$(p)$(if $(findstring windows,$(p)),.exe))

dist: $(addprefix $(DIST)/,$(BINARIES)) ## Build berth for Linux, macOS and Windows, with checksums
	cd $(DIST) && $(if $(shell command -v sha256sum),sha256sum,shasum -a 256) $(BINARIES) > SHA256SUMS

image: $(addprefix $(DIST)/berth-linux-,$(IMAGE_ARCHES)) ## Build the image as an OCI layout (PUSH=REGISTRY/berth:TAG)
	go run ./hack/image -out $(DIST)/image -push '$(PUSH)' $(foreach a,$(IMAGE_ARCHES),$(a)=$(DIST)/berth-linux-$(a))

manifests: ## Render deploy/ from the chart
	$(call with,helm) sh hack/manifests.sh deploy
