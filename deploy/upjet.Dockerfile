# BASE_IMAGE is an upjet provider that runs the CLI. Its variables name the Terraform provider.
ARG TFPOOL_IMAGE
ARG BASE_IMAGE
FROM ${TFPOOL_IMAGE} AS tfpool

# Root fills the cache, since any uid trusts root's entries. It does so in a stage
# of its own, so that the result keeps the base image's user.
FROM ${BASE_IMAGE} AS warmed
USER 0
COPY --from=tfpool /tfpool /opt/tfpool/tfpool
RUN ["/opt/tfpool/tfpool", "install", "--as", "terraform", "/opt/tfpool"]
RUN ["/opt/tfpool/tfpool", "warm", "--cache-dir", "/opt/tfpool/cache"]

FROM ${BASE_IMAGE}
COPY --from=warmed /opt/tfpool /opt/tfpool
ENV PATH=/opt/tfpool:$PATH TFPOOL_CACHE_DIR=/opt/tfpool/cache
ENTRYPOINT ["/opt/tfpool/tfpool", "serve", "--", "provider"]
