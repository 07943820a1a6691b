# The project's own image, built from `graphdock dockerfile`. Both values are required.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# A Secret that exists before the install and holds DATABASE_URL. Required.
# All its keys become environment variables, so model keys and REDIS_URL belong there too.
secretName: ""

# Further environment variables, as NAME: value.
env: {}

redis:
  # Wakes other pods at once instead of within a second. Needs REDIS_URL in the Secret.
  enabled: false

# How long a stopping pod may go on with its runs before it hands them to another.
drainSeconds: 60

api:
  replicas: 2
  resources:
    requests: {cpu: 250m, memory: 256Mi}
    limits: {memory: 1Gi}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 10
    cpuPercent: 70
    # Further entries for the autoscaler's `metrics`.
    metrics: []
  maxUnavailable: 1

worker:
  # When false, the API pods execute the runs.
  enabled: true
  replicas: 2
  resources:
    requests: {cpu: 500m, memory: 512Mi}
    limits: {memory: 2Gi}
  autoscaling:
    enabled: false
    minReplicas: 2
    maxReplicas: 20
    cpuPercent: 70
    metrics: []
  maxUnavailable: 1

migration:
  # When false, pods migrate as they start.
  enabled: true
  deadlineSeconds: 600
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {memory: 512Mi}

service:
  type: ClusterIP
  port: 80

# Set `auth` in the project's config before you turn this on.
ingress:
  enabled: false
  className: ""
  host: ""
  tlsSecretName: ""
  annotations: {}

metrics:
  # Serves /metrics, and annotates the pods for Prometheus.
  enabled: false

# The config's http.mount_prefix, if it has one.
pathPrefix: ""

serviceAccountName: ""
podAnnotations: {}
nodeSelector: {}
tolerations: []
affinity: {}

podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
