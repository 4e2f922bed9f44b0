apiVersion: apps/v1
kind: Deployment
metadata: {{- include "sandlot.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  selector:
    matchLabels: {{- include "sandlot.labels" . | nindent 6 }}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {{- include "sandlot.labels" . | nindent 8 }}
    spec:
      serviceAccountName: {{ .Release.Name | quote }}
      automountServiceAccountToken: false
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add 15 (get .Values.settings "server.shutdown_seconds" | default 30) }}
      imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
      nodeSelector: {{ toJson .Values.nodeSelector }}
      tolerations: {{ toJson .Values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- include "sandlot.labels" . | nindent 14 }}
      containers:
        - name: sandlot
          image: {{ .Values.image | quote }}
          args: [serve]
          # It starts as root, and the process that serves HTTP gives that up.
          securityContext:
            seccompProfile: {type: RuntimeDefault}
            allowPrivilegeEscalation: {{ eq .Values.runsBackend "native" }}
            {{- if eq .Values.runsBackend "native" }}
            appArmorProfile: {type: Unconfined}
            capabilities:
              drop: [ALL]
              add: [CHOWN, DAC_OVERRIDE, FOWNER, KILL, SETGID, SETPCAP, SETUID, SYS_ADMIN, SYS_CHROOT]
            {{- else }}
            capabilities:
              drop: [ALL]
              add: [CHOWN, DAC_OVERRIDE, SETGID, SETUID]
            {{- end }}
          envFrom:
            - secretRef:
                name: {{ required "existingSecret must name a Secret; see values.yaml" .Values.existingSecret | quote }}
          env:
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
            - {name: SANDLOT_REPLICAS_LISTEN, value: "[$(POD_IP)]:7265"}
            - {name: SANDLOT_BLOBS, value: {{ required "blobs must be s3://BUCKET" .Values.blobs | quote }}}
            - {name: SANDLOT_RUNS_BACKEND, value: {{ .Values.runsBackend | quote }}}
            - {name: SANDLOT_WORKSPACES_BACKEND, value: kubernetes}
            - {name: SANDLOT_KUBERNETES_NAMESPACE, value: {{ include "sandlot.sandboxes" . }}}
            # Without these, each replica would have a database and keys of its own.
            {{- range list "SANDLOT_DATABASE" "SANDLOT_API_KEY" "SANDLOT_ROOT_KEY" }}
            - name: {{ . }}
              valueFrom: {secretKeyRef: {name: {{ $.Values.existingSecret | quote }}, key: {{ . }}}}
            {{- end }}
            {{- range $name, $value := .Values.settings }}
            - name: SANDLOT_{{ $name | upper | replace "." "_" }}
              value: {{ kindIs "slice" $value | ternary (join " " $value) (toString $value) | quote }}
            {{- end }}
          ports:
            - {name: api, containerPort: 7263}
            - {name: previews, containerPort: 7264}
            - {name: replicas, containerPort: 7265}
          startupProbe:
            httpGet: {path: /health, port: api}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /health, port: api}
            periodSeconds: 2
            timeoutSeconds: 5
          livenessProbe:
            httpGet: {path: /health, port: api}
            timeoutSeconds: 10
            failureThreshold: 6
          # Until the Service has stopped sending it requests.
          lifecycle:
            preStop: {sleep: {seconds: 5}}
          resources: {{ toJson .Values.resources }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/sandlot}
            - {name: account, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}
            {{- range .Values.extraVolumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - {name: data, emptyDir: {}}
        # Only root, and so only the launchers, can read the token.
        - name: account
          projected:
            defaultMode: 0400
            sources:
              - serviceAccountToken: {path: token}
              - configMap: {name: kube-root-ca.crt}
              - downwardAPI:
                  items: [{path: namespace, fieldRef: {fieldPath: metadata.namespace}}]
        {{- range .Values.extraVolumes }}
        - {{ toJson . }}
        {{- end }}
