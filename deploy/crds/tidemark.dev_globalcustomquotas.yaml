---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: globalcustomquotas.tidemark.dev
spec:
  group: tidemark.dev
  names:
    categories:
    - tidemark
    kind: GlobalCustomQuota
    listKind: GlobalCustomQuotaList
    plural: globalcustomquotas
    shortNames:
    - gcq
    singular: globalcustomquota
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.limit
      name: Limit
      type: string
    - jsonPath: .status.usage.used
      name: Used
      type: string
    - jsonPath: .status.usage.reserved
      name: Reserved
      type: string
    - jsonPath: .status.usage.available
      name: Available
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.confirmedAt
      name: Confirmed
      type: date
    - jsonPath: .spec.enforcement
      name: Enforcement
      priority: 1
      type: string
    - jsonPath: .status.forecast.total
      name: Expiring
      priority: 1
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      priority: 1
      type: string
    - jsonPath: .status.group
      name: Group
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: GlobalCustomQuota caps a sum or a count over the objects of many
          namespaces.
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
            description: GlobalQuotaSpec is a QuotaSpec that spans namespaces.
            properties:
              enforcement:
                default: Deny
                description: Enforcement is what happens to a request that would exceed
                  the limit.
                enum:
                - Deny
                - Warn
                - Audit
                type: string
              limit:
                anyOf:
                - type: integer
                - type: string
                description: Limit is the most that may be in use. It may be 0, or
                  below today's usage.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
                x-kubernetes-validations:
                - message: must not be negative
                  rule: 'type(self) == int ? self >= 0 : !self.startsWith(''-'')'
                - message: is out of range
                  rule: type(self) == int || (size(self) <= 64 && !self.matches('[eE][-+]?[0-9]*([.]|[0-9]{3})'))
              namespaceSelectors:
                description: NamespaceSelectors picks the namespaces whose labels
                  match any of them. None means all.
                items:
                  description: |-
                    A label selector is a label query over a set of resources. The result of matchLabels and
                    matchExpressions are ANDed. An empty label selector matches all objects. A null
                    label selector matches no objects.
                  properties:
                    matchExpressions:
                      description: matchExpressions is a list of label selector requirements.
                        The requirements are ANDed.
                      items:
                        description: |-
                          A label selector requirement is a selector that contains values, a key, and an operator that
                          relates the key and values.
                        properties:
                          key:
                            description: key is the label key that the selector applies
                              to.
                            type: string
                          operator:
                            description: |-
                              operator represents a key's relationship to a set of values.
                              Valid operators are In, NotIn, Exists and DoesNotExist.
                            type: string
                          values:
                            description: |-
                              values is an array of string values. If the operator is In or NotIn,
                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                              the values array must be empty. This array is replaced during a strategic
                              merge patch.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: |-
                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                      type: object
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 32
                type: array
              options:
                description: Options holds settings that do not change what is admitted.
                properties:
                  emitMetricPerClaimUsage:
                    description: EmitMetricPerClaimUsage exports a series for each
                      of the 1,000 largest claims.
                    type: boolean
                type: object
              overrides:
                description: Overrides replace the limit for a group, or for a time.
                  Of those that have not ended, the one that ends first applies.
                items:
                  description: Override is another limit.
                  properties:
                    group:
                      description: Group is a value of the label in per. It is required
                        with per, and refused without.
                      maxLength: 63
                      type: string
                    limit:
                      anyOf:
                      - type: integer
                      - type: string
                      description: Limit takes the place of the quota's. A negative
                        one makes the quota invalid.
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    until:
                      description: Until is when the override ends by itself. Without
                        it, it never does.
                      format: date-time
                      type: string
                  required:
                  - limit
                  type: object
                maxItems: 1000
                type: array
              per:
                description: Per divides the namespaces into groups, each of which
                  gets the whole limit.
                properties:
                  namespaceLabel:
                    description: |-
                      NamespaceLabel is the label whose value is a namespace's group. A namespace without one is
                      not covered. With kubernetes.io/metadata.name, each namespace is a group.
                    maxLength: 317
                    minLength: 1
                    type: string
                required:
                - namespaceLabel
                type: object
              scopeSelectors:
                description: ScopeSelectors narrows the quota to objects whose labels
                  match any of them.
                items:
                  description: |-
                    A label selector is a label query over a set of resources. The result of matchLabels and
                    matchExpressions are ANDed. An empty label selector matches all objects. A null
                    label selector matches no objects.
                  properties:
                    matchExpressions:
                      description: matchExpressions is a list of label selector requirements.
                        The requirements are ANDed.
                      items:
                        description: |-
                          A label selector requirement is a selector that contains values, a key, and an operator that
                          relates the key and values.
                        properties:
                          key:
                            description: key is the label key that the selector applies
                              to.
                            type: string
                          operator:
                            description: |-
                              operator represents a key's relationship to a set of values.
                              Valid operators are In, NotIn, Exists and DoesNotExist.
                            type: string
                          values:
                            description: |-
                              values is an array of string values. If the operator is In or NotIn,
                              the values array must be non-empty. If the operator is Exists or DoesNotExist,
                              the values array must be empty. This array is replaced during a strategic
                              merge patch.
                            items:
                              type: string
                            type: array
                            x-kubernetes-list-type: atomic
                        required:
                        - key
                        - operator
                        type: object
                      type: array
                      x-kubernetes-list-type: atomic
                    matchLabels:
                      additionalProperties:
                        type: string
                      description: |-
                        matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                        map is equivalent to an element of matchExpressions, whose key field is "key", the
                        operator is "In", and the values array contains only "value". The requirements are ANDed.
                      type: object
                  type: object
                  x-kubernetes-map-type: atomic
                maxItems: 32
                type: array
              sources:
                description: Sources are the terms of an object's usage. Their total
                  is never below 0.
                items:
                  description: Source is one term of the usage of objects of one kind.
                  properties:
                    apiVersion:
                      default: v1
                      description: APIVersion is the group and version in which objects
                        are read.
                      maxLength: 317
                      type: string
                    cel:
                      description: CEL is an expression over `object` that gives a
                        number, a quantity, or a list of them to sum.
                      maxLength: 4096
                      type: string
                    kind:
                      description: Kind is a namespaced kind other than Lease and
                        Event.
                      maxLength: 63
                      minLength: 1
                      type: string
                    op:
                      default: add
                      description: Op is how a source enters an object's usage.
                      enum:
                      - add
                      - sub
                      - count
                      - size
                      type: string
                    path:
                      description: Path is a JSONPath. Its matches are summed; none
                        is 0.
                      maxLength: 1024
                      type: string
                    resource:
                      description: |-
                        Resource is one of ResourceQuota's names, and is charged as ResourceQuota charges it. For a Pod: pods,
                        requests.X or limits.X. For a PersistentVolumeClaim: requests.storage or persistentvolumeclaims, alone
                        or after CLASS.storageclass.storage.k8s.io/.
                      maxLength: 512
                      minLength: 1
                      type: string
                    selectors:
                      description: Selectors narrows this source to objects that match
                        any of them.
                      items:
                        description: Selector matches an object that meets all of
                          its parts.
                        properties:
                          celExpressions:
                            description: CELExpressions are conditions over `object`.
                            items:
                              maxLength: 4096
                              type: string
                            maxItems: 32
                            type: array
                          fieldSelectors:
                            description: |-
                              FieldSelectors are PATH=VALUE, PATH!=VALUE, or a bare PATH, which is false when the
                              field is missing, empty, false or 0.
                            items:
                              maxLength: 1024
                              type: string
                            maxItems: 32
                            type: array
                          matchExpressions:
                            description: matchExpressions is a list of label selector
                              requirements. The requirements are ANDed.
                            items:
                              description: |-
                                A label selector requirement is a selector that contains values, a key, and an operator that
                                relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector
                                    applies to.
                                  type: string
                                operator:
                                  description: |-
                                    operator represents a key's relationship to a set of values.
                                    Valid operators are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: |-
                                    values is an array of string values. If the operator is In or NotIn,
                                    the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                    the values array must be empty. This array is replaced during a strategic
                                    merge patch.
                                  items:
                                    type: string
                                  type: array
                                  x-kubernetes-list-type: atomic
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                            x-kubernetes-list-type: atomic
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: |-
                              matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                              map is equivalent to an element of matchExpressions, whose key field is "key", the
                              operator is "In", and the values array contains only "value". The requirements are ANDed.
                            type: object
                        type: object
                        x-kubernetes-map-type: atomic
                      maxItems: 32
                      type: array
                  required:
                  - kind
                  type: object
                  x-kubernetes-validations:
                  - message: add and sub need either path or cel, or a resource
                    rule: self.op in ['count', 'size'] || has(self.resource) || (has(self.path)
                      && size(self.path) > 0) != (has(self.cel) && size(self.cel)
                      > 0)
                  - message: resource goes with neither path, cel nor count
                    rule: '!has(self.resource) || !(self.op == ''count'' || (has(self.path)
                      && size(self.path) > 0) || (has(self.cel) && size(self.cel)
                      > 0))'
                  - message: count takes neither path nor cel
                    rule: self.op != 'count' || !((has(self.path) && size(self.path)
                      > 0) || (has(self.cel) && size(self.cel) > 0))
                  - message: size takes no path, cel or resource
                    rule: self.op != 'size' || !(has(self.resource) || (has(self.path)
                      && size(self.path) > 0) || (has(self.cel) && size(self.cel)
                      > 0))
                maxItems: 32
                minItems: 1
                type: array
              workspaces:
                description: |-
                  Workspaces holds globs of kcp workspace paths. Each matching workspace gets the whole
                  limit to itself. It is required on kcp, and refused elsewhere.
                items:
                  type: string
                maxItems: 32
                minItems: 1
                type: array
            required:
            - limit
            - sources
            type: object
          status:
            description: QuotaStatus reports on a quota. Its size does not grow with
              the number of objects.
            properties:
              claims:
                description: Claims lists the few objects that use the most.
                items:
                  description: Claim is the usage of one object.
                  properties:
                    apiVersion:
                      type: string
                    kind:
                      type: string
                    name:
                      type: string
                    namespace:
                      type: string
                    usage:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                  required:
                  - apiVersion
                  - kind
                  - name
                  - namespace
                  - usage
                  type: object
                type: array
              conditions:
                description: Conditions are Ready and Exceeded.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              confirmedAt:
                description: |-
                  ConfirmedAt is when a leader last wrote this status, which it does at least every 15 minutes.
                  If it is older, nothing keeps the status true, whatever its conditions say.
                format: date-time
                type: string
              firstLedger:
                description: |-
                  FirstLedger is the UID of the first ledger made for this quota. It tells a new
                  quota, which can start at once, from one whose ledger was lost.
                type: string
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
              group:
                description: Group is the group that usage describes.
                type: string
              groups:
                description: Groups lists the ten groups or workspaces that use most
                  of their limits.
                items:
                  description: GroupUsage is the usage of one group, of one kcp workspace,
                    or of one group in one.
                  properties:
                    limit:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    name:
                      type: string
                    reserved:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    used:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    workspace:
                      type: string
                  required:
                  - limit
                  - reserved
                  - used
                  type: object
                type: array
              limit:
                anyOf:
                - type: integer
                - type: string
                description: Limit is the limit that usage is measured against, if
                  an override has replaced that of the spec.
                pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                x-kubernetes-int-or-string: true
              namespaces:
                description: Namespaces lists the ten namespaces of a global quota
                  that use the most.
                items:
                  description: NamespaceUsage is the usage of one namespace.
                  properties:
                    group:
                      type: string
                    name:
                      type: string
                    used:
                      anyOf:
                      - type: integer
                      - type: string
                      pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                      x-kubernetes-int-or-string: true
                    workspace:
                      type: string
                  required:
                  - name
                  - used
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              usage:
                description: |-
                  Usage is absent while the count is unknown. For a quota with groups or workspaces, it
                  describes the fullest one, as do claims and forecast.
                properties:
                  allocated:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Allocated is used plus reserved.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  available:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Available is the limit less allocated, and never
                      below 0.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  reserved:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Reserved is room held for requests whose objects
                      have not been seen yet.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                  used:
                    anyOf:
                    - type: integer
                    - type: string
                    description: Used is the usage of stored objects.
                    pattern: ^(\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))(([KMGTPE]i)|[numkMGTPE]|([eE](\+|-)?(([0-9]+(\.[0-9]*)?)|(\.[0-9]+))))?$
                    x-kubernetes-int-or-string: true
                required:
                - allocated
                - available
                - reserved
                - used
                type: object
              workspace:
                description: Workspace is the path of the workspace that usage describes.
                type: string
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
