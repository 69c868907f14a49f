# Sandboxes have a namespace of their own, so that the server's rights over pods and secrets reach nothing else.
apiVersion: v1
kind: Namespace
metadata:
  name: useagent
  labels:
    pod-security.kubernetes.io/enforce: restricted
---
apiVersion: v1
kind: Namespace
metadata:
  name: useagent-sandboxes
  labels:
    # The pods are not privileged, but the baseline level forbids the unconfined profiles that bubblewrap needs.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: useagent
  namespace: useagent
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: useagent
  namespace: useagent-sandboxes
rules:
  - apiGroups: [""]
    resources: [pods, persistentvolumeclaims]
    verbs: [create, get, list, delete]
  - apiGroups: [""]
    resources: [secrets]
    verbs: [create, delete]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: useagent
  namespace: useagent-sandboxes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: useagent
subjects:
  - kind: ServiceAccount
    name: useagent
    namespace: useagent
---
# Keepers only dial out.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: no-ingress
  namespace: useagent-sandboxes
spec:
  podSelector: {}
  policyTypes: [Ingress]
