# An example: the server, an hourly audit and the metadata agent. docs/containers.md says what to change.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ovnkeeper-server
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: ovnkeeper-server }
  template:
    metadata:
      labels: { app.kubernetes.io/name: ovnkeeper-server }
    spec:
      automountServiceAccountToken: false
      # With ring_mode = shared, a stop takes ring_leave_delay (60 s) longer.
      terminationGracePeriodSeconds: 90
      securityContext:
        runAsNonRoot: true
        fsGroup: 42435
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: ovnkeeper-server }
      containers:
        - name: server
          image: ovnkeeper:0.1.0
          args:
            - ovnkeeper-server
            - --config-file=/etc/neutron/neutron.conf
            - --config-file=/etc/neutron/ml2_conf.ini
            - --log-dir=
            - --log-file=
          env:
            # The listener has no authentication: let only Prometheus reach it.
            - { name: OS_OVNKEEPER__LISTEN, value: '0.0.0.0:9697' }
          ports:
            - { name: http, containerPort: 9697 }
          # A restart mends no database, so only readiness looks at them.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            timeoutSeconds: 10
          resources:
            requests: { cpu: 100m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/neutron, readOnly: true }
      volumes:
        - name: config
          secret: { secretName: ovnkeeper, defaultMode: 288 } # 0440
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: ovnkeeper-audit
spec:
  schedule: '17 * * * *'
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      # The job fails when there is drift, which a second try would not change.
      backoffLimit: 0
      activeDeadlineSeconds: 1800
      template:
        spec:
          restartPolicy: Never
          automountServiceAccountToken: false
          securityContext:
            runAsNonRoot: true
            fsGroup: 42435
            seccompProfile: { type: RuntimeDefault }
          containers:
            - name: audit
              image: ovnkeeper:0.1.0
              args:
                - ovnkeeper-sync
                - --config-file=/etc/neutron/neutron.conf
                - --config-file=/etc/neutron/ml2_conf.ini
                - --log-dir=
                - --log-file=
                - --ovn-neutron_sync_mode=log
                - --detailed-exitcode
              resources:
                requests: { cpu: 500m, memory: 512Mi }
              securityContext:
                allowPrivilegeEscalation: false
                readOnlyRootFilesystem: true
                capabilities: { drop: [ALL] }
              volumeMounts:
                - { name: config, mountPath: /etc/neutron, readOnly: true }
          volumes:
            - name: config
              secret: { secretName: ovnkeeper, defaultMode: 288 } # 0440
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: ovnkeeper-metadata-agent
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: ovnkeeper-metadata-agent }
  template:
    metadata:
      labels: { app.kubernetes.io/name: ovnkeeper-metadata-agent }
    spec:
      nodeSelector: { openstack-compute-node: enabled }
      automountServiceAccountToken: false
      # The veths end on the host's bridge.
      hostNetwork: true
      dnsPolicy: ClusterFirstWithHostNet
      containers:
        - name: agent
          image: ovnkeeper:0.1.0
          args:
            - ovnkeeper-metadata-agent
            - --config-file=/etc/neutron/neutron.conf
            - --config-file=/etc/neutron/neutron_ovn_metadata_agent.ini
            - --log-dir=
            - --log-file=
          env:
            - { name: OS_OVNKEEPER__LISTEN, value: '9698' }
          livenessProbe:
            httpGet: { host: 127.0.0.1, path: /healthz, port: 9698 }
            timeoutSeconds: 10
            failureThreshold: 12
          readinessProbe:
            httpGet: { host: 127.0.0.1, path: /readyz, port: 9698 }
            timeoutSeconds: 10
          resources:
            requests: { cpu: 50m, memory: 256Mi }
          # Kubernetes gives a mount that propagates to the host only to a privileged container.
          securityContext:
            privileged: true
            runAsUser: 0
            runAsGroup: 0
          volumeMounts:
            - { name: config, mountPath: /etc/neutron, readOnly: true }
            - { name: netns, mountPath: /run/netns, mountPropagation: Bidirectional }
            - { name: openvswitch, mountPath: /run/openvswitch }
      volumes:
        - name: config
          secret: { secretName: ovnkeeper-metadata-agent, defaultMode: 256 } # 0400
        - name: netns
          hostPath: { path: /run/netns, type: DirectoryOrCreate }
        - name: openvswitch
          hostPath: { path: /run/openvswitch, type: Directory }
