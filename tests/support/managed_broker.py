"""A broker with Confluent Cloud's limits on topics, and a listener for MSK's tokens."""

import subprocess
from pathlib import Path

from tests.support.broker import JARS, LocalKafka, free_port
from tests.support.secure_broker import STORE_PASSWORD, make_certificate

_OAUTH = "listener.name.sasl_ssl.oauthbearer."


class ManagedKafka(LocalKafka):
    """`address` needs no login. `iam_address` ends a session when its token expires."""

    def configure(self):
        source = Path(__file__).with_name("ManagedCluster.java")
        subprocess.run(
            ["javac", "-proc:none", "-cp", f"{JARS}/*", "-d", self.folder, source], check=True
        )
        self.iam_address = f"127.0.0.1:{free_port()}"
        store, self.certificate = make_certificate(self.folder, "broker")
        plain = super().configure()
        return plain | {
            "create.topic.policy.class.name": "ManagedCluster$Limits",
            "auto.create.topics.enable": "false",
            "listeners": f"{plain['listeners']},SASL_SSL://{self.iam_address}",
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
            ),
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": store,
            "ssl.keystore.password": STORE_PASSWORD,
            "sasl.enabled.mechanisms": "OAUTHBEARER",
            f"{_OAUTH}sasl.jaas.config": (
                "org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required;"
            ),
            f"{_OAUTH}sasl.server.callback.handler.class": "ManagedCluster$Iam",
            f"{_OAUTH}connections.max.reauth.ms": 3_600_000,
        }
