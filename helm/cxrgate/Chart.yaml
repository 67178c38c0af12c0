apiVersion: v2
name: cxrgate
description: Find out whether a deployed chest X-ray model is fit to use.
type: application
version: 0.1.0
appVersion: "0.1.0"
# The Jobs rely on podFailurePolicy and on the batch.kubernetes.io labels.
kubeVersion: ">=1.29.0-0"
keywords: [radiology, evaluation, triton, mlops]
