"""Self-signed certificates for the servers that tests start."""

import subprocess


def certificate(directory, name, host="IP:127.0.0.1"):
    """Returns the certificate's file, and one that has its key as well."""
    public, key = directory / f"{name}.crt", directory / f"{name}.key"
    subprocess.run(
        ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN=test {name}"]
        + ["-addext", f"subjectAltName={host}", "-keyout", key, "-out", public],
        check=True,
        capture_output=True,
    )
    key.write_text(key.read_text() + public.read_text())
    return public, key
