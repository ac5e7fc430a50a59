"""What a user of a peer adds to it for repeat scans."""

import numpy as np


def sample_labels(job):
    return [f"S{row // job.repeats:06}" for row in range(job.count)]


def by_sample(predict, job):
    if job.repeats == 1:
        return predict
    labels = sample_labels(job)

    def averaged():
        samples = np.unique(labels, return_inverse=True)[1]
        return np.bincount(samples, predict().ravel()) / np.bincount(samples)

    return averaged
