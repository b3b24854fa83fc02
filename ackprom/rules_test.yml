# Run with: promtool test rules rules_test.yml
rule_files: [rules.yml]
tests:
  - name: one job loses its last process, and another only one of two
    interval: 1m
    input_series:
      - {series: 'acktable_up{job="shop",instance="a"}', values: 1x5 stale}
      - {series: 'acktable_up{job="bank",instance="a"}', values: 1x5 stale}
      - {series: 'acktable_up{job="bank",instance="b"}', values: 1x20}
    alert_rule_test:
      - {alertname: AcktableNoProcess, eval_time: 7m}
      - alertname: AcktableNoProcess
        eval_time: 10m
        exp_alerts:
          - exp_labels: {job: shop, severity: critical}
            exp_annotations: {summary: "No process reports on the queues, so no other rule can fire"}

  - name: no process has ever been up
    alert_rule_test:
      - alertname: AcktableNoProcess
        eval_time: 5m
        exp_alerts:
          - exp_labels: {severity: critical}
            exp_annotations: {summary: "No process reports on the queues, so no other rule can fire"}
