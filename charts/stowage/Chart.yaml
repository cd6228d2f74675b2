apiVersion: v2
name: stowage
description: GPU shares, pinned CPUs, rollouts and node autoscaling, decided by one placement engine
type: application
kubeVersion: ">=1.34.0-0"
# `make dist` stamps these two.
version: 0.0.0
appVersion: devel
