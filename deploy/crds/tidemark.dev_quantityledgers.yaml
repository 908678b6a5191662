---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: quantityledgers.tidemark.dev
spec:
  group: tidemark.dev
  names:
    categories:
    - tidemark
    kind: QuantityLedger
    listKind: QuantityLedgerList
    plural: quantityledgers
    singular: quantityledger
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.quota
      name: Quota
      type: string
    - jsonPath: .spec.workspace
      name: Workspace
      priority: 1
      type: string
    - jsonPath: .spec.group
      name: Group
      priority: 1
      type: string
    - jsonPath: .status.phase
      name: Phase
      type: string
    - jsonPath: .status.limit
      name: Limit
      type: string
    - jsonPath: .status.used
      name: Used
      type: string
    - jsonPath: .status.reserved
      name: Reserved
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          QuantityLedger is where the replicas of the daemon agree on how much of one quota is
          taken. Only the daemon writes it, and only by compare-and-swap.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: LedgerSpec says whose ledger this is. The owner reference
              holds the quota's kind and UID.
            properties:
              format:
                description: Format is the version of the protocol. A daemon leaves
                  alone a ledger whose format it does not know.
                format: int32
                type: integer
              group:
                description: Group is the group that this ledger covers, if the quota
                  has groups.
                type: string
              quota:
                description: Quota is the name of the quota.
                type: string
              workspace:
                description: Workspace is the name of the kcp logical cluster that
                  this ledger covers.
                type: string
            required:
            - format
            - quota
            type: object
          status:
            description: LedgerStatus is the state of the protocol.
            properties:
              basis:
                description: Basis is a digest of the quota's sources and selectors.
                  Amounts priced on another basis do not compare.
                type: string
              changed:
                description: |-
                  Changed is true from when the limit is lowered, or the ledger is new or counts something else, until
                  the brakes of the rules that reclaim have counted the effect. It tells a new leader a change from growth.
                type: boolean
              countedAt:
                additionalProperties:
                  type: string
                description: CountedAt has the resourceVersion of each source, and
                  of namespaces, that used was counted at.
                type: object
              forecast:
                description: Forecast says how much of the usage TTL rules will free,
                  and when.
                properties:
                  reclaimable:
                    anyOf:
                    - type: integer
                    - type: string
                    description: |-
                      Reclaimable is the usage that rules with reclaim may delete now, before its deadline, if the quota
                      needs room. It is absent if no such rule covers what the quota counts.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  steps:
                    description: Steps are a few moments in order of time. The last
                      one frees the total.
                    items:
                      description: ForecastStep is a moment in a Forecast.
                      properties:
                        at:
                          format: date-time
                          type: string
                        freed:
                          anyOf:
                          - type: integer
                          - type: string
                          description: Freed is the usage that will have expired by
                            then, earlier steps included.
                          pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                          x-kubernetes-int-or-string: true
                      required:
                      - at
                      - freed
                      type: object
                    type: array
                  total:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Total is the usage of all objects that have a deadline.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                required:
                - steps
                - total
                type: object
              generation:
                description: Generation is the generation of the quota that limit
                  and basis come from.
                format: int64
                type: integer
              grants:
                description: Grants is room that replicas may admit from without writing
                  first.
                items:
                  description: Grant holds room for one replica.
                  properties:
                    amount:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    holder:
                      description: Holder names the replica, and differs each time
                        that it starts.
                      type: string
                    recalled:
                      description: Recalled asks the holder to give the grant back,
                        because a request needs the room.
                      type: boolean
                    renewal:
                      description: Renewal rises each time that the holder extends
                        the grant.
                      format: int64
                      type: integer
                  required:
                  - amount
                  - holder
                  - renewal
                  type: object
                type: array
              limit:
                anyOf:
                - type: integer
                - type: string
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              limitUntil:
                description: LimitUntil is when the override ends that the limit comes
                  from.
                format: date-time
                type: string
              phase:
                description: LedgerPhase says whether a ledger admits growth, or why
                  not.
                type: string
              refusal:
                description: Refusal tells the leader of the latest request that did
                  not fit, whichever replica reviewed it.
                properties:
                  amount:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Amount is the size of the change, and is positive.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  at:
                    format: date-time
                    type: string
                  id:
                    description: ID is the UID of the admission review.
                    type: string
                  name:
                    type: string
                  namespace:
                    type: string
                  resourceVersion:
                    description: ResourceVersion is the version that an update replaces.
                      A create or delete has none.
                    type: string
                  source:
                    description: 'Source is the object''s kind, followed by its group
                      if it has one: Deployment.apps.'
                    type: string
                  uid:
                    description: |-
                      UID is a type that holds unique ID values, including UUIDs.  Because we
                      don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                      intent and helps make sure that UIDs and names do not get conflated.
                    type: string
                required:
                - amount
                - at
                - id
                - name
                - namespace
                - source
                - uid
                type: object
              releases:
                description: |-
                  Releases announces deletes and shrinking updates. They free nothing, but a request
                  that needs their room waits for them.
                items:
                  description: Change is an admitted request that changes the usage
                    of one object.
                  properties:
                    amount:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Amount is the size of the change, and is positive.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    id:
                      description: ID is the UID of the admission review.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    resourceVersion:
                      description: ResourceVersion is the version that an update replaces.
                        A create or delete has none.
                      type: string
                    source:
                      description: 'Source is the object''s kind, followed by its
                        group if it has one: Deployment.apps.'
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                  required:
                  - amount
                  - id
                  - name
                  - namespace
                  - source
                  - uid
                  type: object
                type: array
              reservations:
                description: Reservations is growth that was admitted and has not
                  been seen.
                items:
                  description: Reservation holds room for a Change that grows usage.
                  properties:
                    amount:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Amount is the size of the change, and is positive.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    examined:
                      description: Examined means that the leader has looked for the
                        change and not found it, so it is not worth waiting for.
                      type: boolean
                    id:
                      description: ID is the UID of the admission review.
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    namespaceVersion:
                      description: NamespaceVersion is the resourceVersion at which
                        the namespace was found to be in scope.
                      type: string
                    offset:
                      anyOf:
                      - type: integer
                      - type: string
                      description: |-
                        Offset is the part of the amount that is not held, because used already includes an
                        object of the same name, which must go before this one can be created.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    resourceVersion:
                      description: ResourceVersion is the version that an update replaces.
                        A create or delete has none.
                      type: string
                    source:
                      description: 'Source is the object''s kind, followed by its
                        group if it has one: Deployment.apps.'
                      type: string
                    uid:
                      description: |-
                        UID is a type that holds unique ID values, including UUIDs.  Because we
                        don't ONLY use UUIDs, this is an alias to string.  Being a type captures
                        intent and helps make sure that UIDs and names do not get conflated.
                      type: string
                  required:
                  - amount
                  - id
                  - name
                  - namespace
                  - source
                  - uid
                  type: object
                type: array
              reserved:
                anyOf:
                - type: integer
                - type: string
                description: Reserved is the room that reservations and grants hold.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              used:
                anyOf:
                - type: integer
                - type: string
                description: Used is the usage of the objects that the leader has
                  seen.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
            required:
            - basis
            - generation
            - limit
            - phase
            - reserved
            - used
            type: object
        required:
        - spec
        - status
        type: object
    served: true
    storage: true
    subresources: {}
