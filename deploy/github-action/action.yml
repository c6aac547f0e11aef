# Copy this directory to .github/actions/tfpool. Use it after the checkout, and after the step that installs the CLI.
name: Set up tfpool
description: Puts tfpool ahead of terraform and tofu on PATH, and keeps its cache and the plugin cache between jobs.
inputs:
  url:
    description: The URL of tfpool_VERSION_linux_ARCH.tar.gz, from "make release".
    required: true
  sha256:
    description: That archive's checksum, from SHA256SUMS.
    required: true
  lock-files:
    description: The pattern of the lock files that make the cache's key. Jobs that use different providers need different ones.
    default: "**/.terraform.lock.hcl"
runs:
  using: composite
  steps:
    - name: Install tfpool
      shell: bash
      env: # an input that was interpolated into the script could run as code
        ARCHIVE_URL: ${{ inputs.url }}
        ARCHIVE_SHA256: ${{ inputs.sha256 }}
      run: |
        home=$RUNNER_TEMP/tfpool
        mkdir -p "$home/download" "$home/kept/cache" "$home/kept/plugins"
        cd "$home/download"
        curl --fail --silent --show-error --location --retry 3 --output tfpool.tar.gz --url "$ARCHIVE_URL"
        echo "$ARCHIVE_SHA256  tfpool.tar.gz" | sha256sum -c
        tar -xzf tfpool.tar.gz tfpool
        ./tfpool install --all "$home/bin"
        echo "$home/bin" >>"$GITHUB_PATH"
        echo "TFPOOL_CACHE_DIR=$home/kept/cache" >>"$GITHUB_ENV"
        echo "TF_PLUGIN_CACHE_DIR=$home/kept/plugins" >>"$GITHUB_ENV"
    - name: Restore the caches, and save them when the job succeeds
      uses: actions/cache@v4
      with:
        # One line: in a "container:" job, the runner translates only the start of this value to the container's path.
        path: ${{ runner.temp }}/tfpool/kept
        # There are no restore-keys: nothing prunes a plugin cache, so old providers would pile up.
        key: tfpool-${{ inputs.sha256 }}-${{ hashFiles(inputs.lock-files) }}
