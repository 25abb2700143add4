# Qualifies one node. `jobs`, beside this file, fills in NODE and GPUS for each.
# It is not a DaemonSet, whose pod would keep the node's GPUs from everyone else for as long as it exists.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: qualify-
  namespace: selftest
  labels:
    app.kubernetes.io/name: selftest
spec:
  backoffLimit: 0 # A second try could hide a failure.
  activeDeadlineSeconds: 21600 # Mostly the wait for the GPUs to be free.
  ttlSecondsAfterFinished: 604800 # The report is in the pod's log.
  template:
    metadata:
      labels:
        app.kubernetes.io/name: selftest
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      # runtimeClassName: nvidia # If NVIDIA's runtime is not the default.
      # hostPID: true # If the policy names an agent that samples the whole node.
      affinity:
        # With nodeName in its place, a busy node would reject the pod, and it would not wait.
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchFields:
                  - { key: metadata.name, operator: In, values: ["@NODE@"] }
      tolerations:
        - { key: nvidia.com/gpu, operator: Exists, effect: NoSchedule }
        - { key: node.kubernetes.io/unschedulable, operator: Exists, effect: NoSchedule }
      containers:
        - name: qualify
          image: selftest:local
          imagePullPolicy: IfNotPresent
          args:
            - qualify
            - --policy=/etc/selftest/policy.toml
            - --timeout=15m
            - --json-line
            - --out=/var/lib/selftest
            - --labels=/features.d/selftest
          env:
            - name: SELFTEST_NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
          resources:
            requests:
              cpu: "2" # And no limit, since throttling would be measured as the profiler's cost.
            limits:
              memory: 4Gi
              nvidia.com/gpu: "@GPUS@"
          securityContext:
            runAsUser: 0 # Kubernetes gives added capabilities to no other user.
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            seccompProfile:
              type: RuntimeDefault
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON] # PC sampling needs SYS_ADMIN too.
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
            - { name: policy, mountPath: /etc/selftest, readOnly: true }
            - { name: verdict, mountPath: /var/lib/selftest }
            - { name: labels, mountPath: /features.d }
      volumes:
        - name: tmp
          emptyDir: {}
        - name: policy
          configMap:
            name: policy
        - name: verdict # For node-problem-detector.
          hostPath:
            path: /var/lib/selftest
            type: DirectoryOrCreate
        - name: labels # For Node Feature Discovery.
          hostPath:
            path: /etc/kubernetes/node-feature-discovery/features.d
            type: DirectoryOrCreate
