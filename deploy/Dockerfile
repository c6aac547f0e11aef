# The image to COPY --from. release.sh builds it.
FROM scratch
COPY tfpool /tfpool
USER 65532
ENTRYPOINT ["/tfpool"]
