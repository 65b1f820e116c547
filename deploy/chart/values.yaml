# One release is one run. Jobs cannot be changed, so another experiment takes another release.

image:
  repository: fedsiege # build deploy/Dockerfile, and push it where the nodes can pull it
  tag: local
  pullPolicy: IfNotPresent
  pullSecrets: [] # names of Secrets

preset: quickstart
experiment: "" # a file's text, used instead of the preset: --set-file experiment=my.yaml
overrides: [] # KEY=VALUE, as on the command line
waitSeconds: 900 # how long the server and the clients wait for each other, image pulls included

server:
  gpus: 0 # nvidia.com/gpu; also tolerates the taint of that name
  resources: # the defaults fit a node with two cores; a timed run needs a core for each process
    requests: {cpu: 500m, memory: 2Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  spread: # evens out the release's pods; null turns it off
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
  env: []
  retries: 2 # after a failure; evictions are not counted

clients:
  pods: 4
  processes: 5 # in each pod, sharing its GPUs
  gpus: 0 # for each pod
  resources:
    requests: {cpu: 250m, memory: 1Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  spread:
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
  env: []
  retries: 2 # for each pod

# With a file or a name, the release runs this sweep instead of a server and clients. Each pod runs whole
# federations, so pods on several nodes need a ReadWriteMany volume.
sweep:
  file: "" # --set-file sweep.file=my-sweep.yaml
  name: "" # or one of the sweeps that fedsiege ships
  shards: 4
  parallelism: null # all shards at once
  jobs: 1 # cells at once in each pod
  exclusive: false # a node to each pod, which a sweep with a deadline or keep_fastest needs
  gpus: 0
  resources:
    requests: {cpu: "1", memory: 4Gi}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  spread:
    topologyKey: kubernetes.io/hostname
    whenUnsatisfiable: ScheduleAnyway
  env: []
  retries: 2

# Mounted at /work. The run is in runs/RELEASE. Uninstalling keeps the claim.
storage:
  existingClaim: ""
  className: null
  accessMode: ReadWriteOnce
  size: 10Gi

reader: false # an idle pod on that volume, for `kubectl cp`

data:
  volume: {} # any volume source, read-only at /data in the server and sweep pods

plugins:
  volume: {} # any volume source, read-only at /plugins in every pod
  files: [] # the files in it to load

token:
  existingSecret: "" # with the key `token`; otherwise the chart makes one

tls:
  enabled: true
  serverSecret: "" # tls.crt, tls.key and ca.crt for the name RELEASE-server; otherwise the chart makes them
  clientSecret: "" # tls.crt and tls.key from that authority; makes client certificates compulsory

serviceAccount:
  name: "" # an existing one; otherwise the chart makes one, with no rights
  annotations: {}

runtimeClassName: "" # for pods with GPUs, where the NVIDIA runtime is not the default
user: 10001 # user, group and volume group; null lets the cluster choose

networkPolicy:
  enabled: true
  metricsFrom: # who may scrape the server
    - namespaceSelector: {}

serviceMonitor:
  enabled: false # needs the Prometheus Operator
  interval: 5s
  labels: {}
