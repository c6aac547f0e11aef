# BASE_IMAGE is Atlantis. Each CLI on its PATH gets a shim. One that Atlantis downloads later runs plain.
# To warm the cache, put a plugin cache or an unpacked mirror at providers/ in the build context.
ARG TFPOOL_IMAGE
ARG BASE_IMAGE
FROM ${TFPOOL_IMAGE} AS tfpool

# Root fills the cache, since any uid trusts root's entries. It does so in a stage
# of its own, so that the result keeps the base image's user.
FROM ${BASE_IMAGE} AS warmed
USER 0
COPY --from=tfpool /tfpool /opt/tfpool/tfpool
RUN ["/opt/tfpool/tfpool", "install", "--all", "/opt/tfpool"]
RUN --mount=type=bind,target=/context \
    ["/opt/tfpool/tfpool", "warm", "--cache-dir", "/opt/tfpool/cache", "--if-present", "/context/providers"]

FROM ${BASE_IMAGE}
COPY --from=warmed /opt/tfpool /opt/tfpool
ENV PATH=/opt/tfpool:$PATH TFPOOL_CACHE_DIR=/opt/tfpool/cache
ENTRYPOINT ["/opt/tfpool/tfpool", "serve", "--", "docker-entrypoint.sh"]
CMD ["server"]
