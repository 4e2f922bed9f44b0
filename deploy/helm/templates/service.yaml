apiVersion: v1
kind: Service
metadata: {{- include "sandlot.metadata" . | nindent 2 }}
spec:
  type: {{ .Values.serviceType }}
  selector: {{- include "sandlot.labels" . | nindent 4 }}
  ports:
    - {name: api, port: 7263}
    - {name: previews, port: 7264}
---
# Only replicas reach the port for replicas.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "sandlot.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- include "sandlot.labels" . | nindent 6 }}
  ingress:
    - ports: [{port: api}, {port: previews}]
    - from:
        - podSelector:
            matchLabels: {{- include "sandlot.labels" . | nindent 14 }}
