#!/usr/bin/env bash
# Builds archives, images and checksums. The same commit and Go version give the same bytes.
set -euo pipefail
cd "$(dirname "$0")/.."
version=${VERSION:-$(git describe --tags --always --dirty)}
buildah=${BUILDAH:-buildah}
mkdir -p "${DIST:=dist}"
dist=$(realpath "$DIST")
command -v "$buildah" >/dev/null || { echo "buildah is missing: install it, or run make release" >&2; exit 1; }

work=$(mktemp -d)
trap 'chmod -R u+w "$work"; rm -rf "$work"' EXIT
echo '{"default": [{"type": "insecureAcceptAnything"}]}' >"$work/policy.json" # nothing is pulled
storage=(--root "$work/root" --runroot "$work/run" --storage-driver vfs)

made=()
for arch in ${ARCHES:-amd64 arm64}; do
  name=tfpool_${version}_linux_$arch
  mkdir "$work/$arch"
  CGO_ENABLED=0 GOOS=linux GOARCH=$arch go build -trimpath -buildvcs=false -o "$work/$arch/tfpool" \
    -ldflags "-s -w -buildid= -X github.com/tfpool/tfpool/internal/app/control.stamped=$version" ./cmd/tfpool
  cp LICENSE "$work/$arch"
  chmod 755 "$work/$arch/tfpool"
  tar -C "$work/$arch" --format=ustar --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -c LICENSE tfpool |
    gzip -n >"$dist/$name.tar.gz"

  "$buildah" "${storage[@]}" build --quiet --isolation chroot --signature-policy "$work/policy.json" --timestamp 0 \
    --platform "linux/$arch" --file deploy/Dockerfile --tag "oci:$work/$arch-image:tfpool:$version" "$work/$arch" >/dev/null
  tar -C "$work/$arch-image" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -cf "$dist/$name.oci.tar" blobs index.json oci-layout
  made+=("$name.tar.gz" "$name.oci.tar")
done
cd "$dist"
sha256sum "${made[@]}" | tee SHA256SUMS
