# Include this file, and give each job that runs the CLI "extends: .tfpool". Set two variables:
#   POOL_ARCHIVE_URL     the URL of tfpool_VERSION_linux_ARCH.tar.gz, from "make release"
#   POOL_ARCHIVE_SHA256  that archive's checksum, from SHA256SUMS
# The job's image needs the CLI, tar, sha256sum, and curl or wget.
.tfpool:
  variables: # GitLab caches only what is inside the project's directory
    TFPOOL_CACHE_DIR: $CI_PROJECT_DIR/.tfpool/cache
    TF_PLUGIN_CACHE_DIR: $CI_PROJECT_DIR/.tfpool/plugins
  cache:
    key:
      prefix: tfpool-$POOL_ARCHIVE_SHA256
      files: [.terraform.lock.hcl] # for a workspace in a subdirectory, override this in the job
    paths: [.tfpool/cache, .tfpool/plugins]
  before_script:
    - tfpool_home=$(mktemp -d)
    - |
      if command -v curl >/dev/null; then
        curl --fail --silent --show-error --location --retry 3 --output "$tfpool_home/tfpool.tar.gz" --url "$POOL_ARCHIVE_URL"
      else
        wget -q -O "$tfpool_home/tfpool.tar.gz" -- "$POOL_ARCHIVE_URL"
      fi
    - echo "$POOL_ARCHIVE_SHA256  $tfpool_home/tfpool.tar.gz" | sha256sum -c
    - tar -xzf "$tfpool_home/tfpool.tar.gz" -C "$tfpool_home" tfpool
    - '"$tfpool_home/tfpool" install --all "$tfpool_home/bin"'
    - export PATH="$tfpool_home/bin:$PATH"
    - mkdir -p "$TFPOOL_CACHE_DIR" "$TF_PLUGIN_CACHE_DIR"
