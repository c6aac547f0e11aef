#!/usr/bin/env bash
# Builds archives, images and checksums. The same commit and Go version give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
version=${VERSION:-$(git describe --tags --always --dirty)}
mkdir -p "${DIST:=dist}"
dist=$(realpath "$DIST")

work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT

pack() { tar --format=ustar --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -c "$@"; }
digest() { echo "sha256:$(sha256sum | cut -d' ' -f1)"; }

# blob adds its input to the image, and prints the fields that refer to it.
blob() {
  cat >"$work/blob"
  local sum; sum=$(digest <"$work/blob")
  printf '"mediaType":"application/vnd.oci.image.%s","digest":"%s","size":%d' "$1" "$sum" "$(wc -c <"$work/blob")"
  mv "$work/blob" "$image/blobs/sha256/${sum#sha256:}"
}

made=()
for arch in ${ARCHES:-amd64 arm64}; do
  name=tfpool_${version}_linux_$arch
  image=$work/$arch-image
  mkdir -p "$work/$arch" "$image/blobs/sha256"
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath -buildvcs=false -o "$work/$arch/tfpool" \
    -ldflags "-s -w -buildid= -X github.com/tfpool/tfpool/internal/app/control.stamped=$version" ./cmd/tfpool
  cp LICENSE "$work/$arch"
  chmod 755 "$work/$arch/tfpool"
  pack -C "$work/$arch" LICENSE tfpool | gzip -n >"$dist/$name.tar.gz"

  # The image is one layer with one file. It is written here, since image builders need root or subordinate ids.
  layer=$(pack -C "$work/$arch" tfpool | gzip -n | blob layer.v1.tar+gzip)
  config=$(printf '{"architecture":"%s","os":"linux","config":{"User":"65532","Entrypoint":["/tfpool"]},"rootfs":{"type":"layers","diff_ids":["%s"]}}' \
    "$arch" "$(pack -C "$work/$arch" tfpool | digest)" | blob config.v1+json)
  manifest=$(printf '{"schemaVersion":2,"mediaType":"application/vnd.oci.image.manifest.v1+json","config":{%s},"layers":[{%s}]}' \
    "$config" "$layer" | blob manifest.v1+json)
  printf '{"schemaVersion":2,"manifests":[{%s,"annotations":{"org.opencontainers.image.ref.name":"tfpool:%s"}}]}' "$manifest" "$version" >"$image/index.json"
  printf '{"imageLayoutVersion":"1.0.0"}' >"$image/oci-layout"
  pack -C "$image" blobs index.json oci-layout >"$dist/$name.oci.tar"
  made+=("$name.tar.gz" "$name.oci.tar")
done
cd "$dist"
sha256sum "${made[@]}" | tee SHA256SUMS
