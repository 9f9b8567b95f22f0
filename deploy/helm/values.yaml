# One release is one region. docs/kubernetes.md explains these values, and
# values.schema.json refuses any that is not here.

# Required. The region's name, which its data keeps for good.
region: ""

# Required. Your own build of the Dockerfile.
image:
  repository: ""
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

clusterDomain: cluster.local

consul:
  # Required. ONE agent, as HOST:PORT, never a Service that balances between several.
  # "$(HOST_IP):8500" is the agent on the pod's own node.
  address: ""
  tokenSecret: "" # with the key "token"
  caSecret: "" # with ca.crt; turns on HTTPS
  clientSecret: "" # with tls.crt and tls.key, for an agent that verifies clients
  serverName: "" # the name in the agent's certificate, if not the address

# Bookies that hold a ledger, copies of an entry, and copies on disk before a receipt.
quorum:
  ensemble: 3
  write: 3
  ack: 2

# Every Secret must exist already, in the release's namespace.
tls:
  secret: "" # with tls.crt, tls.key and ca.crt; brokers and gateways then have only TLS ports
  gatewaySecret: "" # with tls.crt and tls.key, if gateways have a certificate of their own
  trustSecret: "" # with ca.crt, in place of that of `secret`: the authorities of every region
  storageSecret: "" # with tls.crt, tls.key and ca.crt, for mutual TLS between brokers and bookies

auth:
  keySecret: "" # every entry is a key that verifies tokens; turns on authentication and authorisation
  keyType: public # or secret
  brokerTokenSecret: "" # with the key "token", for brokerRole
  gatewayTokenSecret: "" # with the key "token", for gatewayRole
  brokerRole: "" # the region's name by default
  gatewayRole: gateway
  superUserRoles: [admin]

# Tiered storage in an S3-compatible store. Thresholds go in broker.settings, or in policies.
offload:
  bucket: "" # turns it on
  endpoint: ""
  region: ""
  secret: "" # with AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY

metrics:
  annotations: true # prometheus.io/scrape and its like
  podMonitor: # needs the Prometheus Operator
    enabled: false
    interval: 30s
    labels: {}

# Lets only this release's brokers and bookies reach a bookie's storage port.
networkPolicy: true

broker:
  replicas: 2
  imageTag: "" # in place of image.tag, to upgrade one role before another
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}
  antiAffinity: preferred # required, preferred or none: one pod of the role to a node
  spreadZones: true
  nodeAffinity: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  # Keys of docs/settings.md.
  settings:
    lostBookieRecoveryDelay: 180 # a pod that moves must attach its volumes again
  secretSettings: {} # KEY: {secret: NAME, key: ENTRY}
  env: [] # as in a container, such as OTEL_EXPORTER_OTLP_ENDPOINT
  extraSecrets: [] # each is mounted at /etc/parallax/extra/NAME

bookie:
  replicas: 4 # one more than the ensemble, so that a lost one's copies are made again
  imageTag: ""
  # One claim for each disk. Kubernetes refuses a later change of this list.
  volumes:
    - name: data
      size: 100Gi
  # With OnDelete a change reaches a bookie when you delete its pod, which lets you wait
  # for MAY STOP. RollingUpdate does not know whether the other bookies have every copy.
  updateStrategy: OnDelete
  replaceLost: false # lets a bookie whose volumes are all empty give up its old data
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 2Gi}
  antiAffinity: required
  spreadZones: true
  nodeAffinity: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  settings: {}
  secretSettings: {}
  env: []
  extraSecrets: []

gateway:
  replicas: 2
  imageTag: ""
  # The name at which outside clients and other regions reach the gateways' Service.
  # Without it, the region can be reached only from inside the cluster.
  externalHost: ""
  # The same in the pods, in the Service and, with NodePort, on the nodes.
  port: 6640
  webPort: 8070
  drainSeconds: 15 # for which a stopping gateway serves on, while load balancers drop it
  service:
    type: ClusterIP # or LoadBalancer, or NodePort
    annotations: {}
    sourceRanges: [] # of a LoadBalancer
    allowUnauthenticated: false # a Service of another type is otherwise refused without auth.keySecret
  resources:
    requests: {cpu: 500m, memory: 256Mi}
    limits: {memory: 1Gi}
  antiAffinity: preferred
  spreadZones: true
  nodeAffinity: {}
  nodeSelector: {}
  tolerations: []
  priorityClassName: ""
  podAnnotations: {}
  podLabels: {}
  settings: {}
  secretSettings: {}
  env: []
  extraSecrets: []
