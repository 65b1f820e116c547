apiVersion: v2
name: fedsiege
description: One fedsiege run, or one sweep, as Kubernetes Jobs
version: 0.2.0
appVersion: 0.2.0
kubeVersion: ">=1.31.0-0" # a Job's successPolicy
