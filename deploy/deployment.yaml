# A controller whose image has "tfpool serve -- COMMAND" as its entrypoint.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: controller
spec:
  selector:
    matchLabels: {app: controller}
  template:
    metadata:
      labels: {app: controller}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      terminationGracePeriodSeconds: 660 # drain-timeout, and a minute for the controller
      securityContext:
        runAsNonRoot: true
        runAsUser: 2000
        runAsGroup: 2000
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: controller
          image: example.com/controller-with-tfpool:VERSION
          env:
            - {name: TFPOOL_DRAIN_TIMEOUT, value: 10m}
            - {name: TFPOOL_MAX_MEMORY, value: 2GiB}
            - {name: TFPOOL_METRICS_ADDRESS, value: "0.0.0.0:9464"}
            - {name: TFPOOL_LOG_FORMAT, value: json}
          ports:
            - {name: tfpool, containerPort: 9464}
          readinessProbe:
            httpGet: {path: /readyz, port: tfpool}
          livenessProbe: # patient, since a restart interrupts applies
            httpGet: {path: /healthz, port: tfpool}
            periodSeconds: 20
            timeoutSeconds: 10
            failureThreshold: 6
          resources:
            requests: {cpu: "1", memory: 4Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: work, mountPath: /tf} # where provider-terraform keeps its workspaces
            - {name: cache, mountPath: /tf/plugin-cache}
      volumes:
        - {name: tmp, emptyDir: {}}
        - {name: work, emptyDir: {}}
        - {name: cache, emptyDir: {}}
