greeting: from the chart
dropped: the chart's default
