# What fleetlog crd prints.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: sharedcontexts.kslate.dev
spec:
  group: kslate.dev
  scope: Namespaced
  names:
    kind: SharedContext
    plural: sharedcontexts
    singular: sharedcontext
  versions:
    - name: v1alpha1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - name: Accepted
          type: string
          jsonPath: .status.conditions[0].status
        - name: Message
          type: string
          jsonPath: .status.conditions[0].message
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              properties:
                description:
                  type: string
                fields:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      type:
                        type: string
                      mode:
                        type: string
                      enum:
                        type: array
                        items:
                          x-kubernetes-preserve-unknown-fields: true
                      evidence:
                        type: string
                      description:
                        type: string
                      items:
                        type: string
                      lease:
                        type: string
                    x-kubernetes-preserve-unknown-fields: true
                roles:
                  type: object
                  additionalProperties:
                    type: object
                    properties:
                      identities:
                        type: array
                        items:
                          type: string
                      read:
                        type: array
                        items:
                          type: string
                      write:
                        type: array
                        items:
                          type: string
                      claim:
                        type: array
                        items:
                          type: string
                    x-kubernetes-preserve-unknown-fields: true
                ttl:
                  type: object
                  properties:
                    after:
                      type: string
                    onExpire:
                      type: string
                  x-kubernetes-preserve-unknown-fields: true
                checkpoint:
                  type: object
                  properties:
                    required:
                      type: array
                      items:
                        type: string
                    sections:
                      type: array
                      items:
                        type: string
                    closesWhen:
                      type: object
                      properties:
                        field:
                          type: string
                        in:
                          type: array
                          items:
                            x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-preserve-unknown-fields: true
                  x-kubernetes-preserve-unknown-fields: true
              x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
