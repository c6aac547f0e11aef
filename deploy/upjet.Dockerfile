# BASE_IMAGE is an upjet provider that runs the CLI. Its variables name the Terraform provider.
ARG TFPOOL_IMAGE
ARG BASE_IMAGE
FROM ${TFPOOL_IMAGE} AS tfpool
FROM ${BASE_IMAGE}
COPY --from=tfpool /tfpool /opt/tfpool/tfpool
COPY --from=tfpool /tfpool /opt/tfpool/terraform
ENV PATH=/opt/tfpool:$PATH
ENTRYPOINT ["tfpool", "serve", "--", "provider"]
