apiVersion: v2
name: fleetlog
description: The event-sourced backend for fleets of AI agents that operate Kubernetes
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
