# Needs your image's name in both places below, and a secret named `useagent`: see docs/operations.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: useagent
  namespace: useagent
spec:
  replicas: 3
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  selector:
    matchLabels: &labels
      app.kubernetes.io/name: useagent
  template:
    metadata:
      labels: *labels
    spec:
      serviceAccountName: useagent
      # They would set USEAGENT_PORT, after the service of that name.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        fsGroup: 1000
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: *labels
      containers:
        - name: server
          image: registry.example.com/useagent:0.1.0
          envFrom:
            - secretRef:
                name: useagent
          env:
            - { name: USEAGENT_SANDBOX_IMAGE, value: "registry.example.com/useagent:0.1.0" }
            - { name: USEAGENT_PROVIDER, value: kubernetes }
            - { name: USEAGENT_KEEPER_URL, value: "http://useagent.useagent.svc:8000" }
            - { name: USEAGENT_MAX_SANDBOXES, value: "100" }
            - { name: USEAGENT_FILES, value: /files }
          ports:
            - { name: http, containerPort: 8000 }
          # No liveness probe: the supervisor restarts a child that hangs, and a migration may be long.
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
              httpHeaders: [{ name: Host, value: localhost }]
            periodSeconds: 2
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 2Gi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              drop: [ALL]
          volumeMounts:
            - { name: home, mountPath: /data }
            - { name: files, mountPath: /files }
      volumes:
        - { name: home, emptyDir: {} }
        - { name: files, persistentVolumeClaim: { claimName: useagent-files } }
---
# Not needed with USEAGENT_S3_BUCKET.
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: useagent-files
  namespace: useagent
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests:
      storage: 100Gi
---
apiVersion: v1
kind: Service
metadata:
  name: useagent
  namespace: useagent
spec:
  selector:
    app.kubernetes.io/name: useagent
  ports:
    - { name: http, port: 8000, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: useagent
  namespace: useagent
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: useagent
