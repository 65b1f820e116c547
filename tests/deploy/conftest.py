import datetime
import ipaddress
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

TOOLS = Path(os.environ.get("FEDSIEGE_TEST_TOOLS", Path.home() / ".cache/fedsiege-test-tools"))


@pytest.fixture(scope="session")
def repository():
    return Path(__file__).resolve().parents[2]


@pytest.fixture(scope="session")
def tool():
    """Finds a program that build-image installs, or skips the test."""

    def find(name):
        found = shutil.which(name, path=TOOLS / "bin") or shutil.which(name)
        return found or pytest.skip(f"needs {name}: run tests/deploy/build-image")

    return find


@pytest.fixture(scope="session")
def docker():
    """Runs the docker command, and gives its output."""

    def run(*words, check=True, merged=False, **how):
        command = ["docker", *map(str, words)]
        done = subprocess.run(command, check=False, capture_output=True, text=True, **how)
        assert done.returncode == 0 or not check, done.stdout + done.stderr
        return done.stdout + done.stderr if merged else done.stdout

    if not (shutil.which("docker") and run("images", "--quiet", "fedsiege:local", check=False)):
        pytest.skip("needs the image fedsiege:local: run tests/deploy/build-image")
    return run


class Authority:
    def __init__(self, folder):
        self._folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self.file = self._sign("authority", self._key, x509.BasicConstraints(True, None))

    def issue(self, name, days=1):
        """A certificate for `name` and 127.0.0.1, and its key. Negative days are in the past."""
        key = ec.generate_private_key(ec.SECP256R1())
        key_file = self._folder / f"{name}.key"
        key_file.write_bytes(
            key.private_bytes(
                serialization.Encoding.PEM,
                serialization.PrivateFormat.PKCS8,
                serialization.NoEncryption(),
            )
        )
        names = [x509.DNSName(name), x509.IPAddress(ipaddress.ip_address("127.0.0.1"))]
        return self._sign(name, key, x509.SubjectAlternativeName(names), days), key_file

    def _sign(self, name, key, extension, days=1):
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        subject, issuer = (
            x509.Name.from_rfc4514_string(f"CN={one},O={self._folder.name}")
            for one in (name, "authority")
        )
        certificate = (
            x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number())
            .not_valid_before(now - 7 * day)
            .not_valid_after(now + days * day)
            .add_extension(extension, critical=False)
            .sign(self._key, hashes.SHA256())
        )
        path = self._folder / f"{name}.crt"
        path.write_bytes(certificate.public_bytes(serialization.Encoding.PEM))
        return path


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("ours"))


@pytest.fixture(scope="session")
def other_authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("theirs"))
