# Built from deploy/Dockerfile.
image: localhost/sandlot-server:0.1.0
imagePullSecrets: []

# The name of a Secret whose keys become variables: SANDLOT_API_KEY, SANDLOT_ROOT_KEY,
# SANDLOT_DATABASE, AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and, if you like, SANDLOT_VAULT_KEY.
existingSecret: ""

# s3://BUCKET or s3://BUCKET/PREFIX
blobs: ""

# native: in the replicas' own pods, which then need SYS_ADMIN. kubernetes: a pod for each.
runsBackend: native

# Any other settings, as in {s3.endpoint: "https://...", kubernetes.image: "..."}.
settings: {}

sandboxes:
  # For the sandboxes' pods and claims, and nothing else. By default RELEASE-sandboxes.
  namespace: ""
  createNamespace: true

replicas: 2
autoscaling:
  enabled: true # From `replicas` upwards.
  maxReplicas: 20
  cpuPercent: 70
  # A replica that leaves stops the workspaces that it holds.
  scaleDownSeconds: 1800

resources:
  requests: {cpu: "1", memory: 4Gi}
  limits: {memory: 4Gi}

serviceType: ClusterIP
nodeSelector: {}
tolerations: []
extraVolumes: []
extraVolumeMounts: []
