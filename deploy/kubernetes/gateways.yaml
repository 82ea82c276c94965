# docs/deploy.md lists the secrets that these need.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: isotach
spec:
  replicas: 2
  selector: &pods
    matchLabels: &labels
      app.kubernetes.io/name: isotach
  template:
    metadata:
      labels: *labels
    spec:
      automountServiceAccountToken: false
      # They would set variables that begin with ISOTACH_, like the command's own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      topologySpreadConstraints:
        - {maxSkew: 1, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: ScheduleAnyway, labelSelector: *pods}
      containers:
        - name: gateway
          # Name the image that you have built from deploy/Dockerfile.
          image: registry.example.org/isotach:0.1.0
          args: [serve, --config=/etc/isotach/settings/isotach.yaml]
          env:
            - name: ISOTACH_CASSANDRA_PASSWORD
              valueFrom:
                secretKeyRef: {name: isotach-cassandra, key: password}
          ports:
            - {name: flight, containerPort: 8815}
            - {name: https, containerPort: 8080}
          startupProbe:
            httpGet: &alive {path: /healthz, port: https, scheme: HTTPS}
            periodSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: *alive
            timeoutSeconds: 10
          readinessProbe:
            httpGet: {path: /readyz, port: https, scheme: HTTPS}
            periodSeconds: 5
            timeoutSeconds: 5
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 3Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: settings, mountPath: /etc/isotach/settings, readOnly: true}
            - {name: tokens, mountPath: /etc/isotach/tokens, readOnly: true}
            - {name: tls, mountPath: /etc/isotach/tls, readOnly: true}
            - {name: cassandra, mountPath: /etc/isotach/cassandra, readOnly: true}
            - {name: scratch, mountPath: /tmp}
      volumes:
        - {name: settings, configMap: {name: isotach}}
        - {name: tokens, secret: {secretName: isotach-tokens}}
        - {name: tls, secret: {secretName: isotach-tls, defaultMode: 0440}}
        - {name: cassandra, secret: {secretName: isotach-cassandra, items: [{key: ca.crt, path: ca.crt}]}}
        - {name: scratch, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: isotach
spec:
  selector:
    app.kubernetes.io/name: isotach
  ports:
    - {name: flight, port: 8815, targetPort: flight}
    - {name: https, port: 443, targetPort: https}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: isotach
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: isotach
