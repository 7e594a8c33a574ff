# This needs KEDA, and a Prometheus that scrapes the executors.
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: semel
spec:
  scaleTargetRef: {name: semel}
  minReplicaCount: 2 # never 0: executors keep the timers, and report these gauges
  maxReplicaCount: 8 # each takes database.max_conns connections
  advanced:
    horizontalPodAutoscalerConfig:
      behavior:
        scaleDown: {stabilizationWindowSeconds: 600}
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus.monitoring.svc:9090
        # Every executor reports the whole fleet's figures, so take their max and not their sum.
        # Leave out any tool that its limits hold back, as in semel_due_intents{tool!="mail"}.
        query: >-
          (sum(max by (tool) (semel_due_intents)) or vector(0))
          + (max(semel_intake_pending) or vector(0))
        threshold: "256" # one executor for each 256 that wait, which is its slots
