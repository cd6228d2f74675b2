# A Prometheus rule file. Two replicas may report the same gauge, so gauges are
# taken by max; each counts only what it did itself, so counters are summed.
groups:
  - name: stowage
    rules:
      - alert: StowageComponentDown
        expr: max by (job) (up{job=~"stowage-(scheduler|controller|autoscaler|operator)-metrics"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No pod of {{ $labels.job }} can be scraped.
          description: Run `stowage doctor`, and read the pods' logs. If they are well, see the target's error in Prometheus.

      - alert: StowageSchedulerHasNoLeader
        # Every replica reports the first, and only one that schedules the second.
        expr: count(stowage_scheduler_binds_in_doubt) unless count(stowage_scheduler_waiting_pods)
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Stowage's scheduler runs, but no replica places pods.
          description: See who holds the Lease stowage-scheduler in kube-system, and look for "Not scheduling yet" in that pod's log.

      - alert: StowagePodsWaiting
        # Gates and quotas hold pods back on purpose.
        expr: max by (reason) (stowage_scheduler_waiting_pods{reason!~"Gated|OverQuota|RoomBeyondQuota"}) > 0
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: Pods have been waiting for 30 minutes with the reason {{ $labels.reason }}.
          description: Find them with `kubectl get pods -A --field-selector spec.nodeName=`. `stowage why POD` says what each lacks.

      - alert: StowageGPUStranded
        expr: |
          sum by (model) (max by (model, cause) (stowage_gpu_stranded_cards))
            / max by (model) (stowage_gpu_cards{healthy="true"}) > 0.25
          and on () max(stowage_scheduler_waiting_pods{reason=~"CardCompute|CardMemory|ContainersTogether|PoolTaken|NotAligned|CPU|Memory"}) > 0
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: "{{ $value | humanizePercentage }} of the {{ $labels.model }} cards is stranded while pods wait for room."
          description: See the cause of each card in `stowage top -o json`. Choose shares that add up to a card, or ask for less CPU and memory beside them.

      - alert: StowageRolloutStalled
        expr: max by (namespace, rollout) (stowage_rollout_stalled) == 1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The Rollout {{ $labels.namespace }}/{{ $labels.rollout }} is stalled.
          description: "`stowage rollout status -n {{ $labels.namespace }} {{ $labels.rollout }}` gives the cause and the way out."

      - alert: StowageCloudErrors
        # A group that has changed is read again, and nothing is lost.
        expr: sum by (kind) (increase(stowage_autoscaler_cloud_errors_total{kind!="GroupChanged"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The autoscaler's calls to the cloud keep failing with {{ $labels.kind }}.
          description: The autoscaler's log has the cloud's answer. Check the cloud's health, its quotas and the credentials.

      - alert: StowageScalingFailed
        # A new leader's first scrape may already have the failure, and so no increase.
        expr: >-
          sum by (group, action) (increase(stowage_autoscaler_decisions_total{action=~".+Failed"}[30m])) > 0
          or max by (group, action) (stowage_autoscaler_decisions_total{action=~".+Failed"} > 0
          unless last_over_time(stowage_autoscaler_decisions_total[15m] offset 30m))
        labels: {severity: warning}
        annotations:
          summary: The node group {{ $labels.group }} has had a {{ $labels.action }}.
          description: "`kubectl describe nodegroup {{ $labels.group }}` gives the cause among its decisions."

      - alert: StowageAgentRefusesContainers
        # The kubelet tries a refused container again at least every five minutes.
        expr: sum by (instance, reason) (increase(stowage_agent_refusals_total[10m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The agent at {{ $labels.instance }} keeps refusing containers as {{ $labels.reason }}.
          description: Find the pods of its node that do not start. Their status gives the cause and the way out.
