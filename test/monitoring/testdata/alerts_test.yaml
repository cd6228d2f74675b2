# For `promtool test rules`. Samples are a minute apart, and "a" and "b" are two replicas.
rule_files: [../../../charts/stowage/files/alerts.yaml]

tests:
  - name: a component is down when no replica answers
    interval: 1m
    input_series:
      - {series: 'up{job="stowage-controller-metrics",instance="a"}', values: 0x40}
      - {series: 'up{job="stowage-controller-metrics",instance="b"}', values: 1x19 0x20}
      - {series: 'up{job="stowage-scheduler-metrics",instance="a"}', values: 1x40}
      - {series: 'up{job="another",instance="a"}', values: 0x40}
    alert_rule_test:
      - {alertname: StowageComponentDown, eval_time: 25m}
      - alertname: StowageComponentDown
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: critical, job: stowage-controller-metrics}
            exp_annotations:
              summary: No pod of stowage-controller-metrics can be scraped.
              description: Run `stowage doctor`, and read the pods' logs. If they are well, see the target's error in Prometheus.
      # No scheduler's metrics at all are no sign of a missing leader.
      - {alertname: StowageSchedulerHasNoLeader, eval_time: 31m}

  - name: the lease changes hands, and is then lost
    interval: 1m
    input_series:
      - {series: 'stowage_scheduler_binds_in_doubt{instance="a"}', values: 0x50}
      - {series: 'stowage_scheduler_binds_in_doubt{instance="b"}', values: 0x50}
      - {series: 'stowage_scheduler_waiting_pods{instance="a",reason="Gated"}', values: 0x9 stale}
      - {series: 'stowage_scheduler_waiting_pods{instance="b",reason="Gated"}', values: _x12 0x17 stale}
    alert_rule_test:
      - {alertname: StowageSchedulerHasNoLeader, eval_time: 11m}
      - {alertname: StowageSchedulerHasNoLeader, eval_time: 29m}
      - alertname: StowageSchedulerHasNoLeader
        eval_time: 42m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations:
              summary: Stowage's scheduler runs, but no replica places pods.
              description: See who holds the Lease stowage-scheduler in kube-system, and look for "Not scheduling yet" in that pod's log.

  - name: pods wait through a change of leader, and some on purpose
    interval: 1m
    input_series:
      - {series: 'stowage_scheduler_waiting_pods{instance="a",reason="CardCompute"}', values: 2x19 stale}
      - {series: 'stowage_scheduler_waiting_pods{instance="b",reason="CardCompute"}', values: _x20 2x14 0x10}
      - {series: 'stowage_scheduler_waiting_pods{instance="b",reason="Gated"}', values: 1x45}
      - {series: 'stowage_scheduler_waiting_pods{instance="b",reason="OverQuota"}', values: 1x45}
      - {series: 'stowage_scheduler_waiting_pods{instance="b",reason="CPU"}', values: 0x45}
    alert_rule_test:
      - {alertname: StowagePodsWaiting, eval_time: 29m}
      - alertname: StowagePodsWaiting
        eval_time: 31m
        exp_alerts:
          - exp_labels: {severity: warning, reason: CardCompute}
            exp_annotations:
              summary: Pods have been waiting for 30 minutes with the reason CardCompute.
              description: Find them with `kubectl get pods -A --field-selector spec.nodeName=`. `stowage why POD` says what each lacks.
      - {alertname: StowagePodsWaiting, eval_time: 36m}

  - name: stranded GPU matters once pods wait for room
    interval: 1m
    input_series:
      - {series: 'stowage_gpu_cards{instance="a",model="T4",healthy="true"}', values: 10x140}
      - {series: 'stowage_gpu_cards{instance="b",model="T4",healthy="true"}', values: 10x140}
      - {series: 'stowage_gpu_cards{instance="a",model="T4",healthy="false"}', values: 20x140}
      - {series: 'stowage_gpu_cards{instance="a",model="A10",healthy="true"}', values: 10x140}
      - {series: 'stowage_gpu_stranded_cards{instance="a",model="T4",cause="SmallRemainder"}', values: 2x140}
      - {series: 'stowage_gpu_stranded_cards{instance="a",model="T4",cause="OutOfCPU"}', values: 1x140}
      - {series: 'stowage_gpu_stranded_cards{instance="a",model="A10",cause="OutOfCPU"}', values: 2x140}
      - {series: 'stowage_scheduler_waiting_pods{instance="a",reason="WrongModel"}', values: 1x140}
      - {series: 'stowage_scheduler_waiting_pods{instance="a",reason="CardCompute"}', values: 0x69 1x70}
    alert_rule_test:
      - {alertname: StowageGPUStranded, eval_time: 69m}
      - alertname: StowageGPUStranded
        eval_time: 131m
        exp_alerts:
          - exp_labels: {severity: warning, model: T4}
            exp_annotations:
              summary: 30% of the T4 cards is stranded while pods wait for room.
              description: See the cause of each card in `stowage top -o json`. Choose shares that add up to a card, or ask for less CPU and memory beside them.

  - name: a Rollout stays stalled though its reason changes
    interval: 1m
    input_series:
      - {series: 'stowage_rollout_stalled{instance="a",namespace="team",rollout="asr",reason="NoRoom"}', values: 1x9 stale}
      - {series: 'stowage_rollout_stalled{instance="b",namespace="team",rollout="asr",reason="PodRefused"}', values: _x10 1x10}
      - {series: 'stowage_rollout_stalled{instance="b",namespace="team",rollout="tts",reason="Complete"}', values: 0x20}
    alert_rule_test:
      - {alertname: StowageRolloutStalled, eval_time: 14m}
      - alertname: StowageRolloutStalled
        eval_time: 16m
        exp_alerts:
          - exp_labels: {severity: warning, namespace: team, rollout: asr}
            exp_annotations:
              summary: The Rollout team/asr is stalled.
              description: "`stowage rollout status -n team asr` gives the cause and the way out."

  - name: errors of the cloud that last, and one that does not
    interval: 1m
    input_series:
      - {series: 'stowage_autoscaler_cloud_errors_total{instance="a",kind="Unauthorized"}', values: 0+1x30}
      - {series: 'stowage_autoscaler_cloud_errors_total{instance="b",kind="Unauthorized"}', values: 0x30}
      - {series: 'stowage_autoscaler_cloud_errors_total{instance="a",kind="CloudUnavailable"}', values: 0 3x29}
      - {series: 'stowage_autoscaler_cloud_errors_total{instance="a",kind="GroupChanged"}', values: 0+1x30}
    alert_rule_test:
      - {alertname: StowageCloudErrors, eval_time: 10m}
      - alertname: StowageCloudErrors
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, kind: Unauthorized}
            exp_annotations:
              summary: The autoscaler's calls to the cloud keep failing with Unauthorized.
              description: The autoscaler's log has the cloud's answer. Check the cloud's health, its quotas and the credentials.

  - name: one failure to scale is told for half an hour
    interval: 1m
    input_series:
      - {series: 'stowage_autoscaler_decisions_total{instance="a",group="t4",action="ScaleUp"}', values: 0+1x50}
      - {series: 'stowage_autoscaler_decisions_total{instance="a",group="t4",action="ScaleUpFailed"}', values: 0x9 1x40}
    alert_rule_test:
      - {alertname: StowageScalingFailed, eval_time: 9m}
      - alertname: StowageScalingFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, group: t4, action: ScaleUpFailed}
            exp_annotations:
              summary: The node group t4 has had a ScaleUpFailed.
              description: "`kubectl describe nodegroup t4` gives the cause among its decisions."
      - {alertname: StowageScalingFailed, eval_time: 45m}

  - name: a failure in a new leader's first pass
    interval: 1m
    input_series:
      - {series: 'stowage_autoscaler_decisions_total{instance="b",group="t4",action="ScaleUpFailed"}', values: _x10 1x40}
    alert_rule_test:
      - alertname: StowageScalingFailed
        eval_time: 11m
        exp_alerts:
          - exp_labels: {severity: warning, group: t4, action: ScaleUpFailed}
            exp_annotations:
              summary: The node group t4 has had a ScaleUpFailed.
              description: "`kubectl describe nodegroup t4` gives the cause among its decisions."
      - {alertname: StowageScalingFailed, eval_time: 45m}

  - name: a container that is refused every five minutes, and one that is refused once
    interval: 1m
    input_series:
      - {series: 'stowage_agent_refusals_total{instance="a",reason="UnknownCard"}', values: 0 1x4 2x4 3x4 4x4 5x4}
      - {series: 'stowage_agent_refusals_total{instance="b",reason="UnknownCard"}', values: 0 1x24}
    alert_rule_test:
      - {alertname: StowageAgentRefusesContainers, eval_time: 9m}
      - alertname: StowageAgentRefusesContainers
        eval_time: 20m
        exp_alerts:
          - exp_labels: {severity: warning, instance: a, reason: UnknownCard}
            exp_annotations:
              summary: The agent at a keeps refusing containers as UnknownCard.
              description: Find the pods of its node that do not start. Their status gives the cause and the way out.
