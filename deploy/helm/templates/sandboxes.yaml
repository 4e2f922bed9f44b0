{{- if eq (include "sandlot.sandboxes" .) (quote .Release.Namespace) }}
{{- fail "sandboxes.namespace must not be the release's: whoever can make pods there can read its Secrets" }}
{{- end }}
{{- if .Values.sandboxes.createNamespace }}
apiVersion: v1
kind: Namespace
metadata:
  name: {{ include "sandlot.sandboxes" . }}
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    helm.sh/resource-policy: keep # It has the users' volumes.
---
{{- end }}
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sandlot-sandboxes
  namespace: {{ include "sandlot.sandboxes" . }}
spec:
  podSelector: {}
  policyTypes: [Ingress, Egress]
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "sandlot.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {{- include "sandlot.metadata" . | nindent 2 }}
  namespace: {{ include "sandlot.sandboxes" . }}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, delete, get, list, watch]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
  - {apiGroups: [""], resources: [persistentvolumeclaims], verbs: [create, delete, get, list, patch]}
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    resourceNames: [sandlot-sandboxes]
    verbs: [get]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {{- include "sandlot.metadata" . | nindent 2 }}
  namespace: {{ include "sandlot.sandboxes" . }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: {{ .Release.Name | quote }}}
subjects:
  - {kind: ServiceAccount, name: {{ .Release.Name | quote }}, namespace: {{ .Release.Namespace | quote }}}
