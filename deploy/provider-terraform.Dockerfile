# BASE_IMAGE is provider-terraform. For provider-opentofu, write tofu and crossplane-opentofu-provider.
ARG TFPOOL_IMAGE
ARG BASE_IMAGE
FROM ${TFPOOL_IMAGE} AS tfpool
FROM ${BASE_IMAGE}
COPY --from=tfpool /tfpool /opt/tfpool/tfpool
COPY --from=tfpool /tfpool /opt/tfpool/terraform
ENV PATH=/opt/tfpool:$PATH
ENTRYPOINT ["tfpool", "serve", "--", "crossplane-terraform-provider"]
