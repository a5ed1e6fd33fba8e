# Two replicas behind a Service. Bring your own image (deploy/Dockerfile), Redis and ingress, and make the Secret first:
#   kubectl create secret generic upkeep --from-env-file /etc/upkeep/environment
# See docs/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: upkeep
data:
  config.json: |
    {
      "store": "redis://:${REDIS_PASSWORD}@redis:6379/0",
      "allowedHosts": ["mcp.example.com", "upkeep"],
      "audit": "log",
      "mcpServers": {}
    }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: upkeep
spec:
  replicas: 2
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: upkeep }
  template:
    metadata:
      labels: { app.kubernetes.io/name: upkeep }
    spec:
      # upkeep leaves the Service and drains its calls by itself, so it needs no preStop hook.
      terminationGracePeriodSeconds: 45
      # Local servers run in this pod, and could read the token.
      automountServiceAccountToken: false
      # A Service named upkeep would otherwise set variables such as UPKEEP_PORT.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        runAsGroup: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: upkeep }
      containers:
        - name: upkeep
          image: registry.example.com/upkeep:0.1.0
          ports:
            - { name: http, containerPort: 8737 }
          envFrom:
            - secretRef: { name: upkeep }
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 2
            timeoutSeconds: 2
          # A server that is down fails neither probe: restarting the pod would stop all the others.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 5
            failureThreshold: 6
          # Add what your local servers need. At the limit the kernel kills the whole container, so give them a
          # `maxMemory`.
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            # The whole folder is mounted, since a subPath would never see a changed config.
            - { name: config, mountPath: /etc/upkeep, readOnly: true }
            - { name: home, mountPath: /home/node }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: config, configMap: { name: upkeep } }
        - { name: home, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: upkeep
spec:
  selector: { app.kubernetes.io/name: upkeep }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: upkeep
spec:
  maxUnavailable: 1
  selector:
    matchLabels: { app.kubernetes.io/name: upkeep }
