# deploy/incidents.yaml, which a chart cannot reach.
apiVersion: kslate.dev/v1alpha1
kind: SharedContext
metadata:
  name: incidents
  namespace: kagent
spec:
  fields:
    status: { type: string, mode: versioned, enum: [open, mitigating, resolved] }
    affected_service: { type: string, mode: soft }
    symptoms: { type: append }
    hypotheses: { type: append }
    planned_action: { type: string, mode: versioned, evidence: required }
    remediation: { type: task, lease: 300s }
    actions_taken: { type: append }
    customer_updates: { type: append }
  # Triage and human responders are both detector and remediator, so that they can close a record.
  roles:
    detector:
      identities: ["sa:kagent/detector", "apikey:detector", "fleetlog:triage", "apikey:responder*"]
      read: ["*"]
      write: [status, affected_service, symptoms]
    diagnoser:
      identities: ["sa:kagent/diagnoser", "apikey:diagnoser", "fleetlog:agent"]
      read: ["*"]
      write: [hypotheses, planned_action]
    remediator:
      identities:
        ["sa:kagent/remediator", "apikey:remediator", "fleetlog:triage", "apikey:responder*"]
      read: ["*"]
      write: [status, actions_taken]
      claim: [remediation]
    communicator:
      identities: ["sa:kagent/communicator", "apikey:communicator"]
      read: ["*"]
      write: [customer_updates]
    operator:
      identities: ["sa:kagent/kslate-cli", "user:*", "apikey:operator"]
      read: ["*"]
      write: []
  ttl: { after: 168h, onExpire: archive }
  checkpoint:
    required: [remediator]
    sections: [goal, decisions, progress, open_questions]
