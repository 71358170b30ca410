# Tells when a sensor has sent nothing for ten minutes, and goes on telling until it sends again.
#
#   redoubt serve --rules examples/silence.yml
#
# To retire a sensor, delete its series of both temp and temp:known.
#
# redoubt-store: default

groups:
  # PromQL forgets a series five minutes after its last point. This rule remembers every
  # sensor for good, by reading its own last answer. It starts with those of the past week.
  - name: known sensors
    interval: 1h
    rules:
      - record: temp:known
        expr: present_over_time(temp[7d]) or present_over_time(temp:known[7d])

  - name: silence
    rules:
      - alert: SensorSilent
        # The two hours cover a sensor that is newer than the hourly rule's last answer.
        expr: |
          (present_over_time(temp:known[7d]) or present_over_time(temp[2h]))
            unless present_over_time(temp[10m])
        labels:
          severity: warning
        annotations:
          summary: 'The sensor in room {{ $labels.room }} has sent nothing for over ten minutes'
