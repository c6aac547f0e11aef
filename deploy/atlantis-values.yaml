# Values for Atlantis's Helm chart, with an image that was built from atlantis.Dockerfile.
image:
  repository: example.com/atlantis-tfpool
  tag: VERSION
# The chart replaces the image's PATH, and puts this ahead. Without it, every run is plain.
extraPath: /opt/tfpool
terminationGracePeriodSeconds: 660 # drain-timeout, and a minute for Atlantis
