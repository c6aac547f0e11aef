# BASE_IMAGE is Atlantis. TERRAFORM_VERSION is one that it has as terraformVERSION: repeat that line for others.
ARG TFPOOL_IMAGE
ARG BASE_IMAGE
FROM ${TFPOOL_IMAGE} AS tfpool
FROM ${BASE_IMAGE}
ARG TERRAFORM_VERSION
COPY --from=tfpool /tfpool /opt/tfpool/tfpool
COPY --from=tfpool /tfpool /opt/tfpool/terraform
COPY --from=tfpool /tfpool /opt/tfpool/terraform${TERRAFORM_VERSION}
ENV PATH=/opt/tfpool:$PATH ATLANTIS_TF_DOWNLOAD=false
ENTRYPOINT ["tfpool", "serve", "--", "docker-entrypoint.sh"]
CMD ["server"]
