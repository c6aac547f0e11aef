# BASE_IMAGE is Atlantis. Name each terraformVERSION that it has: one that it downloads bypasses tfpool.
ARG TFPOOL_IMAGE
ARG BASE_IMAGE
FROM ${TFPOOL_IMAGE} AS tfpool
FROM ${BASE_IMAGE}
COPY --from=tfpool /tfpool /opt/tfpool/tfpool
COPY --from=tfpool /tfpool /opt/tfpool/terraform
COPY --from=tfpool /tfpool /opt/tfpool/terraform1.5.7
ENV PATH=/opt/tfpool:$PATH ATLANTIS_TF_DOWNLOAD=false
ENTRYPOINT ["tfpool", "serve", "--", "docker-entrypoint.sh"]
CMD ["server"]
