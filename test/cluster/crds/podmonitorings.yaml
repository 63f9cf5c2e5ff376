# A stand-in for Google's, with the fields that the chart uses.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: { name: podmonitorings.monitoring.googleapis.com }
spec:
  group: monitoring.googleapis.com
  scope: Namespaced
  names: { kind: PodMonitoring, plural: podmonitorings }
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [selector, endpoints]
              properties:
                selector: { type: object, x-kubernetes-preserve-unknown-fields: true }
                endpoints:
                  type: array
                  items:
                    type: object
                    required: [port]
                    properties:
                      port: { x-kubernetes-int-or-string: true }
                      path: { type: string }
                      interval: { type: string }
