# Adds tfpool to an unmodified provider-terraform. Name it in the Provider's runtimeConfigRef.
apiVersion: pkg.crossplane.io/v1beta1
kind: DeploymentRuntimeConfig
metadata:
  name: tfpool
spec:
  deploymentTemplate:
    spec:
      selector: {}
      template:
        spec:
          terminationGracePeriodSeconds: 660 # drain-timeout, and a minute for the controller
          initContainers:
            - name: tfpool
              image: example.com/tfpool:VERSION
              args: [install, --as, terraform, /opt/tfpool]
              volumeMounts:
                - {name: tfpool, mountPath: /opt/tfpool}
          containers:
            - name: package-runtime
              command: [/opt/tfpool/tfpool, serve, --, crossplane-terraform-provider]
              env:
                - {name: PATH, value: "/opt/tfpool:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"}
                - {name: TFPOOL_DIR, value: /opt/tfpool/run}
              resources:
                limits: {memory: 4Gi} # backends get half
              volumeMounts:
                - {name: tfpool, mountPath: /opt/tfpool}
          volumes:
            - name: tfpool
              emptyDir: {}
