groups:
  - name: qrtz-digest
    rules:
      - alert: QuartzDigestNotRunning
        expr: >-
          time() - qrtz_digest_last_run_timestamp_seconds > 36 * 3600
          or absent(qrtz_digest_last_run_timestamp_seconds)
        for: 15m
        labels: {severity: warning}
        annotations: {summary: "qrtz-digest has written no report for 36 hours"}
      - alert: QuartzProblem
        expr: qrtz_digest_problems > 0
        annotations: {summary: "Quartz has a {{ $labels.severity }} problem on {{ $labels.server }}"}
      - alert: QuartzInputLost
        expr: qrtz_digest_lost_inputs > 0
        labels: {severity: warning}
        annotations: {summary: "qrtz-digest could not read {{ $value }} files; see inputs.csv"}
      - alert: QuartzLimitAhead
        expr: qrtz_digest_time_to_limit_seconds < 14 * 86400
        labels: {severity: warning}
        annotations: {summary: "The poll or the pool of {{ $labels.server }} reaches its limit within two weeks"}
