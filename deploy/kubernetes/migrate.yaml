# Run this with the new image, and wait for it, before the executors roll.
apiVersion: batch/v1
kind: Job
metadata:
  name: semel-migrate
spec:
  backoffLimit: 4 # a migration is one transaction, so a failed one can run again
  template:
    metadata:
      labels: {app: semel-migrate}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      securityContext: {runAsNonRoot: true, runAsUser: 65532}
      containers:
        - name: migrate
          image: registry.example/semel:VERSION
          args: [migrate, --config, /etc/semel/semel.yaml]
          envFrom:
            - secretRef: {name: semel}
          volumeMounts:
            - {name: config, mountPath: /etc/semel, readOnly: true}
            - {name: nats, mountPath: /etc/semel-nats, readOnly: true}
          securityContext: {allowPrivilegeEscalation: false, readOnlyRootFilesystem: true}
      volumes:
        - {name: config, configMap: {name: semel}}
        - {name: nats, secret: {secretName: semel-nats}}
