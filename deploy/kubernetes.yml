# Set the image, the brokers and the input topic, then: kubectl apply -f deploy/kubernetes.yml
# The servers wait for their tokens:
#   kubectl create secret generic ranlsh-tokens \
#     --from-literal=api=$(openssl rand -hex 24) --from-literal=page=$(openssl rand -hex 24)
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ranlsh
spec:
  replicas: 2 # more than the input has partitions would stand idle
  selector:
    matchLabels: {app: ranlsh}
  template:
    metadata:
      # Prometheus's usual job for annotated pods copies their labels, so this names the job.
      labels: {app: ranlsh, job: ranlsh}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "9464"
    spec:
      # A service named ranlsh-metrics would otherwise overwrite RANLSH_METRICS_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      volumes:
        - {name: state, emptyDir: {}} # the waiting records, rebuilt from Kafka if lost
      containers:
        - name: worker
          image: ranlsh:0.3.1
          env:
            - {name: RANLSH_BROKERS, value: "kafka:9092"}
            - {name: RANLSH_INPUT, value: records}
            - {name: RANLSH_LOG_FORMAT, value: json}
          volumeMounts:
            - {name: state, mountPath: /var/lib/ranlsh}
          ports:
            - {name: metrics, containerPort: 9464}
          startupProbe:
            httpGet: {path: /readyz, port: metrics} # once the model is loaded and replayed
            periodSeconds: 2
            failureThreshold: 3600
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            timeoutSeconds: 5
          resources:
            # `ranlsh check` says how much disk the records that wait for their labels will take.
            requests: {cpu: 500m, memory: 512Mi, ephemeral-storage: 10Gi}
            limits: {cpu: "2", memory: 1Gi, ephemeral-storage: 10Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: ranlsh-serve
spec:
  replicas: 2
  selector:
    matchLabels: {app: ranlsh-serve}
  template:
    metadata:
      labels: {app: ranlsh-serve}
    spec:
      # A service named ranlsh would otherwise overwrite RANLSH_PORT.
      enableServiceLinks: false
      automountServiceAccountToken: false
      volumes:
        - {name: cache, emptyDir: {}} # for an embedder
      containers:
        - name: serve
          image: ranlsh:0.3.1
          args: [serve]
          env:
            - {name: RANLSH_BROKERS, value: "kafka:9092"}
            - {name: RANLSH_NAME, value: records}
            - {name: RANLSH_HOST, value: 0.0.0.0}
            - {name: RANLSH_LOG_FORMAT, value: json}
            - name: RANLSH_API_TOKEN
              valueFrom:
                secretKeyRef: {name: ranlsh-tokens, key: api}
            - name: RANLSH_PAGE_TOKEN
              valueFrom:
                secretKeyRef: {name: ranlsh-tokens, key: page}
          volumeMounts:
            - {name: cache, mountPath: /var/lib/ranlsh}
          ports:
            - {name: http, containerPort: 8080}
          startupProbe:
            httpGet: {path: /readyz, port: http} # once the model is loaded and replayed
            periodSeconds: 2
            failureThreshold: 3600
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:
              exec: {command: [sleep, "5"]} # until the service has stopped sending requests here
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            runAsNonRoot: true
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            seccompProfile: {type: RuntimeDefault}
---
apiVersion: v1
kind: Service
metadata:
  name: ranlsh-serve
spec:
  selector: {app: ranlsh-serve}
  ports:
    - {name: http, port: 8080, targetPort: http}
