# `docker compose up`, then open http://127.0.0.1:3000. See docs/operations.md.
name: ranlsh

x-ranlsh: &ranlsh
  build:
    context: .
    dockerfile: deploy/Dockerfile
  read_only: true
  cap_drop: [ALL]
  restart: unless-stopped
  depends_on:
    topic:
      condition: service_completed_successfully

services:
  kafka:
    image: apache/kafka:4.3.0
    restart: unless-stopped
    ports: ["127.0.0.1:9092:9092"]
    volumes: ["kafka:/var/lib/kafka/data"]
    # Setting any property discards the image's defaults, so everything needed is here.
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:29093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: INSIDE://:29092,OUTSIDE://:9092,CONTROLLER://:29093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:29092,OUTSIDE://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,OUTSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
    healthcheck:
      test: /opt/kafka/bin/kafka-broker-api-versions.sh --bootstrap-server kafka:29092
      interval: 10s
      timeout: 20s
      retries: 12

  topic:
    image: apache/kafka:4.3.0
    entrypoint: [sh, -ec]
    command:
      - >-
        for topic in records labels; do
        /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:29092
        --create --if-not-exists --topic $$topic --partitions 3; done
    depends_on:
      kafka:
        condition: service_healthy

  worker:
    <<: *ranlsh
    stop_grace_period: 30s
    environment:
      RANLSH_BROKERS: kafka:29092
      RANLSH_INPUT: records
      RANLSH_HTTP: "true"
      RANLSH_LABELS: labels
      RANLSH_LABEL_WAIT: 1m

  # Its tokens are for trying it out. Set your own in the environment, or in a file named .env.
  serve:
    <<: *ranlsh
    command: serve
    ports: ["127.0.0.1:8080:8080"]
    environment:
      RANLSH_BROKERS: kafka:29092
      RANLSH_NAME: records
      RANLSH_HOST: 0.0.0.0
      RANLSH_API_TOKEN: ${RANLSH_API_TOKEN:-local-api}
      RANLSH_PAGE_TOKEN: ${RANLSH_PAGE_TOKEN:-local-page}
      RANLSH_METRICS_PORT: 8080 # where the image's health check asks

  # Sends the bundled Pendigits round and round. Leave it out with `--scale feeder=0`.
  feeder:
    <<: *ranlsh
    init: true
    healthcheck:
      disable: true
    command: >-
      produce /usr/share/ranlsh/pendigits.csv.gz --brokers kafka:29092 --topic records
      --labels labels --label-delay 500 --rate 200 --loop

  prometheus:
    image: prom/prometheus:v3.5.0
    restart: unless-stopped
    ports: ["127.0.0.1:9090:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus

  grafana:
    image: grafana/grafana:12.1.0
    restart: unless-stopped
    ports: ["127.0.0.1:3000:3000"]
    volumes:
      - ./deploy/grafana/datasource.yml:/etc/grafana/provisioning/datasources/ranlsh.yml:ro
      - ./deploy/grafana/provider.yml:/etc/grafana/provisioning/dashboards/ranlsh.yml:ro
      - ./deploy/grafana/dashboard.json:/etc/grafana/dashboards/ranlsh.json:ro
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_ANONYMOUS_ORG_ROLE: Viewer
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/ranlsh.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    depends_on: [prometheus]

volumes:
  kafka:
  prometheus:
