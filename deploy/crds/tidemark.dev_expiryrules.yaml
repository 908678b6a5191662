---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: expiryrules.tidemark.dev
spec:
  group: tidemark.dev
  names:
    categories:
    - tidemark
    kind: ExpiryRule
    listKind: ExpiryRuleList
    plural: expiryrules
    shortNames:
    - er
    singular: expiryrule
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.kind
      name: Kind
      type: string
    - jsonPath: .spec.after
      name: After
      type: string
    - jsonPath: .status.tracked
      name: Tracked
      type: integer
    - jsonPath: .status.overdue
      name: Overdue
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Halted")].status
      name: Halted
      type: string
    - jsonPath: .spec.selector
      name: Selector
      priority: 1
      type: string
    - jsonPath: .status.next[0].time
      name: Next
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          ExpiryRule sets the TTL of some objects of its own namespace. It applies only to objects that one of
          the administrator's rules has matched and delegates, and within that rule's bounds.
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
            description: ExpiryRuleSpec says which objects expire, and when.
            properties:
              after:
                description: After is the TTL, such as 90m, 1d12h or forever. It counts
                  from when the administrator's rule starts the clock.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: write a duration such as 90m, 1d12h or forever
                  rule: self.matches('^(?i) *(forever|0|([0-9.]+ *[a-zµμ]+ *)+) *$')
              dryRun:
                description: DryRun shows in the status what the rule would delete,
                  and keeps those objects up to the administrator's maxAfter.
                type: boolean
              keepLast:
                description: KeepLast spares the newest objects of each group from
                  `after`, up to the administrator's maxAfter.
                properties:
                  count:
                    format: int32
                    minimum: 1
                    type: integer
                  groupBy:
                    description: 'GroupBy is "owner", which is the default, or {label:
                      KEY}.'
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - count
                type: object
              kind:
                description: Kind is written as Job, or with its group as Job.batch.
                  It cannot be changed.
                maxLength: 317
                pattern: ^[A-Za-z][A-Za-z0-9-]*(\.[a-z0-9][a-z0-9.-]*)?$
                type: string
                x-kubernetes-validations:
                - message: kind cannot be changed; create another ExpiryRule
                  rule: self == oldSelf
              maxNewlyOverdue:
                description: |-
                  MaxNewlyOverdue is the most objects that creating, editing or deleting this rule may make overdue
                  at once. More halt the rule. Without it the limits are 100 objects, 10 if that is more than half of
                  the rule's, and 3 that hold data; and a rule for data waits for the approval of its first deletion.
                format: int32
                minimum: 0
                type: integer
              notifyBefore:
                description: NotifyBefore is how long before a deletion its warning
                  comes. The default is the administrator's.
                maxLength: 64
                type: string
                x-kubernetes-validations:
                - message: write a duration such as 30m or 1d
                  rule: self.matches('^(?i) *(0|([0-9.]+ *[a-zµμ]+ *)+) *$')
              outcome:
                description: Outcome narrows the rule to the objects that ended this
                  way.
                enum:
                - succeeded
                - failed
                - any
                type: string
              priority:
                description: 'Priority settles which rule decides when several match:
                  the highest, and among equals the latest deadline.'
                format: int32
                type: integer
              selector:
                description: Selector is a label selector in kubectl's syntax, such
                  as "app=ci,tier in (a,b)". Empty selects every object.
                maxLength: 1024
                type: string
            required:
            - after
            - kind
            type: object
          status:
            description: ExpiryRuleStatus reports on an ExpiryRule. Its size does
              not grow with the number of objects.
            properties:
              conditions:
                description: Conditions are Ready and Halted.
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
              next:
                description: Next lists the ten objects that go first.
                items:
                  description: Deletion names an object, and when it goes or went.
                  properties:
                    name:
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - name
                  - time
                  type: object
                type: array
              observedGeneration:
                description: ObservedGeneration is the generation of the spec that
                  this status describes.
                format: int64
                type: integer
              overdue:
                description: Overdue counts those of them whose deadline has passed.
                format: int32
                type: integer
              recent:
                description: Recent lists the ten objects that went last, the latest
                  first.
                items:
                  description: Deletion names an object, and when it goes or went.
                  properties:
                    name:
                      type: string
                    time:
                      format: date-time
                      type: string
                  required:
                  - name
                  - time
                  type: object
                type: array
              tracked:
                description: Tracked counts the objects that have their deadline from
                  this rule.
                format: int32
                type: integer
            type: object
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
