apiVersion: v1
kind: Namespace
metadata:
  name: selftest
  labels:
    # The baseline standard allows neither a hostPath nor the BPF and PERFMON capabilities.
    pod-security.kubernetes.io/enforce: privileged
