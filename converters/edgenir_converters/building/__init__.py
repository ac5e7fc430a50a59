"""From fitted heads to a model: the data set, metrics, intervals, outlier checks and limits."""
