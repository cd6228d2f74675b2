# The names that OpenShift's installer wrote into its default Policy.
apiVersion: v1
kind: Policy
predicates:
- name: GeneralPredicates
- name: CheckNodeDiskPressure
- name: CheckNodeMemoryPressure
- name: CheckVolumeBinding
- name: MatchInterPodAffinity
- name: MaxAzureDiskVolumeCount
- name: MaxEBSVolumeCount
- name: MaxGCEPDVolumeCount
- name: NoDiskConflict
- name: NoVolumeZoneConflict
- name: PodToleratesNodeTaints
- name: Region
  argument:
    serviceAffinity: {labels: [region]}
priorities:
- {name: BalancedResourceAllocation, weight: 1}
- {name: InterPodAffinityPriority, weight: 1}
- {name: LeastRequestedPriority, weight: 1}
- {name: NodeAffinityPriority, weight: 1}
- {name: NodePreferAvoidPodsPriority, weight: 10000}
- {name: SelectorSpreadPriority, weight: 1}
- {name: TaintTolerationPriority, weight: 1}
- name: Zone
  weight: 2
  argument:
    serviceAntiAffinity: {label: zone}
