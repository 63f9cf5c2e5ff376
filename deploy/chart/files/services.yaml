# Each service's metrics listener, and the roles of files/roles.yaml that it is bound to. One with
# no role gets no token for the API server.
records: { roles: [identities, classes] }
github: {}
watcher:
  roles: [identities, classes, watcher]
  fleet: true
  metrics: { port: 9095, name: event-metrics, monitor: gateway }
gateway:
  roles: [identities, classes]
  metrics: { port: 9096, name: a2a-metrics, monitor: a2a-gateway }
broker:
  roles: [identities, broker]
  fleet: true
  metrics: { port: 8766, name: cred-metrics, monitor: credential-proxy }
minter: { roles: [identities] }
gitops: { roles: [identities] }
audit: { roles: [identities, audit], fleet: true }
agent:
  metrics: { port: 9097, name: chat-metrics, monitor: gateway-chat }
usage: { roles: [identities] }
projector: { database: true }
forensics: { roles: [identities], database: true }
