# Example alert rules. Every process reports the same gauges, so they are taken once for each job.
groups:
  - name: acktable
    rules:
      # A job that has reported in the last day and no longer does, or else none at all.
      - alert: AcktableNoProcess
        expr: >-
          (max by (job) (max_over_time(acktable_up[1d])) unless max by (job) (acktable_up))
          or absent_over_time(acktable_up[1d])
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "No process reports on the queues, so no other rule can fire"}

      - alert: AcktableDatabaseUnreadable
        expr: min by (job) (acktable_up) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "A process cannot read the queues' database"}

      - alert: AcktableDeadLetters
        expr: max by (job, queue) (acktable_queue_dead_letters) > 0
        labels: {severity: warning}
        annotations: {summary: "Queue {{ $labels.queue }} has {{ $value }} dead letters to replay or discard"}

      - alert: AcktableQueueFailing
        expr: max by (job, queue) (acktable_queue_failing) == 1
        for: 1m
        labels: {severity: critical}
        annotations: {summary: "Everything in queue {{ $labels.queue }} fails"}

      - alert: AcktableGroupsHeld
        expr: max by (job, queue) (acktable_queue_held_groups) > 0
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "Breakers hold {{ $value }} groups of queue {{ $labels.queue }}"}

      - alert: AcktableOldBacklog
        expr: >-
          max by (job, queue) (acktable_queue_oldest_due_seconds
          unless acktable_queue_paused + acktable_queue_held > 0) > 600
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "A message of queue {{ $labels.queue }} has been due for {{ $value | humanizeDuration }}"}

      - alert: AcktableNoConsumer
        expr: >-
          max by (job, queue) (acktable_queue_messages{state="due"}) > 0
          and max by (job, queue) (acktable_queue_nodes + acktable_queue_paused) == 0
        for: 2m
        labels: {severity: critical}
        annotations: {summary: "Messages wait in queue {{ $labels.queue }}, which no process runs"}

      - alert: AcktableUnrouted
        expr: max by (job, table_name) (acktable_unrouted_messages) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "No queue is bound to routing key {{ $labels.table_name }}"}

      - alert: AcktableUnpolledLane
        expr: max by (job) (acktable_problems{kind="unpolled_lane"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations: {summary: "Messages wait in a lane that no process with their handler polls"}

      - alert: AcktableScheduleLate
        expr: time() - max by (job, schedule) (acktable_schedule_next_timestamp_seconds) > 300
        labels: {severity: warning}
        annotations: {summary: "Schedule {{ $labels.schedule }} has missed its tick"}

      - alert: AcktableHandlersFail
        expr: >-
          sum by (job, queue) (rate(acktable_deliveries_total{result=~"failed|rejected|panicked"}[5m]))
          / sum by (job, queue) (rate(acktable_deliveries_total[5m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the runs of queue {{ $labels.queue }} fail"}

      - alert: AcktableRunsFail
        expr: >-
          sum by (job, workflow) (rate(acktable_runs_total{state="failed"}[30m]))
          / sum by (job, workflow) (rate(acktable_runs_total[30m])) > 0.25
        for: 10m
        labels: {severity: warning}
        annotations: {summary: "{{ $value | humanizePercentage }} of the runs of workflow {{ $labels.workflow }} fail"}
