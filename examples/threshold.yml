# Tells when a room has been too warm for five minutes.
#
#   redoubt serve --rules examples/threshold.yml
#
# redoubt-store: default

groups:
  - name: threshold
    rules:
      - alert: TooWarm
        expr: temp > 30
        for: 5m
        # A value that hovers around the threshold gives one alert, and not many.
        keep_firing_for: 5m
        labels:
          severity: warning
        annotations:
          summary: 'Room {{ $labels.room }} is at {{ $value | printf "%.1f" }} °C'
