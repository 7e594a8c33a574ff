apiVersion: apps/v1
kind: Deployment
metadata:
  name: semel
spec:
  # The autoscaler sets replicas.
  selector:
    matchLabels: {app: semel}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  template:
    metadata:
      labels: {app: semel}
      annotations: {prometheus.io/scrape: "true", prometheus.io/port: "8471", prometheus.io/path: /metrics}
    spec:
      # At least the preStop sleep, the longest timeout of any tool, and 40 s.
      # A pod that is killed sooner leaves its calls in doubt.
      terminationGracePeriodSeconds: 120
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: semel}
      containers:
        - name: executor
          image: registry.example/semel:VERSION
          args: [serve, --config, /etc/semel/semel.yaml]
          ports:
            - {name: http, containerPort: 8470}
            - {name: metrics, containerPort: 8471}
          envFrom:
            - secretRef: {name: semel}
          volumeMounts:
            - {name: config, mountPath: /etc/semel, readOnly: true}
            - {name: nats, mountPath: /etc/semel-nats, readOnly: true}
          # Liveness must not depend on PostgreSQL: a restart during an outage
          # would lose the outcomes that are waiting to be written.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          lifecycle:
            preStop:
              sleep: {seconds: 5} # so that the Service stops sending requests first
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            limits: {memory: 1Gi}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
      volumes:
        - {name: config, configMap: {name: semel}}
        - {name: nats, secret: {secretName: semel-nats}}
---
apiVersion: v1
kind: Service
metadata:
  name: semel
spec:
  selector: {app: semel}
  ports:
    - {name: http, port: 8470, targetPort: http}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: semel
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: semel}
