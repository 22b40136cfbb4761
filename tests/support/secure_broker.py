"""A broker with ACLs, and a second listener that speaks SASL/SCRAM over TLS."""

import subprocess

from tests.support.broker import LocalKafka, free_port

STORE_PASSWORD = "for-tests"


def make_certificate(folder, name):
    """A self-signed certificate for 127.0.0.1, as a Java key store and as PEM."""
    store, pem = folder / f"{name}.p12", folder / f"{name}.pem"
    keytool = ["keytool", "-keystore", store, "-storepass", STORE_PASSWORD, "-alias", name]
    subject = ["-dname", f"CN={name}", "-ext", "SAN=IP:127.0.0.1"]
    for action in (
        ["-genkeypair", "-keyalg", "EC", *subject],
        ["-exportcert", "-rfc", "-file", pem],
    ):
        subprocess.run([*keytool, *action], check=True, capture_output=True)
    return store, pem


class SecureKafka(LocalKafka):
    """`address` is the tests' own way in, with every right. Workers use `secure_address`."""

    def configure(self):
        self.secure_address = f"127.0.0.1:{free_port()}"
        store, self.certificate = make_certificate(self.folder, "broker")
        plain = super().configure()
        return plain | {
            "listeners": f"{plain['listeners']},SASL_SSL://{self.secure_address}",
            "listener.security.protocol.map": (
                "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
            ),
            "ssl.keystore.type": "PKCS12",
            "ssl.keystore.location": store,
            "ssl.keystore.password": STORE_PASSWORD,
            "sasl.enabled.mechanisms": "SCRAM-SHA-512",
            "listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": (
                "org.apache.kafka.common.security.scram.ScramLoginModule required;"
            ),
            "authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
            "super.users": "User:ANONYMOUS",
        }
