"""Mistakes in the Kafka properties file. Each must degrade a board, and harm nothing else."""

import os
import subprocess
from typing import NamedTuple

from .board import unique_name

SECRET = "s3cr3t-Zq9"
TLS = "security.protocol=ssl"
SASL = "security.protocol=sasl_plaintext"
OAUTH = [SASL, "sasl.mechanism=OAUTHBEARER"]
TOKEN = "sasl.oauthbearer.token.endpoint.url"


class BadSetting(NamedTuple):
    words: str  # what the error must contain
    lines: list[str]  # {files} stands for a directory that make_files has filled


BAD_KAFKA_SETTINGS = {
    "missing CA": BadSetting("ssl.ca.location failed", [TLS, "ssl.ca.location={files}/missing"]),
    "PLAIN with no user": BadSetting("sasl.username", [SASL, "sasl.mechanism=PLAIN"]),
    "SCRAM with no user": BadSetting("sasl.username", [SASL, "sasl.mechanism=SCRAM-SHA-512"]),
    "unknown mechanism": BadSetting("AWS_MSK_IAM", [SASL, "sasl.mechanism=AWS_MSK_IAM"]),
    "no mechanism": BadSetting("sasl.kerberos.keytab", [SASL]),
    "invalid text": BadSetting("mechanism: caf?", [SASL, "sasl.mechanism=caf\udce9"]),
    "OAuth with no token": BadSetting("needs a token", OAUTH),
    "missing token": BadSetting("does not exist", [*OAUTH, f"{TOKEN}=file:{{files}}/missing"]),
    "token that is a pipe": BadSetting("one token", [*OAUTH, f"{TOKEN}=file:{{files}}/pipe"]),
    "token that is a key": BadSetting("one token", [*OAUTH, f"{TOKEN}=file:{{files}}/key"]),
    "token's extensions": BadSetting(
        "name=value", [*OAUTH, f"{TOKEN}=file:{{files}}/junk", "sasl.oauthbearer.extensions=a"]
    ),
    "CA that is not PEM": BadSetting("ssl.ca.location", [TLS, "ssl.ca.location={files}/junk"]),
    "CA that is a pipe": BadSetting("not a regular file", [TLS, "ssl.ca.location={files}/pipe"]),
    "inline CA": BadSetting("ssl.ca.pem", [TLS, "ssl.ca.pem=junk"]),
    "inline key": BadSetting("ssl.key.pem", [TLS, f"ssl.key.pem={SECRET}"]),
    "certificate": BadSetting("ssl.certificate", [TLS, "ssl.certificate.location={files}/junk"]),
    "revocation list": BadSetting("ssl.crl.location", [TLS, "ssl.crl.location={files}/junk"]),
    "key with no password": BadSetting("ssl.key.location", [TLS, "ssl.key.location={files}/key"]),
    "overlong key password": BadSetting(
        "ssl.key.password is too long",
        [TLS, "ssl.key.location={files}/key", f"ssl.key.password={SECRET * 500}"],
    ),
    "keystore with no password": BadSetting("mandatory", ["ssl.keystore.location={files}/store"]),
    "wrong keystore password": BadSetting(
        "PKCS#12", [TLS, "ssl.keystore.location={files}/store", f"ssl.keystore.password={SECRET}"]
    ),
    "keystore with no key": BadSetting(
        "ssl.keystore", [TLS, "ssl.keystore.location={files}/store", "ssl.keystore.password=right"]
    ),
    "ciphers": BadSetting("ssl.cipher.suites", [TLS, "ssl.cipher.suites=junk"]),
    "provider": BadSetting("provider", [TLS, "ssl.providers=junk"]),
    "engine": BadSetting("engine", [TLS, "ssl.engine.location={files}/missing"]),
    "TLS fails after SASL": BadSetting(
        "ssl.ca.location failed",
        ["security.protocol=sasl_ssl", "sasl.kerberos.keytab=x", "ssl.ca.location={files}/missing"],
    ),
    "assignor": BadSetting("assignment.strategy", ["partition.assignment.strategy=junk"]),
    "sizes that conflict": BadSetting("fetch.max.bytes", ["message.max.bytes=100000000"]),
    "overlong value": BadSetting("client.id is too long", [f"client.id={'x' * 40_000}"]),
    "hidden topics": BadSetting("topic.blacklist is refused", ["topic.blacklist=.*"]),
    "no transactions": BadSetting(
        "api.version.request is refused",
        ["api.version.request=false", "broker.version.fallback=0.9.0"],
    ),
}


def make_files(directory):
    """Makes the files that the settings name, where PostgreSQL's user can read them."""

    def openssl(arguments):
        subprocess.run(
            ["openssl", *arguments.split()], cwd=directory, check=True, capture_output=True
        )

    (directory / "junk").write_text("junk\n")
    os.mkfifo(directory / "pipe")
    openssl("req -x509 -newkey ed25519 -subj /CN=x -passout pass:right -keyout key -out ca")
    openssl("pkcs12 -export -nokeys -in ca -passout pass:right -out store")
    for name in ("junk", "pipe", "key", "ca", "store"):
        (directory / name).chmod(0o644)


def write_properties(directory, lines):
    """Writes a properties file under a new name, and returns its path."""
    path = directory / unique_name("properties")
    text = "".join(f"{line}\n" for line in lines).replace("{files}", str(directory))
    path.write_text(text, errors="surrogateescape")
    path.chmod(0o644)
    return path
